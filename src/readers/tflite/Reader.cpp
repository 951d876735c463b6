#include "readers/tflite/Reader.hpp"

#include "readers/tflite/ControlOperators.hpp"
#include "readers/tflite/Obstacles.hpp"
#include "readers/tflite/Operators.hpp"
#include "tensor/Format.hpp"

#include <algorithm>

namespace ulna::tflite
{
namespace
{

static_assert(NoTensor == NoLocal, "a routine's locals have the indices of its subgraph's tensors");

Table GetOptions(const FileOperator& op, const OperatorEntry& entry)
{
    return entry.optionsType != 0 && op.optionsType == entry.optionsType ? op.options : Table();
}

action::Compute::Results Lower(const FileSubgraph& graph, const FileOperator& op, GraphBuilder& builder,
                               std::vector<std::optional<ValueId>> inputs)
{
    if (op.outputs.empty())
        throw LayerValidationException("it has no output");
    const OperatorEntry& entry = *FindOperator(op);
    const Table options = GetOptions(op, entry);
    Call call = {builder, options, std::move(inputs), {}, op.customOptions};
    for (const std::int32_t output : op.outputs)
        call.declared.push_back(graph.TensorAt(output).info);
    for (const std::int32_t intermediate : op.intermediates)
        call.intermediates.push_back(graph.TensorAt(intermediate).info);
    Results results = entry.lower(call);
    for (std::size_t k = 0; k < std::min(results.size(), call.declared.size()); ++k)
    {
        if (builder.Type(results[k]) != call.declared[k].GetDataType())
            Throw<LayerValidationException>("it gives {}, but the file declares {}", builder.Type(results[k]),
                                            call.declared[k].GetDataType());
        results[k] = Relabel(builder, results[k], call.declared[k]);
    }
    return {std::move(results), std::move(call.updates)};
}

class TfLiteFrontEnd final : public FrontEnd
{
public:
    explicit TfLiteFrontEnd(const platform::Bytes& bytes) : m_File(ParseFile(bytes))
    {
        // The main graph goes by the names of its signature, if it has one.
        const auto own = std::ranges::find(m_File.signatures, 0U, &FileSignature::subgraph);
        AddEntry(own == m_File.signatures.end() ? FileSignature() : FileSignature{"", 0, own->inputs, own->outputs});
        for (const FileSignature& signature : m_File.signatures)
        {
            if (!signature.key.empty())
                AddEntry(signature);
        }

        // A subgraph that nothing calls stays an empty routine, and may hold anything.
        m_Program.routines.resize(m_File.subgraphs.size());
        std::vector<bool> reached(m_File.subgraphs.size());
        ControlTranslator control(m_File, m_Program.variables);
        const auto reach = [&](std::size_t subgraph) {
            if (!reached[subgraph])
                m_Program.routines[subgraph] = Translate(m_File.subgraphs[subgraph], control);
            reached[subgraph] = true;
        };
        for (const Entry& entry : m_Program.entries)
            reach(entry.routine);
        for (std::size_t next = 0; next < control.GetCalled().size();)
            reach(control.GetCalled()[next++]);
    }

private:
    void AddEntry(const FileSignature& signature)
    {
        const FileSubgraph& graph = m_File.subgraphs[signature.subgraph];
        const bool isNew = std::ranges::count(m_Program.entries, signature.subgraph, &Entry::routine) == 0;
        const auto describe = [&](const std::vector<std::int32_t>& indices, const FileSignature::Names& names) {
            std::vector<TensorSpec> specs;
            for (const std::int32_t index : indices)
            {
                const FileTensor& tensor = graph.TensorAt(index);
                if (const std::string obstacle = FindObstacle(tensor); isNew && !obstacle.empty())
                    NoteUnsupported(obstacle, tensor.name);
                const auto name = names.find(index);
                specs.push_back({tensor.name, tensor.info, name == names.end() ? "" : name->second});
            }
            return specs;
        };
        m_Program.entries.push_back({signature.key, signature.subgraph, describe(graph.inputs, signature.inputs),
                                     describe(graph.outputs, signature.outputs)});
    }

    Routine Translate(const FileSubgraph& graph, ControlTranslator& control)
    {
        Routine routine = {{}, {}, graph.inputs, graph.outputs};
        for (const FileTensor& tensor : graph.tensors)
        {
            Local& local = routine.locals.emplace_back(Local{tensor.name, tensor.info, tensor.constant});
            if (tensor.isVariable)
            {
                local.variable = m_Program.variables.size();
                // TFLite starts an int8 variable at its zero point, and any other at stored zeros.
                const bool isInt8 = tensor.info.GetDataType() == DataType::QAsymmS8;
                m_Program.variables.push_back(
                    {tensor.name, tensor.info, isInt8 ? tensor.info.GetQuantizationOffset() : 0});
            }
        }
        for (const FileOperator& op : graph.operators)
        {
            if (const std::string obstacle = FindObstacle(graph, op); !obstacle.empty())
                NoteUnsupported(obstacle, op.origin->name);
            // A branch or loop that is an obstacle is followed too, so that the list is complete.
            const OperatorEntry* entry = FindOperator(op);
            Instruction::Action action = action::Compute{[&graph, &op](GraphBuilder& builder, auto inputs) {
                return Lower(graph, op, builder, std::move(inputs));
            }};
            if (entry && !entry->lower)
                action = control.Translate(op, GetOptions(op, *entry));
            routine.instructions.push_back({std::move(action), op.inputs, op.outputs, op.origin});
        }
        return routine;
    }

    const ModelFile m_File;
};

} // namespace

bool Recognise(const platform::Bytes& file)
{
    return file.size >= 8 && std::memcmp(file.data.get() + 4, "TFL3", 4) == 0;
}

std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file) { return std::make_unique<TfLiteFrontEnd>(file); }

} // namespace ulna::tflite
