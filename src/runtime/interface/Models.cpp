// Building a model, and deriving one from another. All but Model::WithCarry() is part of the internal interface.
#include "internal/Interface.hpp"

#include "backends/reference/RefBackend.hpp"
#include "base/Format.hpp"
#include "compiler/rewrites/Rewrites.hpp"
#include "graph/ir/Specialise.hpp"
#include "graph/program/Carry.hpp"
#include "graph/program/Stage.hpp"
#include "readers/tflite/Reader.hpp"
#include "runtime/ModelState.hpp"
#include "runtime/state/State.hpp"

#include <algorithm>
#include <utility>

namespace ulna::internal
{
namespace
{

/// `tensors` describes `all`, or is empty. The result describes `kept`.
std::vector<TensorMetadata> PickByName(const std::vector<TensorMetadata>& tensors, const std::vector<TensorSpec>& all,
                                       const std::vector<TensorSpec>& kept)
{
    std::vector<TensorMetadata> picked;
    for (const TensorSpec& spec : kept)
    {
        const auto k = static_cast<std::size_t>(std::ranges::find(all, spec.name, &TensorSpec::name) - all.begin());
        picked.push_back(k < tensors.size() ? tensors[k] : TensorMetadata());
    }
    return picked;
}

/// A program that no reader made.
class GivenProgram final : public FrontEnd
{
public:
    GivenProgram(Program program, std::optional<Model> original) : m_Original(std::move(original))
    {
        m_Program = std::move(program);
    }

    /// The original's, for those of its inputs and outputs that are left.
    Metadata ReadMetadata(const Entry& entry) const override
    {
        if (!m_Original)
            return {};
        const Entry& whole = FindEntry(*m_Original, entry.signature);
        Metadata metadata = ModelState::Of(*m_Original).frontEnd->ReadMetadata(whole);
        metadata.inputs = PickByName(metadata.inputs, whole.inputs, entry.inputs);
        metadata.outputs = PickByName(metadata.outputs, whole.outputs, entry.outputs);
        return metadata;
    }

    std::optional<std::string> ReadPackedFile(std::string_view name) const override
    {
        return m_Original ? ModelState::Of(*m_Original).frontEnd->ReadPackedFile(name) : std::nullopt;
    }

private:
    std::optional<Model> m_Original; ///< A program that was copied from a model still points into that model's file.
};

Model ToModel(std::string name, Program program, std::optional<Model> original = {})
{
    return ModelState::Wrap({std::move(name), std::make_unique<GivenProgram>(std::move(program), std::move(original))});
}

void Declare(TensorSpec& spec, const TensorInfo& info)
{
    // The file's own info has the scale of an int32 tensor, which lowering does not track, so keep it where we can.
    if (spec.info.IsTypeSpaceMatch(info))
        spec.info.SetShape(info.GetShape());
    else
        spec.info = info;
    spec.dimensionNames.clear();
    spec.hasRank = true;
}

void DeclareInputShape(Entry& entry, const std::string& name, const TensorShape& shape)
{
    const auto input = std::ranges::find(entry.inputs, name, &TensorSpec::name);
    if (input == entry.inputs.end())
        Throw<InvalidArgumentException>("a shape is given for '{}', which is not one of its inputs", name);
    if (input->hasRank && shape.GetNumDimensions() != input->info.GetNumDimensions())
        Throw<InvalidArgumentException>("input '{}' is {}, and cannot have the shape {}", name, input->info, shape);
    TensorInfo info = input->info;
    info.SetShape(shape);
    Declare(*input, info);
}

/// The main graph's first stage, for the shapes that its inputs declare.
struct FirstStage
{
    Stage stage;
    std::vector<std::int64_t> parameters;
};

FirstStage LowerFirstStage(const Program& program)
{
    const Entry& entry = program.entries.front();
    std::vector<TensorShape> shapes;
    for (const TensorSpec& input : entry.inputs)
        shapes.push_back(input.info.GetShape());
    const State state(program.variables);
    StageStart start = {entry, Cursor::AtStart(program, entry, shapes, state.GetInfos()), {}};
    for (const Dim& size : start.cursor.ListSizes())
        start.parameters.push_back(size.Pin());
    std::vector<std::int64_t> parameters = start.parameters;
    return {LowerStage(program, std::move(start), reference::Evaluate), std::move(parameters)};
}

/// Lowers the main graph to find its outputs, because the shapes that a file declares are often stale or missing.
void DeclareOutputs(Program& program)
{
    Entry& entry = program.entries.front();
    const Stage stage = LowerFirstStage(program).stage;
    for (std::size_t k = 0; !stage.handover.graphBreak && k < entry.outputs.size(); ++k)
        Declare(entry.outputs[k], stage.graph.values[stage.graph.outputs[k]].info);
}

/// The inputs that still have open sizes, each with the shape that it is taken to have.
std::vector<std::string> DescribeOpenInputs(const Entry& entry)
{
    std::vector<std::string> open;
    for (const TensorSpec& input : entry.inputs)
    {
        if (!input.hasRank || !input.dimensionNames.empty())
            open.push_back(Format("'{}' as {}", input.name, input.info.GetShape()));
    }
    return open;
}

Instruction ToInstruction(const Conversion& conversion, LocalId from, LocalId to)
{
    auto compute = [lower = conversion.lower](GraphBuilder& builder, const OptionalValues& inputs) {
        return action::Compute::Results{{lower(builder, inputs[0].value_or(0))}};
    };
    return {action::Compute{std::move(compute)},
            {from},
            {to},
            std::make_shared<Origin>(Origin{conversion.spec.name, "Cast"})};
}

} // namespace

std::unique_ptr<GraphBuilder> CreateGraphBuilder() { return std::make_unique<GraphRecorder>(reference::Evaluate); }

Model BuildModel(std::string name, std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs, LowerModel lower)
{
    return ToModel(std::move(name), MakeSimpleProgram(std::move(inputs), std::move(outputs), std::move(lower)));
}

Model BuildTfLiteModel(std::string name, std::vector<std::byte> flatBuffer, const void* weights,
                       std::uint64_t weightsSize)
{
    const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(flatBuffer));
    const platform::Bytes outside = {{std::shared_ptr<void>(), static_cast<const std::byte*>(weights)}, weightsSize};
    return ModelState::Wrap({std::move(name), tflite::Read({{owner, owner->data()}, owner->size()}, &outside)});
}

Primitives ListPrimitives(const Model& model, bool rewritten)
{
    RequireSupported(model);
    const Program& program = ModelState::Of(model).frontEnd->GetProgram();
    if (!program.variables.empty())
        Throw<UnimplementedException>("it keeps '{}' from one run to the next", program.variables.front().name);
    auto [stage, parameters] = LowerFirstStage(program);
    if (stage.handover.graphBreak)
        throw UnimplementedException(stage.handover.graphBreak->reason);
    if (rewritten)
        Rewrite(stage.graph, {.folder = reference::Evaluate});
    stage.graph.Compact();
    stage.graph.env->SetFrozen(true);
    SizeValues sizes(*stage.graph.env);
    if (!sizes.Bind(parameters))
        throw RuntimeException("a model's sizes fail the guards that were made for them");
    const Graph graph = Specialise(stage.graph, sizes, SizeLayers::Fold, reference::Evaluate);

    Primitives primitives;
    for (const Node& node : graph.nodes)
        primitives.layers.push_back(graph.MakeLayer(node));
    // The graph's inputs are only those of the model that it reads. The others get ids that no layer has.
    for (const TensorSpec& input : model.GetInputs())
        primitives.inputs.push_back({static_cast<ValueId>(graph.values.size() + primitives.inputs.size()), input.info});
    for (std::size_t k = 0; k < stage.callersInputs.size(); ++k)
    {
        if (const std::optional<std::size_t>& input = stage.callersInputs[k])
            primitives.inputs[*input].value = graph.inputs[k];
    }
    for (const ValueId output : graph.outputs)
        primitives.outputs.push_back({output, graph.values[output].info});
    return primitives;
}

Model FixShapes(const Model& model, const std::map<std::string, TensorShape>& inputShapes)
{
    RequireSupported(model);
    Program program = ModelState::Of(model).frontEnd->GetProgram();
    const auto declare = [&] {
        for (const auto& [name, shape] : inputShapes)
            DeclareInputShape(program.entries.front(), name, shape);
        const std::vector<std::string> open = DescribeOpenInputs(program.entries.front());
        if (open.empty())
            DeclareOutputs(program);
        else
            WithContext([&] { return Format("taking {}, since no input shapes say otherwise", Join(open)); },
                        [&] { DeclareOutputs(program); });
    };
    WithContext([&] { return model.GetName(); }, declare);
    return ToModel(model.GetName(), std::move(program), model);
}

Model AddConversions(const Model& model, const Conversions& conversions)
{
    if (conversions.inputs.empty() && conversions.outputs.empty() && conversions.extraOutputs.empty())
        return model;
    Program program = ModelState::Of(model).frontEnd->GetProgram();
    Entry& entry = program.entries.front();
    // The conversions go into a copy, because other routines may call the main one with the model's own types.
    Routine routine = program.routines[entry.routine];
    const std::vector<LocalId> originalOutputs = routine.outputs;
    const auto addLocal = [&](const TensorSpec& spec) {
        routine.locals.push_back({spec.name, spec.info});
        return static_cast<LocalId>(routine.locals.size() - 1);
    };
    const auto convertOutput = [&](const Conversion& output) {
        const LocalId converted = addLocal(output.spec);
        routine.instructions.push_back(ToInstruction(output, originalOutputs.at(output.index), converted));
        return converted;
    };

    for (const Conversion& input : conversions.inputs)
    {
        entry.inputs.at(input.index) = input.spec;
        const LocalId original = std::exchange(routine.inputs[input.index], addLocal(input.spec));
        routine.instructions.insert(routine.instructions.begin(),
                                    ToInstruction(input, routine.inputs[input.index], original));
    }
    for (const Conversion& output : conversions.outputs)
    {
        entry.outputs.at(output.index) = output.spec;
        routine.outputs[output.index] = convertOutput(output);
    }
    for (const Conversion& output : conversions.extraOutputs)
    {
        entry.outputs.push_back(output.spec);
        routine.outputs.push_back(convertOutput(output));
    }
    entry.routine = program.routines.size();
    program.routines.push_back(std::move(routine));
    return ToModel(model.GetName(), std::move(program), model);
}

} // namespace ulna::internal

ulna::Model ulna::Model::WithCarry(const std::map<std::string, std::string>& outputsToInputs) const
{
    if (outputsToInputs.empty())
        return *this;
    RequireSupported(*this);
    Program program =
        WithContext([&] { return GetName(); }, [&] { return Carry(m_State->frontEnd->GetProgram(), outputsToInputs); });
    return ModelState::Wrap({.name = GetName(),
                             .frontEnd = std::make_unique<internal::GivenProgram>(std::move(program), *this),
                             .account = m_State->account,
                             .weights = m_State->weights,
                             .cache = m_State->cache});
}
