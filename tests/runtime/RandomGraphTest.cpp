// The compiler and the runtime together, on random graphs, backends and buffers.
#include "backends/cpu/CpuBackend.hpp"
#include "backends/reference/RefBackend.hpp"
#include "support/CallerBuffer.hpp"
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"
#include "support/Plugins.hpp"

#include <ulna/Verify.hpp>

#include <algorithm>
#include <deque>
#include <numeric>

namespace ulna::test
{
namespace
{

/// Every value has rank 4, and holds integers that float32 keeps exactly.
class RandomGraph
{
public:
    RandomGraph(Net& net, const Values& inputs, unsigned seed) : m_Net(net), m_Random(seed), m_Pool(inputs) {}

    Values Build()
    {
        for (unsigned left = m_Random.Between(1, 16); left > 0; --left)
        {
            if (const ValueId made = AddLayer(Pick()); Shape(made).GetNumElements() <= MaxElements)
                m_Pool.push_back(made);
        }
        Values outputs = {m_Pool.back()};
        while (!m_Random.OneIn(3) && outputs.size() < 5)
            outputs.push_back(m_Random.OneIn(12) ? Constant({1, 2, 1, 3}) : m_Pool[m_Random.Below(m_Pool.size())]);
        return outputs;
    }

private:
    static constexpr std::uint64_t MaxElements = 1500;

    TensorShape Shape(ValueId value) const { return m_Net.builder.Shape(value); }
    ValueId Constant(const TensorShape& shape) { return m_Net.Constant(shape, m_Random.Below(1000)); }
    ValueId Pick() { return m_Random.OneIn(3) ? m_Pool[m_Random.Below(m_Pool.size())] : m_Pool.back(); }

    /// A value with the shape of `like`, but for the size along `freeAxis`.
    ValueId Partner(ValueId like, unsigned freeAxis = 4)
    {
        const auto fits = [&](ValueId other) {
            TensorShape shape = Shape(other);
            if (freeAxis < 4)
                shape[freeAxis] = Shape(like)[freeAxis];
            return shape == Shape(like);
        };
        Values fitting = {like};
        std::ranges::copy_if(m_Pool, std::back_inserter(fitting), fits);
        const ValueId found = fitting[m_Random.Below(fitting.size())];
        if (m_Random.OneIn(8))
            return Constant(Shape(found));
        return m_Random.OneIn(2) ? found : m_Net.Neg(found);
    }

    ValueId AddLayer(ValueId x)
    {
        const TensorShape shape = Shape(x);
        const unsigned axis = m_Random.Below(4);
        switch (m_Random.Below(13))
        {
            case 0: return m_Net.Neg(x);
            case 1: return m_Net.Relu(x);
            case 2: return m_Net.Layer(BinaryDescriptor{BinaryFunction::Sub}, {Partner(x), x});
            case 3:
                return m_Net.Add(x, m_Random.OneIn(2) ? Constant({1, 1, 1, shape[3]}) : m_Net.Narrow(x, axis, 0, 1));
            case 4:
            case 5:
            case 6: return Concat(x, axis);
            case 7:
            case 8: return Slice(x, axis);
            case 9: return Reshape(x, axis);
            case 10: return Transpose(x);
            case 11: return Pad(x, axis);
            default: return Convolve(x);
        }
    }

    ValueId Concat(ValueId x, unsigned axis)
    {
        Values parts;
        for (unsigned left = m_Random.Below(3); left > 0; --left)
            parts.push_back(m_Random.OneIn(12) ? m_Net.Narrow(x, axis, 0, 0) : Partner(x, axis));
        parts.insert(parts.begin() + m_Random.Below(parts.size() + 1), x);
        return m_Net.Concat(parts, axis);
    }

    ValueId Slice(ValueId x, unsigned axis)
    {
        const unsigned extent = Shape(x)[axis];
        const unsigned begin = m_Random.Below(extent);
        switch (m_Random.Below(8))
        {
            case 0: return m_Net.Narrow(x, axis, begin, begin + 1, -1);
            case 1: return m_Net.Narrow(x, axis, begin, (extent - begin + 1) / 2, 2);
            case 2: return m_Net.Narrow(x, axis, begin, 2, 0);
            default: return m_Net.Narrow(x, axis, begin, m_Random.Between(1, extent - begin));
        }
    }

    ValueId Reshape(ValueId x, unsigned from)
    {
        TensorShape shape = Shape(x);
        const unsigned factor = std::gcd(shape[from], m_Random.OneIn(2) ? shape[from] : m_Random.Between(2, 3));
        shape[from] /= factor;
        shape[m_Random.Below(4)] *= factor;
        return m_Net.Reshape(x, shape);
    }

    ValueId Transpose(ValueId x)
    {
        TransposeDescriptor transpose = {{0, 1, 2, 3}};
        for (unsigned axis = 1; axis < 4; ++axis)
            std::swap(transpose.from[axis], transpose.from[m_Random.Below(axis + 1)]);
        return m_Net.Layer(transpose, {x});
    }

    ValueId Pad(ValueId x, unsigned axis)
    {
        PadDescriptor pad;
        pad.before[axis] = m_Random.Below(3);
        pad.after[axis] = m_Random.Below(2);
        return m_Net.Pad(x, pad, m_Random.OneIn(3) ? 2 : 0);
    }

    ValueId Convolve(ValueId x)
    {
        // Only a convolution does more than double the magnitudes, so each but the first is clamped.
        const unsigned channels = m_Random.OneIn(2) && Shape(x)[3] < 20 ? Shape(x)[3] : m_Random.Between(1, 18);
        const unsigned kernel = m_Random.OneIn(2) ? 1 : 3;
        ValueId y = m_Net.Convolve(x, channels, kernel, m_Random.Below(1000));
        if (m_Random.OneIn(2))
            y = m_Net.Add(y, Partner(Shape(y) == Shape(x) ? x : y));
        const bool first = !std::exchange(m_HasConvolved, true);
        return first && m_Random.OneIn(2) ? y : m_Net.Layer(UnaryDescriptor{UnaryFunction::Clamp, -9, 9}, {y});
    }

    Net& m_Net;
    Random m_Random;
    Values m_Pool;
    bool m_HasConvolved = false;
};

LayerFilter RandomHalf(Random& random)
{
    return [salt = random.Below(1000000)](const Layer& layer) {
        std::uint64_t hash = salt;
        for (const char letter : layer.GetName())
            hash = hash * 131 + static_cast<unsigned char>(letter);
        return Random(hash).OneIn(2);
    };
}

Abilities RandomAbilities(Random& random, std::string id)
{
    const auto flags = [&] { return random.OneIn(3) ? 0 : Combine(MemorySource::Malloc); };
    Abilities mock = {.id = std::move(id),
                      .importFlags = flags(),
                      .exportFlags = flags(),
                      .importAlignment = random.OneIn(3) ? 128U : 4U,
                      .pads = random.OneIn(5),
                      .fallbackImportDisabled = random.OneIn(5),
                      .subTensors = !random.OneIn(4),
                      .stridedHandles = !random.OneIn(4),
                      .inPlace = random.OneIn(2),
                      .takesStrides = !random.OneIn(3),
                      .replacesHandles = !random.OneIn(3),
                      .runsMemCopy = random.OneIn(2),
                      .scratch = {random.Below(2) * random.Below(500), 1U << random.Below(9)},
                      .legacy = random.OneIn(6),
                      .merging = random.OneIn(2) ? Merging::None : static_cast<Merging>(random.Between(1, 2))};
    mock.memorySpace = random.OneIn(5) ? "" : random.OneIn(2) ? "host" : "device";
    // Only a handle factory can say that it pads.
    mock.pads &= !mock.legacy;
    return mock;
}

EngineOptions RandomSplit(Random& random)
{
    EngineOptions options = On({});
    for (unsigned k = random.Between(1, 3); k > 0; --k)
    {
        const std::string id = "Backend" + std::to_string(k);
        Abilities mock = RandomAbilities(random, id);
        mock.accepts = RandomHalf(random);
        const unsigned kind = random.Below(5);
        options.customBackends.push_back(kind == 0   ? Restrict(cpu::CreateBackend(), id, mock.accepts)
                                         : kind == 1 ? Restrict(reference::CreateBackend(), id, mock.accepts)
                                                     : MakeMock(mock));
        options.backends.emplace_back(id);
    }
    if (random.OneIn(2))
        options.backends.emplace_back(Compute::CpuAcc);
    options.backends.emplace_back(Compute::CpuRef);
    return options;
}

Arrangement RandomStrides(Random& random)
{
    if (random.OneIn(2))
        return {};
    return {.gap = random.OneIn(4) ? random.Between(1, 9) : 4 * random.Between(1, 5), .gapAxis = random.Below(4)};
}

/// Runs one plan several times, on buffers that can be imported at one time and not at the next.
void CheckRandomGraph(unsigned seed, const std::function<EngineOptions(Random&)>& chooseBackends)
{
    Random random(~seed);
    Shapes shapes(random.Between(1, 2));
    for (TensorShape& shape : shapes)
        shape = {random.Between(1, 2), random.Between(1, 4), random.Between(1, 4), random.Between(1, 6)};
    if (random.OneIn(2))
        shapes.back() = shapes.front();
    const Build build = [seed](Net& net, const Values& inputs) { return RandomGraph(net, inputs, seed).Build(); };
    const Graph graph = MakeGraph(shapes, build);
    EngineOptions options = chooseBackends(random);
    options.keepIntermediates = random.OneIn(6);
    Engine engine(MakeModel(shapes, build), options);

    Shapes all = shapes;
    for (const ValueId output : graph.outputs)
        all.push_back(graph.values[output].info.GetShape());
    std::vector<Arrangement> arrangements(all.size());
    std::ranges::generate(arrangements, [&] { return RandomStrides(random); });
    for (unsigned run = 0; run < 3; ++run)
    {
        std::deque<CallerBuffer> buffers;
        std::vector<Floats> data;
        std::vector<ConstTensor> inputs;
        std::vector<Tensor> outputs;
        for (std::size_t k = 0; k < all.size(); ++k)
        {
            arrangements[k].shift = random.OneIn(3) ? random.Below(9) : 0;
            arrangements[k].offset = random.OneIn(4) ? 4 * random.Below(5) : 0;
            CallerBuffer& buffer = buffers.emplace_back(all[k], arrangements[k]);
            if (k >= shapes.size())
            {
                outputs.push_back(buffer.Get());
                continue;
            }
            buffer.Write(data.emplace_back(SmallIntegers(all[k].GetNumElements(), random.Below(1000))));
            inputs.emplace_back(buffer.Get());
        }
        engine.Run(inputs, outputs);
        std::ranges::move(Interpret(graph, data), std::back_inserter(data));
        for (std::size_t k = 0; k < all.size(); ++k)
        {
            ASSERT_EQ(buffers[k].Read(), data[k]) << "buffer " << k << " of run " << run;
            ASSERT_TRUE(buffers[k].AreGuardsIntact()) << "buffer " << k << " of run " << run;
        }
        // The plan for dense buffers shares the arena, and may move it.
        if (run != 1)
            continue;
        Verify(engine);
        // The last run is also verified, which must follow every view, copy and overwritten input.
        engine.SetVerifyCallback([](const VerifyEvent& event) {
            EXPECT_TRUE(event.verdict.finding == Verdict::Finding::Agrees) << event.verdict.layer;
        });
    }
}

TEST(RandomGraphs, RunOnCpuAcc)
{
    const auto choose = [](Random& random) {
        return EngineOptions{.threads = random.OneIn(8) ? 2U : 1U, .backends = {Compute::CpuAcc}};
    };
    ForEachSeed(400, [&](unsigned seed) { CheckRandomGraph(seed, choose); });
}

TEST(RandomGraphs, RunOnOneMockThatMayNotMap)
{
    const auto choose = [](Random& random) {
        Abilities mock = RandomAbilities(random, "Mock");
        mock.maps = random.OneIn(2);
        return On({mock});
    };
    ForEachSeed(400, [&](unsigned seed) { CheckRandomGraph(seed, choose); });
}

TEST(RandomGraphs, RunSplitBetweenBackends)
{
    ForEachSeed(1200, [](unsigned seed) { CheckRandomGraph(seed, RandomSplit); });
}

TEST(RandomGraphs, RunSplitWithGpuAcc)
{
    if (!std::getenv("ULNA_TEST_GPU"))
        GTEST_SKIP() << "its driver takes minutes to compile the kernels, so it waits for ULNA_TEST_GPU";
    // Alone in the list, a GpuAcc that has no device throws. Among others it would be skipped.
    const auto negate = [](Net& net, const Values& in) { return Values{net.Neg(in[0])}; };
    Verify({{4}}, negate, {.backends = {Compute::GpuAcc}, .backendPath = GetPluginFolder()});
    const auto choose = [](Random& random) {
        EngineOptions options = On({});
        if (!random.OneIn(3))
        {
            options.customBackends = {Restrict(cpu::CreateBackend(), "Half", RandomHalf(random))};
            options.backends = {"Half"};
        }
        options.backends.emplace_back(Compute::GpuAcc);
        options.backendPath = GetPluginFolder();
        options.backendOptions["GpuAcc.shared-memory"] = random.OneIn(3) ? "off" : "on";
        return options;
    };
    ForEachSeed(300, [&](unsigned seed) { CheckRandomGraph(seed, choose); });
}

} // namespace
} // namespace ulna::test
