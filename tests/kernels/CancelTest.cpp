// Cancels a model of one layer at the moment when that layer first reads its input. No later layer is left to notice,
// so the call throws only if the layer itself does.
#include "support/Models.hpp"

#include <ulna/backends/RecurrentLayout.hpp>

#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include <sys/mman.h>

namespace ulna::test
{
namespace
{

/// An input of small integers. Once it is armed, the first read of it faults, and the handler cancels the engine.
class Tripwire
{
public:
    explicit Tripwire(const TensorInfo& info) : m_Info(info)
    {
        memory = mmap(nullptr, bytes = info.GetNumBytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (info.GetDataType() == DataType::Float32)
            std::memcpy(memory, SmallIntegers(info.GetNumElements(), 1).data(), bytes);
        struct sigaction action = {};
        action.sa_handler = [](int) {
            engine.load()->Cancel();
            mprotect(memory, bytes, PROT_READ);
        };
        sigaction(SIGSEGV, &action, &m_Displaced);
    }
    ~Tripwire()
    {
        sigaction(SIGSEGV, &m_Displaced, nullptr);
        munmap(memory, bytes);
    }
    Tripwire(const Tripwire&) = delete;
    Tripwire& operator=(const Tripwire&) = delete;

    ConstTensor Get() const { return {m_Info, memory}; }

    static void Arm(Engine& target)
    {
        engine = &target;
        mprotect(memory, bytes, PROT_NONE);
    }

private:
    static inline std::atomic<Engine*> engine;
    static inline void* memory;
    static inline std::size_t bytes;

    TensorInfo m_Info;
    struct sigaction m_Displaced = {};
};

struct LongLayer
{
    std::string name;
    TensorInfo input;
    Build build;
    bool isQuick = false; ///< Then it is also run to its end, before and after.

    friend void PrintTo(const LongLayer& layer, std::ostream* out) { *out << layer.name; }
};

/// The layer's other inputs are constants.
Build With(const Operation& operation, const Shapes& constants = {})
{
    return [=](Net& net, Values in) {
        for (const TensorShape& shape : constants)
            in.push_back(net.Constant(shape));
        return net.builder.AddLayer(operation, in);
    };
}

LongLayer Recurrence(const std::string& name, RecurrentCell cell)
{
    constexpr unsigned cells = 64;
    const RecurrentDescriptor layer = {cell};
    const RecurrentLayout at(layer);
    Shapes constants = {{at.gates * cells, cells}, {1, cells}};
    if (at.isLstm)
        constants.push_back({1, cells});
    if (cell == RecurrentCell::LateResetGru)
        constants.push_back({cells});
    return {name, F32({100, 1, at.gates * cells}), With(layer, constants), true};
}

std::vector<LongLayer> LongLayers()
{
    const auto attend = [](Net& net, const Values& in) {
        return Values{net.Layer(AttentionDescriptor{}, {in[0], in[0], in[0]})};
    };
    // One token of a decoder whose many heads share their keys.
    const auto decode = [](Net& net, const Values& in) {
        const std::int32_t last = INT32_MAX;
        const ValueId count = net.builder.AddConstant(TensorInfo({1}, DataType::Signed32), &last);
        return Values{
            net.Layer(DecoderAttentionDescriptor{}, {net.Constant({1, 1, 2048, 64}), in[0], in[0], count, count})};
    };
    const auto suppress = [](Net& net, const Values& in) {
        const auto scalar = [&](float value) { return net.builder.AddConstant(F32({}), &value); };
        return net.builder.AddLayer(NonMaxSuppressionDescriptor{.limit = 3000},
                                    {in[0], net.Constant({1, 3000}), scalar(2), scalar(-9), scalar(0)});
    };
    const PoolingDescriptor pool = {PoolingFunction::Max, {1, 20000, 1}};
    return {
        Recurrence("Rnn", RecurrentCell::Simple),
        Recurrence("Lstm", RecurrentCell::Lstm),
        Recurrence("Gru", RecurrentCell::Gru),
        Recurrence("LateResetGru", RecurrentCell::LateResetGru),
        {"MatMul", F32({4096, 1024}), With(MatMulDescriptor{}, {{1024, 1024}})},
        {"Convolution", F32({1, 200, 200, 64}), With(ConvolutionDescriptor{}, {{64, 9, 9, 64}})},
        {"Winograd", F32({1, 200, 200, 128}), With(ConvolutionDescriptor{}, {{512, 3, 3, 128}})},
        {"LineWinograd", F32({1, 40000, 128}), With(ConvolutionDescriptor{}, {{512, 6, 128}})},
        {"Attention", F32({1, 8000, 1, 64}), attend},
        {"DecoderAttention", F32({1, 16000, 1, 64}), decode},
        {"PoolOfOneRow", F32({1, 1, 40000, 8}), With(pool)},
        {"QuantizedPoolOfOneRow", {{1, 1, 40000, 8}, DataType::QAsymmS8, 1.0F}, With(pool)},
        {"TopK", F32({20000}), With(TopKDescriptor{10000}), true},
        {"Unique", F32({20000}), With(UniqueDescriptor{}), true},
        {"Fourier", F32({4099}), With(FourierDescriptor{}), true},
        {"FourierOfManyLines", F32({32000, 1024}), With(FourierDescriptor{.axis = 1})},
        {"NonMaxSuppression", F32({3000, 4}), suppress},
    };
}

class Cancelling : public testing::TestWithParam<LongLayer>
{};

/// Cancels the engine that it is given when it is next read.
class TrippingConstant final : public Constant
{
public:
    explicit TrippingConstant(ConstantPtr inner) : m_Inner(std::move(inner)) {}

    const TensorInfo& GetInfo() const override { return m_Inner->GetInfo(); }
    ConstantId GetIdentity() const override { return m_Inner->GetIdentity(); }
    std::shared_ptr<const void> Read() const override
    {
        if (engine)
            std::exchange(engine, nullptr)->Cancel();
        return m_Inner->Read();
    }

    mutable Engine* engine = nullptr;

private:
    ConstantPtr m_Inner;
};

} // namespace

TEST_P(Cancelling, StopsWithinTheLayerAndLeavesTheEngineUsable)
{
    const LongLayer& layer = GetParam();
    const Model model = MakeTypedModel({layer.input}, layer.build);
    for (const auto& [backend, threads] :
         {std::pair{Compute::CpuAcc, 1U}, {Compute::CpuAcc, 3U}, {Compute::CpuRef, 1U}})
    {
        SCOPED_TRACE(BackendId(backend).Get() + ", threads: " + std::to_string(threads));
        // With a copy of the input, the wire would trip before the layer starts.
        Engine engine(model, {.threads = threads, .backends = {backend}, .strictImport = true});
        const Tripwire input(layer.input);
        const Floats expected = layer.isQuick ? ToFloats(engine.Run({input.Get()})[0]) : Floats();
        Tripwire::Arm(engine);
        EXPECT_THROW(engine.Run({input.Get()}), CancelledException);
        if (layer.isQuick)
        {
            EXPECT_EQ(ToFloats(engine.Run({input.Get()})[0]), expected);
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Layers, Cancelling, testing::ValuesIn(LongLayers()),
                         [](const testing::TestParamInfo<LongLayer>& layer) { return layer.param.name; });

TEST(CancellingPacking, LeavesNoHalfPackedWeights)
{
    const TensorShape image = {1, 24, 24, 32};
    const TensorShape filter = {48, 3, 3, 32};
    const auto weights =
        std::make_shared<TrippingConstant>(MakeConstant(F32(filter), SmallIntegers(filter.GetNumElements(), 1).data()));
    const Build build = [&](Net& net, const Values& in) {
        return Values{net.Layer(ConvolutionDescriptor{}, {in[0], net.builder.AddConstant(weights, "weights")})};
    };
    const Floats values = SmallIntegers(image.GetNumElements(), 2);
    const ConstTensor input(F32(image), values.data());
    const Floats expected = ToFloats(Engine(MakeModel({image}, build)).Run({input})[0]);

    Engine engine(MakeModel({image}, build));
    engine.Inspect({F32(image)});
    weights->engine = &engine;
    EXPECT_THROW(engine.Run({input}), CancelledException);
    EXPECT_EQ(ToFloats(engine.Run({input})[0]), expected);
}

} // namespace ulna::test
