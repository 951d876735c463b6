#include "kernels/Differential.hpp"

#include "backends/cpu/CpuBackend.hpp"
#include "backends/cpu/Levels.hpp"
#include "support/CallerBuffer.hpp"
#include "support/FencedMemory.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>

namespace ulna::cpu::wide
{
extern const Kernels kernels;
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

Engine MakeEngine(const Model& model, const Subject& subject, unsigned threads)
{
    const EngineOptions options = {
        .threads = threads, .backends = {"Subject"}, .customBackends = {std::make_shared<Renamed>(subject.backend)}};
    return Engine(model, options);
}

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
    return inputs;
}

Floats RunWithGaps(Engine engine, const Case& test, const std::vector<Floats>& values, const TensorShape& shape,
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
/// larger of 1 and the result.
void ExpectClose(const Floats& got, const Floats& expected, double roundings)
{
    ASSERT_EQ(got.size(), expected.size());
    for (std::size_t i = 0; i < got.size(); ++i)
    {
        if (got[i] == expected[i] || (std::isnan(got[i]) && std::isnan(expected[i])))
            continue;
        ASSERT_TRUE(std::isfinite(expected[i])) << "element " << i << " is " << got[i] << ", not " << expected[i];
        const double tolerance =
            roundings * std::numeric_limits<float>::epsilon() * std::max(1.0F, std::abs(expected[i]));
        ASSERT_NEAR(got[i], expected[i], tolerance) << "element " << i;
    }
}

} // namespace

std::vector<Subject> Subjects()
{
    std::vector<Subject> subjects = {{"wide", cpu::CreateBackend(cpu::wide::kernels, *cpu::GetLevels()[0].integers)}};
    for (const cpu::Level& level : cpu::GetLevels())
    {
        if (level.isOnThisCpu())
            std::ranges::replace(
                subjects.emplace_back(Subject{level.name, cpu::CreateBackend(*level.kernels, *level.integers)}).name,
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

void Differential::Check(unsigned cases, const std::function<Case(Random&)>& make)
{
    const char* moved = std::getenv("ULNA_TEST_SEED");
    const unsigned first = moved ? static_cast<unsigned>(std::stoul(moved)) : 0;
    for (unsigned seed = first; seed < first + cases && !HasFailure(); ++seed)
    {
        Random random(seed);
        const Case test = make(random);
        SCOPED_TRACE("seed " + std::to_string(seed) + ", input " + ToString(test.inputs[0]));
        const std::vector<Floats> inputs = MakeInputs(test, random);
        const Graph graph = MakeGraph(test.inputs, test.build);
        const TensorShape shape = graph.values[graph.outputs[0]].info.GetShape();
        const Model model = MakeModel(test.inputs, test.build);

        const Floats got = RunWithGaps(MakeEngine(model, GetParam(), 1), test, inputs, shape, random);
        ExpectClose(got, Interpret(graph, inputs)[0], test.roundings);

        const Floats dense = RunFenced(MakeEngine(model, GetParam(), 1), test, inputs, shape, random);
        ExpectClose(dense, got, test.roundings);
        ExpectClose(RunFenced(MakeEngine(model, GetParam(), 3), test, inputs, shape, random), dense, 0);
    }
}

INSTANTIATE_TEST_SUITE_P(Backends, Differential, testing::ValuesIn(Subjects()),
                         [](const testing::TestParamInfo<Subject>& subject) { return subject.param.name; });

} // namespace ulna::test
