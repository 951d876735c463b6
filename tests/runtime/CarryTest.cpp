// Carried state on backends of every ability, and what a failed run leaves of it. The Python tests hold real operators
// to ONNX Runtime and LiteRT.
#include "internal/Interface.hpp"
#include "support/Allocations.hpp"
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"

namespace ulna::test
{
namespace
{

enum class CacheUpdate
{
    Append,
    Replace,
    AppendAndReplace,
};

constexpr unsigned CacheHeads = 2;
constexpr unsigned CacheDepth = 3;
constexpr unsigned FixedRows = 5;
const TensorInfo TokenInfo = F32({CacheHeads, 1, CacheDepth});
const TensorInfo PlaceInfo({1, 1}, DataType::Signed32);

/// Takes a token, a place and a cache [heads, rows, depth]. It appends the token, or puts its negation at the place, or
/// both, and gives the cache and its absolute values.
Model MakeCacheModel(CacheUpdate update)
{
    TensorSpec past = {"past", F32({CacheHeads, FixedRows, CacheDepth})};
    if (update != CacheUpdate::Replace)
        past.dimensionNames = {"", "rows", ""};
    const auto lower = [update](GraphBuilder& builder, Span<ValueId> in) {
        Net net(builder);
        ValueId cache = update == CacheUpdate::Replace ? in[2] : net.Concat({in[2], in[0]}, 1);
        if (update != CacheUpdate::Append)
            cache = net.As("write").Layer(ScatterDescriptor{{.axis = 1}}, {cache, in[1], net.Neg(in[0])});
        return Values{net.As("read").Abs(cache), cache};
    };
    return internal::BuildModel("test", {{"token", TokenInfo}, {"place", PlaceInfo}, past},
                                {{"seen", past.info}, {"present", past.info}}, lower);
}

/// The same steps on plain vectors.
class CacheOracle
{
public:
    explicit CacheOracle(CacheUpdate update)
        : m_Update(update), m_Heads(CacheHeads, Floats(update == CacheUpdate::Replace ? FixedRows * CacheDepth : 0))
    {}

    unsigned CountRows() const { return static_cast<unsigned>(m_Heads[0].size() / CacheDepth); }

    Floats Step(const Floats& token, std::size_t place)
    {
        Floats seen;
        for (std::size_t head = 0; head < CacheHeads; ++head)
        {
            const float* row = &token[head * CacheDepth];
            if (m_Update != CacheUpdate::Replace)
                m_Heads[head].insert(m_Heads[head].end(), row, row + CacheDepth);
            if (m_Update != CacheUpdate::Append)
                std::copy_n(row, CacheDepth, &m_Heads[head][place * CacheDepth]);
            std::ranges::transform(m_Heads[head], std::back_inserter(seen), [](float x) { return std::abs(x); });
        }
        return seen;
    }

private:
    CacheUpdate m_Update;
    std::vector<Floats> m_Heads;
};

Floats FeedToken(Engine& engine, const Floats& token, std::int32_t place)
{
    return ToFloats(engine.Run({ConstTensor(TokenInfo, token), ConstTensor(PlaceInfo, &place)})[0]);
}

Floats MakeToken(unsigned seed) { return SmallIntegers(TokenInfo.GetNumElements(), seed, 100); }

/// The last one merges the whole graph into one layer.
std::vector<EngineOptions> ListCarryBackends()
{
    const auto resizes = [](const Layer&, const Layer&) { return true; };
    return {OnCpuAcc(),
            {.threads = 1, .backends = {Compute::CpuRef}},
            On({{.inPlace = true, .resizes = resizes}}),
            On({{.inPlace = true}}),
            On({{.resizes = resizes}}),
            On({{.importFlags = 0, .exportFlags = 0, .maps = false, .inPlace = true}}),
            On({{.pads = true, .inPlace = true}}),
            On({{.subTensors = false, .inPlace = true}}),
            On({{.stridedHandles = false, .inPlace = true}}),
            On({{.inPlace = true, .takesStrides = false, .resizes = resizes}}),
            On({{.inPlace = true, .replacesHandles = false}}),
            On({{.id = "Writer", .accepts = Named("write"), .inPlace = true}, {.inPlace = true}}),
            On({{.id = "Reader", .accepts = Named("read"), .importFlags = 0}, {.inPlace = true}}),
            On({{.inPlace = true, .merging = Merging::PreCompile}})};
}

TEST(Carry, ACancelledTokenLeavesTheCacheOnAnyBackend)
{
    for (const CacheUpdate update : {CacheUpdate::Append, CacheUpdate::Replace, CacheUpdate::AppendAndReplace})
    {
        const Model model = MakeCacheModel(update).WithCarry({{"present", "past"}});
        const std::vector<EngineOptions> backends = ListCarryBackends();
        for (std::size_t k = 0; k < backends.size(); ++k)
        {
            SCOPED_TRACE(testing::Message() << "update " << static_cast<int>(update) << ", backend " << k);
            Engine engine(model, backends[k]);
            const bool merges = k + 1 == backends.size();
            CacheOracle oracle(update);
            for (unsigned step = 0; step < 8; ++step)
            {
                const unsigned rows = std::max(oracle.CountRows(), 1U);
                // The last layer fails, once the cache has been written.
                engine.SetDebugCallback([&](const DebugEvent& event) {
                    if (event.layerName == "read" || merges)
                        throw CancelledException("stop");
                });
                EXPECT_THROW(FeedToken(engine, MakeToken(100 + step), static_cast<std::int32_t>((step + 1) % rows)),
                             CancelledException);
                engine.SetDebugCallback({});
                const unsigned place = step * 3 % rows;
                ASSERT_EQ(FeedToken(engine, MakeToken(step), static_cast<std::int32_t>(place)),
                          oracle.Step(MakeToken(step), place));
            }
        }
    }
}

TEST(Carry, TheCacheStaysWhereItIsAndATokenAllocatesNothing)
{
    for (const CacheUpdate update : {CacheUpdate::Append, CacheUpdate::Replace, CacheUpdate::AppendAndReplace})
    {
        std::vector<const void*> addresses;
        const auto note = [&](const Layer& layer, const QueueDescriptor& queue) {
            if (layer.GetName() == "read")
                addresses.push_back(queue.m_Inputs[0]->Map());
        };
        const Model model = MakeCacheModel(update).WithCarry({{"p*resent", "p*ast"}});
        Engine watched(model, On({{.inPlace = true, .afterWorkload = note}}));
        Engine engine(model, OnCpuAcc());
        CacheOracle oracle(update);
        const Floats token = MakeToken(0);
        const std::int32_t place = 0;
        const std::vector<ConstTensor> inputs = {ConstTensor(TokenInfo, token), ConstTensor(PlaceInfo, &place)};
        Floats seen(1000);
        [[maybe_unused]] std::uint64_t allocations = 0;
        for (unsigned step = 0; step < 40; ++step)
        {
            watched.Run(inputs);
            oracle.Step(token, 0);
            const Tensor output(F32({CacheHeads, oracle.CountRows(), CacheDepth}), seen.data());
            const std::size_t before = CountAllocations();
            engine.Run(inputs, {output});
            allocations += step >= 8 ? CountAllocations() - before : 0;
        }
#ifdef NDEBUG // With assertions on, each resize infers every layer's outputs again, which allocates.
        EXPECT_EQ(allocations, 0U);
#endif
        EXPECT_EQ(std::count(addresses.begin() + 1, addresses.end(), addresses.back()), 39);
    }
}

TEST(Carry, VerifiesALaterToken)
{
    Engine engine(MakeCacheModel(CacheUpdate::AppendAndReplace).WithCarry({{"present", "past"}}), OnCpuAcc());
    CacheOracle oracle(CacheUpdate::AppendAndReplace);
    unsigned layers = 0;
    engine.SetVerifyCallback([&](const VerifyEvent& event) {
        ++layers;
        EXPECT_EQ(event.verdict.finding, Verdict::Finding::Agrees) << event.verdict.layer;
    });
    for (unsigned step = 0; step < 4; ++step)
        EXPECT_EQ(FeedToken(engine, MakeToken(step), 0), oracle.Step(MakeToken(step), 0));
    EXPECT_GT(layers, 4U);
}

TEST(RunSelected, GivesTheOutputsInTheOrderAskedFor)
{
    Engine engine(MakeModel({{2}}, [](Net& net, const Values& in) {
        return Values{net.Neg(in[0]), net.As("skipped").Relu(in[0]), net.Abs(in[0])};
    }));
    std::vector<std::string> ran;
    engine.SetProfileCallback([&](const ProfileEvent& event) { ran.push_back(event.workload.name); });
    const Floats x = {-1, 2};
    const std::vector<ConstTensor> inputs = {ConstTensor(F32({2}), x)};
    Floats negated(2);
    const std::vector<OwnedTensor> results = engine.RunSelected(inputs, {{2}, {0, Tensor(F32({2}), negated.data())}});
    ASSERT_EQ(results.size(), 2U);
    EXPECT_EQ(ToFloats(results[0]), (Floats{1, 2}));
    EXPECT_EQ(results[1].GetMemoryArea(), nullptr);
    EXPECT_EQ(negated, (Floats{1, -2}));
    EXPECT_EQ(ran.size(), 2U);
    EXPECT_THROW(engine.RunSelected(inputs, {{0}, {1}, {1}}), InvalidArgumentException);
    EXPECT_THROW(engine.RunSelected(inputs, {{0}, {1}, {3}}), InvalidArgumentException);
}

} // namespace
} // namespace ulna::test
