#include "readers/tflite/Reader.hpp"

#include "readers/metadata/PackedFiles.hpp"
#include "readers/tflite/Lower.hpp"
#include "readers/tflite/Unsupported.hpp"
#include "readers/tflite/file/Metadata.hpp"
#include "readers/tflite/ops/Control.hpp"
#include "readers/tflite/ops/Operators.hpp"
#include "readers/tflite/ops/RowUpdates.hpp"

#include <algorithm>
#include <map>

namespace ulna::tflite
{
namespace
{

static_assert(NoTensor == NoLocal, "a routine's locals have the indices of its subgraph's tensors");

/// Gives the specs of `tensors` their names from the signature. A tensor that is listed twice gets a different name at
/// each position.
void NameSpecs(std::vector<TensorSpec>& specs, const std::vector<std::int32_t>& tensors,
               const FileSignature::Names& names)
{
    struct Places
    {
        std::vector<std::size_t> all;
        std::size_t named = 0;
    };
    std::map<std::int32_t, Places> places;
    for (std::size_t k = 0; k < tensors.size(); ++k)
        places[tensors[k]].all.push_back(k);
    for (const auto& [tensor, name] : names)
    {
        Places& own = places[tensor];
        if (own.named < own.all.size())
            specs[own.all[own.named++]].signatureName = name;
        else if (!own.all.empty())
            specs[own.all.front()].signatureAliases.push_back(name);
    }
}

/// An int32 tensor does not have a quantized type, but its info can still tell a caller the scale.
TensorInfo GetIoTensorInfo(const FileTensor& tensor)
{
    TensorInfo info = tensor.info;
    if (info.GetDataType() == DataType::Signed32 && tensor.quantization.scales.size() == 1)
    {
        info.SetQuantizationScale(tensor.quantization.scales[0]);
        info.SetQuantizationOffset(tensor.quantization.zeroPoints[0]);
    }
    return info;
}

/// As TensorSpec::resizableAxes.
unsigned FindResizableAxes(const FileTensor& tensor)
{
    unsigned axes = 0;
    for (unsigned axis = 0; axis < tensor.info.GetNumDimensions() && axis < tensor.shapeSignature.size(); ++axis)
        axes |= tensor.shapeSignature[axis] < 0 ? 1U << axis : 0;
    return axes;
}

class TfLiteFrontEnd final : public FrontEnd
{
public:
    TfLiteFrontEnd(const platform::Bytes& bytes, const platform::Bytes* weights) : m_File(ParseFile(bytes, weights))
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

    Metadata ReadMetadata(const Entry& entry) const override { return tflite::ReadMetadata(m_File, entry.routine); }

    std::optional<std::string> ReadPackedFile(std::string_view name) const override
    {
        return PackedFiles(m_File.bytes).Read(name);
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
                if (const std::string reason = FindUnsupportedReason(tensor); isNew && !reason.empty())
                    NoteUnsupported(reason, tensor.name);
                specs.push_back({tensor.name, GetIoTensorInfo(tensor)});
                specs.back().resizableAxes = FindResizableAxes(tensor);
            }
            NameSpecs(specs, indices, names);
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
            if (const std::string reason = FindUnsupportedReason(graph, op); !reason.empty())
                NoteUnsupported(reason, op.origin->name);
            // The subgraphs of an unsupported branch, loop or composite are visited too, so that the list is complete.
            const OperatorEntry* entry = FindOperator(op);
            const auto lower = [&graph, &op](GraphBuilder& builder, auto inputs) {
                return Lower(graph, op, builder, std::move(inputs));
            };
            if (entry && !entry->lower)
                control.Append(routine, op, GetOptions(op, *entry));
            else
                routine.instructions.push_back({action::Compute{lower}, op.inputs, op.outputs, op.origin});
        }
        MergeRowUpdates(graph, routine);
        return routine;
    }

    const ModelFile m_File;
};

} // namespace

bool Recognise(const platform::Bytes& file)
{
    return file.size >= 8 && std::memcmp(file.data.get() + 4, "TFL3", 4) == 0;
}

std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file, const platform::Bytes* weights)
{
    return std::make_unique<TfLiteFrontEnd>(file, weights);
}

} // namespace ulna::tflite
