#include "support/Expect.hpp"
#include "support/MockBackend.hpp"
#include "support/Models.hpp"

#include <algorithm>

namespace ulna::test
{
namespace
{

const TensorShape Shape = {2, 3, 4};

Abilities As(const std::string& id, Abilities abilities = {})
{
    abilities.id = id;
    abilities.accepts = Named(id);
    return abilities;
}

/// A's one value is read by two layers on B.
PlanReport Cross(const Abilities& from, const Abilities& to)
{
    const auto build = [](Net& net, const Values& in) {
        const ValueId a = net.As("A").Neg(in[0]);
        const ValueId b = net.As("B1").Relu(a);
        return Values{net.As("B2").Add(a, b)};
    };
    return Verify({Shape}, build, On({As("A", from), As("B", to)}));
}

/// A's one value is read on B and on C.
PlanReport Fork(const std::vector<Abilities>& mocks)
{
    const auto build = [](Net& net, const Values& in) {
        const ValueId a = net.As("A").Neg(in[0]);
        return Values{net.As("B").Relu(a), net.As("C").Abs(a)};
    };
    return Verify({Shape}, build, On(mocks));
}

std::string Factory(const std::string& backend) { return MockTensorHandleFactory::IdFor(backend); }

std::string FactoryOf(const PlanReport& report, const std::string& layer)
{
    return report.values[FindLayer(report, layer).outputs[0]].factory;
}

TEST(Edges, AreDirectIfTheReaderTakesTheFactory)
{
    const PlanReport report = Cross({}, {.preferences = {"absent", Factory("B"), Factory("A")}});
    EXPECT_EQ(report.layers.size(), 3U);
    EXPECT_EQ(FactoryOf(report, "A"), Factory("A"));
    EXPECT_EQ(FactoryOf(report, "B1"), Factory("B"));
}

TEST(Edges, ImportOnceIfTheFlagsOverlap)
{
    const PlanReport report = Cross({}, {});
    EXPECT_EQ(CountLayers(report, "MemImport"), 1U);
    EXPECT_EQ(ListCopies(report), "");
    EXPECT_EQ(report.blocks.size(), 2U) << "an import takes no memory";
}

TEST(Edges, CopyOnceAndSayWhy)
{
    const std::tuple<Abilities, Abilities, const char*> cases[] = {
        {{.exportFlags = 0}, {}, "the first cannot export its memory"},
        {{}, {.importFlags = Combine(MemorySource::DmaBuf)}, "the second cannot import memory"},
        {{.pads = true}, {}, "one of them needs padding"},
        {{}, {.pads = true}, "one of them needs padding"},
        {{.fallbackImportDisabled = true}, {}, "one of them has fallback import disabled"},
        {{}, {.fallbackImportDisabled = true}, "one of them has fallback import disabled"},
    };
    for (const auto& [from, to, reason] : cases)
    {
        const PlanReport report = Cross(from, to);
        EXPECT_EQ(CountLayers(report, "MemCopy"), 1U) << reason;
        EXPECT_CONTAINS(ListCopies(report), std::string("A: it goes from A to B, and ") + reason);
        EXPECT_EQ(report.copies.at(0).bytes, 96U);
    }
}

TEST(Edges, ImportIntoHandlesThatCannotBeMappedWhateverTheAddress)
{
    for (const unsigned alignment : {4U, 1U << 30})
        EXPECT_EQ(CountLayers(Cross({}, {.importAlignment = alignment, .maps = false}), "MemImport"), 1U);
}

TEST(Edges, OneThatCannotBeCrossedIsNamed)
{
    EXPECT_REFUSAL(UnimplementedException, "'A' cannot get from layer 'A' (Unary) on A to layer 'B1' (Unary) on B",
                   Cross({}, {.importFlags = 0, .maps = false}));
}

TEST(Edges, TheFactoryThatMovesTheFewestBytesBeatsThePreferredOne)
{
    const Abilities producer = {.exportFlags = 0, .preferences = {Factory("A"), Factory("B"), Factory("C")}};
    const PlanReport report = Fork({As("A", producer), As("B", {.importFlags = 0}), As("C")});
    EXPECT_EQ(FactoryOf(report, "A"), Factory("B"));
    EXPECT_EQ(CountLayers(report, "MemCopy"), 0U);
}

TEST(Edges, BackendsThatTakeOneFactoryShareACopy)
{
    const Abilities closed = {.exportFlags = 0};
    EXPECT_EQ(CountLayers(Fork({As("A", closed), As("B"), As("C")}), "MemCopy"), 2U);
    const Abilities either = {.preferences = {Factory("B"), Factory("C")}};
    EXPECT_EQ(CountLayers(Fork({As("A", closed), As("B"), As("C", either)}), "MemCopy"), 1U);
    EXPECT_EQ(CountLayers(Fork({As("A", closed), As("B", either), As("C")}), "MemCopy"), 1U);
}

TEST(Edges, ABackendWithNoFactoryIsLegacyAndOutputsAreDeferred)
{
    for (const char* space : {"", "host"})
    {
        const Abilities legacy = {.scratch = {100, 16}, .legacy = true, .memorySpace = space};
        const PlanReport report = Cross(legacy, legacy);
        EXPECT_EQ(FactoryOf(report, "A"), "armnn_legacy_factory");
        EXPECT_EQ(FactoryOf(report, "B2"), "armnn_deferred_factory");
        EXPECT_EQ(CountLayers(report, "MemCopy"), 1U) << "two legacy backends share an id, and no handles";
    }
}

TEST(Edges, EachMemorySpaceHasOneArenaForTensorsAndScratch)
{
    const PlanReport report = Cross({}, {.importFlags = 0, .scratch = {1000, 1024}, .memorySpace = "device"});
    EXPECT_EQ(std::ranges::count(report.blocks, "host", &PlanReport::Block::memorySpace), 1);
    EXPECT_EQ(std::ranges::count(report.blocks, "device", &PlanReport::Block::memorySpace), 4);
    EXPECT_EQ(std::ranges::count(report.blocks, true, &PlanReport::Block::isScratch), 2);
}

} // namespace
} // namespace ulna::test
