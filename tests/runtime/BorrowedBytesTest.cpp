// Model::FromBorrowedBytes(), which reads a model where the caller keeps it.
#include "runtime/ModelState.hpp"
#include "support/Expect.hpp"
#include "support/Models.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>

#include <sys/mman.h>

namespace ulna::test
{
namespace
{

std::string ReadDemoModel()
{
    std::ifstream file(ULNA_DEMO_MODEL, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

/// A copy of `content`, `offset` bytes past the start of a page. Writing to it faults.
std::shared_ptr<const char> MapReadOnly(const std::string& content, std::size_t offset = 0)
{
    const std::size_t size = offset + content.size();
    auto* pages = static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    std::ranges::copy(content, pages + offset);
    EXPECT_EQ(mprotect(pages, size, PROT_READ), 0);
    return {pages + offset, [pages, size](const char*) { munmap(pages, size); }};
}

/// How many bytes of the model's constants are read from within that buffer.
std::uint64_t CountBytesReadInPlace(const Model& model, const char* buffer, std::size_t size)
{
    std::uint64_t count = 0;
    for (const Routine& routine : ModelState::Of(model).frontEnd->GetProgram().routines)
    {
        for (const Local& local : routine.locals)
        {
            const std::shared_ptr<const void> elements = local.constant ? local.constant->Read() : nullptr;
            if (reinterpret_cast<std::uintptr_t>(elements.get()) - reinterpret_cast<std::uintptr_t>(buffer) < size)
                count += local.constant->GetInfo().GetNumBytes();
        }
    }
    return count;
}

Floats RunOnPattern(Engine& engine)
{
    const TensorInfo& info = engine.GetModel().GetInputs()[0].info;
    const Floats input = SmallIntegers(info.GetNumElements(), 1);
    return ToFloats(engine.Run({{info, input}})[0]);
}

std::string Varint(std::size_t value)
{
    return value < 128 ? std::string(1, static_cast<char>(value)) : static_cast<char>(value | 128) + Varint(value >> 7);
}
std::string ProtoField(std::size_t tag, std::size_t number) { return Varint(tag << 3) + Varint(number); }
std::string ProtoField(std::size_t tag, const std::string& bytes)
{
    return Varint(tag << 3 | 2) + Varint(bytes.size()) + bytes;
}

/// The ONNX file of y = x + w, on float32 vectors. The numbers are the tags of onnx.proto.
std::string MakeOnnxSum(const Floats& w)
{
    const std::string type = ProtoField(1, ProtoField(1, 1) + ProtoField(2, ProtoField(1, ProtoField(1, w.size()))));
    const std::string node = ProtoField(1, "x") + ProtoField(1, "w") + ProtoField(2, "y") + ProtoField(4, "Add");
    const std::string raw(reinterpret_cast<const char*>(w.data()), w.size() * sizeof(float));
    const std::string weights = ProtoField(1, w.size()) + ProtoField(2, 1) + ProtoField(8, "w") + ProtoField(9, raw);
    const std::string graph = ProtoField(1, node) + ProtoField(5, weights) +
                              ProtoField(11, ProtoField(1, "x") + ProtoField(2, type)) +
                              ProtoField(12, ProtoField(1, "y") + ProtoField(2, type));
    return ProtoField(1, 8) + ProtoField(7, graph) + ProtoField(8, ProtoField(2, 13));
}

TEST(BorrowedBytes, TfLiteWeightsAreReadInPlaceAndLeftAsTheyWere)
{
    const std::string content = ReadDemoModel();
    Engine fromFile(Model::Load(ULNA_DEMO_MODEL));
    for (const std::size_t offset : {0, 4})
    {
        const std::shared_ptr<const char> bytes = MapReadOnly(content, offset);
        const Model copied = Model::FromBytes(bytes.get(), content.size());
        EXPECT_EQ(CountBytesReadInPlace(copied, bytes.get(), content.size()), 0U);
        {
            Engine engine(Model::FromBorrowedBytes(bytes.get(), content.size(), nullptr));
            EXPECT_GT(CountBytesReadInPlace(engine.GetModel(), bytes.get(), content.size()), content.size() / 2);
            EXPECT_EQ(RunOnPattern(engine), RunOnPattern(fromFile));
        }
        // An anonymous page that had been given back to the system would now read as zeros.
        EXPECT_EQ(std::memcmp(bytes.get(), content.data(), content.size()), 0);
    }
}

TEST(BorrowedBytes, OnnxRunsAtAnyAddressAndAlignedWeightsAreReadInPlace)
{
    const Floats weights = SmallIntegers(4096, 2);
    Floats expected = SmallIntegers(weights.size(), 1);
    std::ranges::transform(expected, weights, expected.begin(), std::plus<>());
    const std::string content = MakeOnnxSum(weights);
    std::uint64_t inPlace = 0;
    for (std::size_t offset = 0; offset < sizeof(float); ++offset)
    {
        const std::shared_ptr<const char> bytes = MapReadOnly(content, offset);
        Engine engine(Model::FromBorrowedBytes(bytes.get(), content.size(), bytes));
        EXPECT_EQ(RunOnPattern(engine), expected);
        inPlace += CountBytesReadInPlace(engine.GetModel(), bytes.get(), content.size());
    }
    EXPECT_EQ(inPlace, weights.size() * sizeof(float)); // They are aligned at exactly one of these offsets.
}

TEST(BorrowedBytes, OwnerLivesAsLongAsTheLastEngine)
{
    const std::string content = ReadDemoModel();
    std::shared_ptr<const char> bytes = MapReadOnly(content);
    const std::weak_ptr<const char> owner = bytes;
    std::optional<Engine> engine(std::in_place, Model::FromBorrowedBytes(bytes.get(), content.size(), bytes));
    bytes.reset();
    std::optional<Engine> clone = engine->Clone();
    engine.reset();
    ASSERT_FALSE(owner.expired());
    EXPECT_EQ(RunOnPattern(*clone).size(), 10U);
    clone.reset();
    EXPECT_TRUE(owner.expired());
}

TEST(BorrowedBytes, BadBytesAreRefusedAndTheirOwnerIsReleased)
{
    const std::string content = ReadDemoModel();
    const std::shared_ptr<const char> odd = MapReadOnly(content, 1);
    EXPECT_REFUSAL(InvalidArgumentException, "demo: a TFLite model that is read in place must start at a multiple of 4",
                   Model::FromBorrowedBytes(odd.get(), content.size(), odd, "demo"));
    EXPECT_REFUSAL(InvalidArgumentException, "null", Model::FromBorrowedBytes(nullptr, 8, odd));
    const std::shared_ptr<const char> even = MapReadOnly(content);
    EXPECT_REFUSAL(ParseException, "truncated", Model::FromBorrowedBytes(even.get(), 64, even));
    EXPECT_EQ(odd.use_count(), 1);
    EXPECT_EQ(even.use_count(), 1);
}

} // namespace
} // namespace ulna::test
