#include "kernels/Differential.hpp"

#include "backends/cpu/CpuBackend.hpp"
#include "backends/cpu/dispatch/Levels.hpp"
#include "kernels/TallMicrokernels.hpp"
#include "support/CallerBuffer.hpp"
#include "support/FencedMemory.hpp"
#include "support/Plugins.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <limits>
#include <set>
#include <sstream>

namespace ulna::cpu::wide
{
extern const Kernels kernels;
}
namespace ulna::cpu::emulated_fp16
{
extern const Float16Kernels kernels;
}

namespace ulna::test
{
namespace
{

/// Lets a built-in backend come in a second time, as a custom one.
class Renamed final : public IBackend
{
public:
    explicit Renamed(std::shared_ptr<IBackend> inner) : m_Inner(std::move(inner)) {}

    const BackendId& GetId() const override { return m_Id; }
    std::shared_ptr<IMemoryManager> CreateMemoryManager() const override { return m_Inner->CreateMemoryManager(); }
    std::vector<std::unique_ptr<ITensorHandleFactory>>
    CreateTensorHandleFactories(const std::shared_ptr<IMemoryManager>& memory) const override
    {
        return m_Inner->CreateTensorHandleFactories(memory);
    }
    std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& context) const override
    {
        return m_Inner->CreateWorkloadFactory(context);
    }
    std::vector<Substitution> OptimizeSubgraph(const Subgraph& subgraph, const WorkloadContext& context) const override
    {
        return m_Inner->OptimizeSubgraph(subgraph, context);
    }

private:
    std::shared_ptr<IBackend> m_Inner;
    BackendId m_Id = "Subject";
};

std::vector<Floats> MakeInputs(const Case& test, Random& random)
{
    constexpr float infinity = std::numeric_limits<float>::infinity();
    constexpr std::array specials = {std::numeric_limits<float>::quiet_NaN(), infinity, -infinity, 0.0F};
    std::vector<Floats> inputs;
    for (const TensorShape& shape : test.inputs)
    {
        for (float& x : inputs.emplace_back(random.Uniform(shape, test.low, test.high)))
        {
            if (test.withSpecials && random.OneIn(40))
                x = specials[random.Between(0, 3)];
        }
    }
    if (test.alter)
        test.alter(inputs);
    return inputs;
}

Floats RunStrided(Engine engine, const Case& test, const std::vector<Floats>& values, const TensorShape& shape,
                  Random& random)
{
    std::deque<CallerBuffer> buffers;
    const auto add = [&](const TensorShape& sizes) -> CallerBuffer& {
        const unsigned axis = random.Between(0, std::max(sizes.GetNumDimensions(), 2U) - 2);
        const unsigned gap = random.OneIn(4) ? 0 : 4 * random.Between(1, 9);
        return buffers.emplace_back(sizes, Arrangement{4 * random.Between(0, 15), 0, gap, axis});
    };
    std::vector<ConstTensor> inputs;
    for (std::size_t k = 0; k < values.size(); ++k)
    {
        add(test.inputs[k]).Write(values[k]);
        inputs.emplace_back(buffers.back().Get());
    }
    engine.Run(inputs, {add(shape).Get()});
    EXPECT_TRUE(std::ranges::all_of(buffers, &CallerBuffer::AreGuardsIntact));
    return buffers.back().Read();
}

Floats RunFenced(Engine engine, const Case& test, const std::vector<Floats>& values, const TensorShape& shape,
                 Random& random)
{
    std::deque<FencedMemory> memory;
    const auto add = [&](const TensorShape& sizes) {
        return Tensor(F32(sizes), memory.emplace_back(F32(sizes).GetNumBytes(), !random.OneIn(3)).Get());
    };
    std::vector<ConstTensor> inputs;
    for (std::size_t k = 0; k < values.size(); ++k)
    {
        const Tensor input = add(test.inputs[k]);
        std::ranges::copy(values[k], static_cast<float*>(input.GetMemoryArea()));
        inputs.emplace_back(input);
    }
    const Tensor output = add(shape);
    engine.Run(inputs, {output});
    return ToFloats(output);
}

/// Each rounding errs by half an ulp of a partial result, which for inputs of about 1 is seldom much above the
/// larger of `usual` and the result.
void ExpectClose(const Floats& got, const Floats& expected, double roundings, float usual = 1)
{
    ASSERT_EQ(got.size(), expected.size());
    for (std::size_t i = 0; i < got.size(); ++i)
    {
        if (got[i] == expected[i] || (std::isnan(got[i]) && std::isnan(expected[i])))
            continue;
        ASSERT_TRUE(std::isfinite(expected[i])) << "element " << i << " is " << got[i] << ", not " << expected[i];
        const double tolerance =
            roundings * std::numeric_limits<float>::epsilon() * std::max(usual, std::abs(expected[i]));
        ASSERT_NEAR(got[i], expected[i], tolerance) << "element " << i;
    }
}

using Tensors = std::vector<OwnedTensor>;

void ExpectSameBytes(const void* got, const ConstTensor& expected)
{
    const auto* begin = static_cast<const std::uint8_t*>(expected.GetMemoryArea());
    const auto* end = begin + expected.GetNumBytes();
    const auto [wanted, found] = std::mismatch(begin, end, static_cast<const std::uint8_t*>(got));
    ASSERT_TRUE(wanted == end) << "byte " << wanted - begin << " of " << ToString(expected.GetShape()) << " is "
                               << +*found << ", not " << +*wanted;
}

void ExpectSameWhenStrided(Engine engine, const Tensors& values, const Tensors& expected, Random& random)
{
    std::deque<CallerBuffer> buffers;
    const auto add = [&](const OwnedTensor& like) -> CallerBuffer& {
        const unsigned size = GetDataTypeSize(like.GetDataType());
        const unsigned axis = random.Between(0, std::max(like.GetNumDimensions(), 2U) - 2);
        const unsigned gap = random.OneIn(4) ? 0 : size * random.Between(1, 9);
        return buffers.emplace_back(like.GetShape(), Arrangement{size * random.Between(0, 15), 0, gap, axis},
                                    like.GetInfo());
    };
    std::vector<Tensor> outputs;
    for (const OwnedTensor& output : expected)
        outputs.push_back(add(output).Get());
    std::vector<ConstTensor> inputs;
    for (const OwnedTensor& value : values)
    {
        add(value).CopyFrom(value.GetMemoryArea());
        inputs.emplace_back(buffers.back().Get());
    }
    engine.Run(inputs, outputs);
    EXPECT_TRUE(std::ranges::all_of(buffers, &CallerBuffer::AreGuardsIntact));
    for (std::size_t k = 0; k < expected.size(); ++k)
    {
        const OwnedTensor got(expected[k].GetInfo());
        buffers[k].CopyTo(got.GetMemoryArea());
        ExpectSameBytes(got.GetMemoryArea(), expected[k]);
    }
}

void ExpectSameFenced(Engine engine, const Tensors& values, const Tensors& expected, Random& random)
{
    std::deque<FencedMemory> memory;
    const auto add = [&](const OwnedTensor& like) {
        return Tensor(like.GetInfo(), memory.emplace_back(like.GetNumBytes(), !random.OneIn(3)).Get());
    };
    std::vector<Tensor> outputs;
    for (const OwnedTensor& output : expected)
        outputs.push_back(add(output));
    std::vector<ConstTensor> inputs;
    for (const OwnedTensor& value : values)
    {
        inputs.emplace_back(add(value));
        std::memcpy(memory.back().Get(), value.GetMemoryArea(), value.GetNumBytes());
    }
    engine.Run(inputs, outputs);
    for (std::size_t k = 0; k < expected.size(); ++k)
        ExpectSameBytes(outputs[k].GetMemoryArea(), expected[k]);
}

/// Hands out seeds, and counts the cases that reach the kernels under test.
class Tally
{
public:
    Tally(const Subject& subject, const KernelNames& kernels, unsigned cases)
        : m_Subject(subject), m_Kernels(subject.backend ? kernels.cpu : kernels.gpu),
          m_Wanted(std::min(cases, ReadVariable("ULNA_TEST_CASES", cases))), m_Seed(ReadVariable("ULNA_TEST_SEED", 0)),
          m_End(m_Seed + (m_Kernels ? 4 * m_Wanted + 20 : m_Wanted))
    {}

    std::optional<unsigned> NextSeed()
    {
        if (m_Counted == m_Wanted || m_Seed == m_End || testing::Test::HasFailure())
            return std::nullopt;
        return m_Seed++;
    }

    /// Whether the subject takes all the layers of a case. If not, running it would compare CpuRef with itself.
    bool Admit(const Model& model, const Infos& inputs, DataType precision = DataType::Float32)
    {
        // Alone in the list, a GpuAcc that has no device throws, where it would otherwise be skipped.
        if (!m_Subject.backend && m_Seen.empty())
            Engine(
                model,
                {.backends = {Compute::GpuAcc}, .backendPath = GetPluginFolder(), .backendOptions = m_Subject.options});
        bool isRefused = false;
        bool isReached = false;
        for (const PlanReport::Layer& layer : MakeEngine(model, m_Subject, 1, precision).Inspect(inputs).layers)
        {
            m_Seen.insert(layer.backend + ": " + layer.kernel);
            isRefused |= !layer.reason.empty();
            isReached |= layer.backend != "CpuRef" && layer.backend != "engine" && IsWanted(layer.kernel);
        }
        EXPECT_TRUE(m_Kernels || isRefused) << "GpuAcc takes this case, so the test must name its kernels";
        m_Counted += isReached && !isRefused;
        return !isRefused;
    }

    void Finish() const
    {
        if (testing::Test::HasFailure())
            return;
        if (!m_Kernels)
            GTEST_SKIP() << "GpuAcc leaves these layers to the next backend";
        EXPECT_EQ(m_Counted, m_Wanted) << "too few cases ran on '" << m_Kernels << "'; the plans had "
                                       << testing::PrintToString(m_Seen);
    }

private:
    bool IsWanted(const std::string& kernel) const
    {
        std::istringstream names(m_Kernels ? m_Kernels : "");
        for (std::string name; std::getline(names, name, '|');)
        {
            if (kernel.find(name) != std::string::npos)
                return true;
        }
        return false;
    }

    const Subject& m_Subject;
    const char* const m_Kernels;
    const unsigned m_Wanted;
    unsigned m_Seed;
    const unsigned m_End;
    unsigned m_Counted = 0;
    std::set<std::string> m_Seen;
};

/// One case, with its inputs and CpuRef's result.
class DrawnCase
{
public:
    DrawnCase(const Subject& subject, unsigned seed, const std::function<Case(Random&)>& make)
        : m_Subject(subject), m_Random(seed), m_Test(make(m_Random)), m_Model(MakeModel(m_Test.inputs, m_Test.build)),
          m_Infos(m_Test.inputs.size()), m_Inputs(MakeInputs(m_Test, m_Random)),
          m_Trace(__FILE__, __LINE__, "seed " + std::to_string(seed) + ", input " + ToString(m_Test.inputs[0]))
    {
        std::ranges::transform(m_Test.inputs, m_Infos.begin(), F32);
    }

    const Case& Get() const { return m_Test; }
    bool IsAdmitted(Tally& tally, DataType precision) const { return tally.Admit(m_Model, m_Infos, precision); }

    void Run(DataType precision, double roundings)
    {
        SCOPED_TRACE(GetDataTypeName(precision));
        const Graph graph = MakeGraph(m_Test.inputs, m_Test.build);
        const TensorShape shape = graph.values[graph.outputs[0]].info.GetShape();
        if (m_Expected.empty())
            m_Expected = Interpret(graph, m_Inputs)[0];
        float usual = 1;
        if (precision == DataType::Float16)
        {
            // Rounding the operands errs in proportion to the terms, and so to the usual result, which may be far
            // from 1.
            double squares = 0;
            for (const float x : m_Expected)
            {
                if (std::isfinite(x) && std::abs(x) > 60000)
                    return;
                squares += std::isfinite(x) ? x * x : 0;
            }
            usual = std::max(m_Test.usualSum,
                             static_cast<float>(std::sqrt(squares / static_cast<double>(m_Expected.size() + 1))));
            roundings *= 0x1p13;
        }
        const auto engine = [&](unsigned threads) { return MakeEngine(m_Model, m_Subject, threads, precision); };
        const Floats got = RunStrided(engine(1), m_Test, m_Inputs, shape, m_Random);
        ExpectClose(got, m_Expected, roundings, usual);

        const Floats dense = RunFenced(engine(1), m_Test, m_Inputs, shape, m_Random);
        ExpectClose(dense, got, roundings, usual);
        ExpectClose(RunFenced(engine(3), m_Test, m_Inputs, shape, m_Random), dense, 0);
    }

    /// How many of its layers have a kernel for float16 at that precision.
    std::size_t CountFloat16Layers() const
    {
        std::size_t count = 0;
        for (const PlanReport::Layer& layer :
             MakeEngine(m_Model, m_Subject, 1, DataType::Float16).Inspect(m_Infos).layers)
            count += layer.kernel.starts_with("float16") || layer.kernel.find(" float16") != std::string::npos;
        return count;
    }

private:
    const Subject& m_Subject;
    Random m_Random;
    const Case m_Test;
    const Model m_Model;
    Infos m_Infos;
    const std::vector<Floats> m_Inputs;
    const testing::ScopedTrace m_Trace;
    Floats m_Expected;
};

} // namespace

unsigned ReadVariable(const char* name, unsigned otherwise)
{
    const char* value = std::getenv(name);
    return value ? static_cast<unsigned>(std::stoul(value)) : otherwise;
}

Engine MakeEngine(const Model& model, const Subject& subject, unsigned threads, DataType precision)
{
    if (!subject.backend)
        return Engine(model, {.threads = threads,
                              .backends = {Compute::GpuAcc, Compute::CpuRef},
                              .backendPath = GetPluginFolder(),
                              .backendOptions = subject.options});
    const EngineOptions options = {.threads = threads,
                                   .backends = {"Subject"},
                                   .customBackends = {std::make_shared<Renamed>(subject.backend)},
                                   .precision = precision};
    return Engine(model, options);
}

std::vector<Subject> Subjects()
{
    if (std::getenv("ULNA_TEST_GPU"))
        return {{"GpuAcc", nullptr}, {"GpuAccDiscrete", nullptr, {{"GpuAcc.shared-memory", "off"}}}};
    const cpu::Level wide = {.name = "wide",
                             .isOnThisCpu = true,
                             .kernels = &cpu::wide::kernels,
                             .integers = cpu::GetLevels()[0].integers,
                             .float16 = &cpu::emulated_fp16::kernels};
    std::vector<Subject> subjects = {{"wide", cpu::CreateBackend(wide), {}, true}};
    subjects.push_back({"tall", CreateTallBackend()});
    for (const cpu::Level& level : cpu::GetLevels())
    {
        if (level.isOnThisCpu)
            std::ranges::replace(
                subjects.emplace_back(Subject{level.name, cpu::CreateBackend(level), {}, level.float16 != nullptr})
                    .name,
                '-', '_');
    }
    return subjects;
}

float Random::Uniform(float low, float high)
{
    return low + (high - low) * static_cast<float>(m_Engine() >> 8) * 0x1p-24F;
}

Floats Random::Uniform(const TensorShape& shape, float low, float high)
{
    Floats values(shape.GetNumElements());
    std::ranges::generate(values, [&] { return Uniform(low, high); });
    return values;
}

TensorShape Random::Shape(unsigned rank)
{
    TensorShape shape;
    for (unsigned axis = 0; axis < rank; ++axis)
        shape.Append(axis + 1 == rank ? Channels() : Between(1, rank > 4 ? 3 : 7));
    return shape;
}

TensorInfo Random::Quantized(const TensorShape& shape, DataType type, float range)
{
    const float steps = type == DataType::QSymmS16 ? 65536 : 256;
    const float spread = OneIn(2) ? static_cast<float>(1U << Between(0, 2)) / 2 : Uniform(0.5F, 2);
    const auto zero = static_cast<int>(OneIn(3) ? 255 * Between(0, 1) : Between(0, 255));
    const int offset = type == DataType::QAsymmU8 ? zero : type == DataType::QAsymmS8 ? zero - 128 : 0;
    return {shape, type, spread * range / steps, offset};
}

OwnedTensor Random::Fill(const TensorInfo& info)
{
    OwnedTensor tensor(info);
    if (info.GetDataType() == DataType::Float32)
    {
        constexpr float infinity = std::numeric_limits<float>::infinity();
        constexpr std::array specials = {std::numeric_limits<float>::quiet_NaN(), infinity, -infinity, 1e20F};
        const bool withSpecials = OneIn(3);
        std::generate_n(static_cast<float*>(tensor.GetMemoryArea()), info.GetNumElements(), [&] {
            return withSpecials && OneIn(40) ? specials[Between(0, 3)] : static_cast<float>(Between(0, 640)) / 8 - 40;
        });
        return tensor;
    }
    const unsigned flip =
        info.GetDataType() == DataType::QAsymmU8 || info.GetDataType() == DataType::Unsigned8 ? 0 : 0x80;
    const unsigned style = Between(0, 7);
    std::generate_n(static_cast<std::uint8_t*>(tensor.GetMemoryArea()), info.GetNumBytes(), [&] {
        return static_cast<std::uint8_t>((style == 0   ? 255
                                          : style == 1 ? 255 * Between(0, 1)
                                                       : Between(0, 255)) ^
                                         flip);
    });
    return tensor;
}

void Differential::Check(unsigned cases, const KernelNames& kernels, const std::function<Case(Random&)>& make)
{
    Tally tally(GetParam(), kernels, cases);
    while (const std::optional<unsigned> seed = tally.NextSeed())
    {
        DrawnCase drawn(GetParam(), *seed, make);
        if (!drawn.IsAdmitted(tally, DataType::Float32))
            continue;
        const Case& test = drawn.Get();
        drawn.Run(DataType::Float32, test.roundings);
        // The operands are rounded too. No sum in float16 has more than 256 terms, whose errors add up to about 16.
        if (GetParam().backend && !test.alter && test.low >= -1 && test.high <= 1 && drawn.CountFloat16Layers() > 0)
            drawn.Run(DataType::Float16, std::min(4 + test.roundings, 24.0));
    }
    tally.Finish();
}

void Differential::CheckInFloat16(unsigned cases, const char* kernels, const std::function<Case(Random&)>& make)
{
    Tally tally(GetParam(), {kernels, nullptr}, cases);
    while (const std::optional<unsigned> seed = tally.NextSeed())
    {
        if (DrawnCase drawn(GetParam(), *seed, make); drawn.IsAdmitted(tally, DataType::Float16))
            drawn.Run(DataType::Float16, drawn.Get().roundings);
    }
    tally.Finish();
}

void Differential::CheckExactly(unsigned cases, const KernelNames& kernels,
                                const std::function<ExactCase(Random&)>& make)
{
    Tally tally(GetParam(), kernels, cases);
    while (const std::optional<unsigned> seed = tally.NextSeed())
    {
        Random random(*seed);
        const ExactCase test = make(random);
        SCOPED_TRACE("seed " + std::to_string(*seed) + ", input " + ToString(test.inputs[0].GetShape()));
        Tensors inputs;
        for (const TensorInfo& info : test.inputs)
            inputs.push_back(random.Fill(info));
        const Model model = MakeTypedModel(test.inputs, test.build);
        if (!tally.Admit(model, test.inputs))
            continue;
        const Tensors expected = Engine(model, {.threads = 1, .backends = {Compute::CpuRef}})
                                     .Run(std::vector<ConstTensor>(inputs.begin(), inputs.end()));
        ExpectSameWhenStrided(MakeEngine(model, GetParam(), 1), inputs, expected, random);
        ExpectSameFenced(MakeEngine(model, GetParam(), 3), inputs, expected, random);
    }
    tally.Finish();
}

INSTANTIATE_TEST_SUITE_P(Backends, Differential, testing::ValuesIn(Subjects()),
                         [](const testing::TestParamInfo<Subject>& subject) { return subject.param.name; });

} // namespace ulna::test
