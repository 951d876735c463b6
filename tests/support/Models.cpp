#include "support/Models.hpp"

#include "backends/reference/RefBackend.hpp"
#include "graph/ir/Specialise.hpp"
#include "runtime/ModelState.hpp"
#include "support/Expect.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>
#include <limits>

namespace ulna::test
{
namespace
{

Infos AsFloats(const Shapes& shapes)
{
    Infos infos(shapes.size());
    std::ranges::transform(shapes, infos.begin(), F32);
    return infos;
}

SymGraph MakeTypedGraph(const Infos& inputs, const Build& build)
{
    GraphRecorder builder(reference::Evaluate);
    Values values;
    for (const TensorInfo& info : inputs)
        values.push_back(builder.AddInput(info, "in" + std::to_string(values.size())));
    Net net(builder);
    const Values outputs = build(net, values);
    return std::move(builder).Finish(outputs);
}

class LambdaFrontEnd final : public FrontEnd
{
public:
    LambdaFrontEnd(const Infos& inputs, Build itsBuild, const AxisNames& names = {}) : build(std::move(itsBuild))
    {
        const SymGraph graph = MakeTypedGraph(inputs, build);
        const auto describe = [&](const Values& values) {
            std::vector<TensorSpec> specs;
            for (const ValueId value : values)
                specs.push_back({graph.values[value].name.Get(), graph.values[value].info});
            return specs;
        };
        const auto lower = [this](GraphBuilder& builder, Span<ValueId> values) {
            Net net(builder);
            return build(net, {values.begin(), values.end()});
        };
        std::vector<TensorSpec> specs = describe(graph.inputs);
        for (std::size_t k = 0; k < names.size(); ++k)
            specs[k].dimensionNames = names[k];
        m_Program = MakeSimpleProgram(std::move(specs), describe(graph.outputs), lower);
    }

    const Build build;
};

} // namespace

TensorInfo F32(const TensorShape& shape) { return {shape, DataType::Float32}; }

Floats SmallIntegers(std::uint64_t count, unsigned seed, int range)
{
    Random random(seed);
    Floats values(count);
    for (float& value : values)
        value = static_cast<float>(static_cast<int>(random.Below(2 * static_cast<unsigned>(range) + 1)) - range);
    return values;
}

Floats ToFloats(const ConstTensor& tensor)
{
    const auto* first = static_cast<const float*>(tensor.GetMemoryArea());
    // By bytes, so that Interpret() can also hold int64 indices.
    return {first, first + tensor.GetNumBytes() / sizeof(float)};
}

Net& Net::As(std::string name)
{
    m_NextName = std::move(name);
    return *this;
}

ValueId Net::Layer(const SymOperation& operation, const Values& inputs, Span<SymInfo> like)
{
    const std::string name = m_NextName.empty() ? "n" + std::to_string(m_Count++) : std::exchange(m_NextName, {});
    builder.BeginLayer(name, GetLayerKindName(operation.GetKind()));
    const ValueId output = builder.Add(operation, inputs, like);
    builder.Name(output, name);
    return output;
}

ValueId Net::Constant(const TensorShape& shape, unsigned seed)
{
    return builder.AddConstant(MakeConstant(F32(shape), SmallIntegers(shape.GetNumElements(), seed, 1).data()),
                               "const");
}

ValueId Net::Relu(ValueId x)
{
    return Layer(UnaryDescriptor{UnaryFunction::Clamp, 0, std::numeric_limits<float>::infinity()}, {x});
}

ValueId Net::Narrow(ValueId x, unsigned axis, const Dim& begin, const Dim& size, std::int64_t step)
{
    SymSlice slice = {builder.Shape(x)};
    slice.shape[axis] = size;
    slice.begin[axis] = begin;
    slice.step[axis] = step;
    return Layer(slice, {x});
}

ValueId Net::Pad(ValueId x, const PadDescriptor& pad, float with)
{
    return Layer(pad, {x, builder.AddConstant(F32({}), &with)});
}

ValueId Net::Convolve(ValueId x, unsigned channels, unsigned kernel, unsigned seed)
{
    ConvolutionDescriptor convolution;
    convolution.window.padBefore = convolution.window.padAfter = {kernel / 2, kernel / 2};
    const SymShape weights = {channels, kernel, kernel, builder.Shape(x)[3]};
    return Layer(convolution, {x, Constant(weights, seed), Constant({channels}, seed + 1)});
}

SymGraph MakeSymGraph(const Shapes& inputs, const Build& build) { return MakeTypedGraph(AsFloats(inputs), build); }

Graph MakeGraph(const Shapes& inputs, const Build& build) { return Concrete(MakeSymGraph(inputs, build)); }

Model MakeModel(const Shapes& inputs, const Build& build) { return MakeTypedModel(AsFloats(inputs), build); }

Model MakeTypedModel(const Infos& inputs, const Build& build)
{
    return ModelState::Wrap({"test", std::make_unique<LambdaFrontEnd>(inputs, build)});
}

Model MakeOpenModel(const Shapes& examples, const AxisNames& names, const Build& build, const Limits& limits)
{
    return ModelState::Wrap({"test", std::make_unique<LambdaFrontEnd>(AsFloats(examples), build, names),
                             std::make_shared<budget::Account>(limits)});
}

Graph Concrete(const SymGraph& graph)
{
    SizeValues sizes(*graph.env);
    sizes.Bind(graph.env->ListHints());
    return Specialise(graph, sizes, SizeLayers::Fold, reference::Evaluate);
}

std::vector<Floats> Interpret(const Graph& graph, const std::vector<Floats>& inputs)
{
    std::vector<Floats> memory(graph.values.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
        memory[graph.inputs[k]] = inputs[k];
    for (const Node& node : graph.nodes)
    {
        std::vector<ConstTensor> operands;
        for (const ValueId input : node.inputs)
        {
            const Value& value = graph.values[input];
            if (value.constant && memory[input].empty())
            {
                memory[input].resize(DivideUp<std::uint64_t>(value.info.GetNumBytes(), sizeof(float)));
                std::copy_n(static_cast<const std::byte*>(value.constant->Read().get()), value.info.GetNumBytes(),
                            reinterpret_cast<std::byte*>(memory[input].data()));
            }
            operands.emplace_back(value.info, memory[input].data());
        }
        std::vector<Tensor> results;
        for (const ValueId output : node.outputs)
        {
            const TensorInfo& info = graph.values[output].info;
            memory[output].resize(DivideUp<std::uint64_t>(info.GetNumBytes(), sizeof(float)));
            results.emplace_back(info, memory[output].data());
        }
        reference::Evaluate(node.operation, operands, results);
    }
    std::vector<Floats> outputs;
    for (const ValueId output : graph.outputs)
        outputs.push_back(memory[output]);
    return outputs;
}

PlanReport Verify(Engine& engine, Shapes shapes)
{
    const auto& frontEnd = dynamic_cast<const LambdaFrontEnd&>(*ModelState::Of(engine.GetModel()).frontEnd);
    for (std::size_t k = shapes.size(); k < engine.GetModel().GetInputs().size(); ++k)
        shapes.push_back(engine.GetModel().GetInputs()[k].info.GetShape());
    std::vector<Floats> data(shapes.size());
    std::vector<TensorInfo> infos;
    std::vector<ConstTensor> inputs;
    for (unsigned k = 0; k < shapes.size(); ++k)
    {
        data[k] = SmallIntegers(shapes[k].GetNumElements(), k + 1);
        inputs.emplace_back(infos.emplace_back(F32(shapes[k])), data[k]);
    }
    const std::vector<Floats> expected = Interpret(MakeGraph(shapes, frontEnd.build), data);
    std::vector<Floats> found;
    for (const OwnedTensor& output : engine.Run(inputs))
        found.push_back(ToFloats(output));
    EXPECT_EQ(found, expected);
    PlanReport report = engine.Inspect(infos);
    ExpectSoundBlocks(report);
    return report;
}

PlanReport Verify(const Shapes& inputs, const Build& build, const EngineOptions& options)
{
    Engine engine(MakeModel(inputs, build), options);
    return Verify(engine);
}

void ExpectSoundBlocks(const PlanReport& report)
{
    EXPECT_GE(report.arenaBytes, report.peakLiveBytes);
    for (std::size_t i = 0; i < report.blocks.size(); ++i)
    {
        const PlanReport::Block& a = report.blocks[i];
        EXPECT_LE(a.offset + a.bytes, report.arenaBytes) << a.name;
        for (std::size_t j = 0; j < i; ++j)
        {
            const PlanReport::Block& b = report.blocks[j];
            if (a.firstLayer <= b.lastLayer && b.firstLayer <= a.lastLayer && a.offset < b.offset + b.bytes &&
                b.offset < a.offset + a.bytes && a.memorySpace == b.memorySpace)
                ADD_FAILURE() << "the live blocks " << a.name << " and " << b.name << " overlap";
        }
    }
}

const PlanReport::Layer& FindLayer(const PlanReport& report, const std::string& name)
{
    for (const PlanReport::Layer& layer : report.layers)
    {
        if (layer.name == name && layer.type != "MemCopy" && layer.type != "MemImport")
            return layer;
    }
    throw std::out_of_range("the plan has no layer " + name);
}

std::size_t CountLayers(const PlanReport& report, const std::string& type)
{
    return static_cast<std::size_t>(std::ranges::count(report.layers, type, &PlanReport::Layer::type));
}

std::string ListCopies(const PlanReport& report)
{
    std::string lines;
    for (const PlanReport::Copy& copy : report.copies)
        lines += copy.value + ": " + copy.reason + "\n";
    return lines;
}

} // namespace ulna::test
