#include "readers/tflite/Reader.hpp"

#include "readers/tflite/Operators.hpp"
#include "tensor/Format.hpp"

namespace ulna::tflite
{
namespace
{

const FileTensor& TensorAt(const FileSubgraph& graph, std::int32_t index)
{
    return graph.tensors[static_cast<std::size_t>(index)];
}

/// The operator's name, with the kind of tensor if that is what stands in the way. Empty if it can be lowered.
std::string FindObstacle(const FileSubgraph& graph, const FileOperator& op)
{
    const OperatorEntry* entry = FindOperator(op);
    if (!entry)
        return op.isCustom ? Format("{} (custom)", op.type) : op.type;
    for (const std::vector<std::int32_t>* side : {&op.inputs, &op.outputs})
    {
        for (std::size_t k = 0; k < side->size(); ++k)
        {
            if ((*side)[k] == NoTensor)
                continue;
            const FileTensor& tensor = TensorAt(graph, (*side)[k]);
            if (!tensor.obstacle.empty())
                return Format("{} on {} tensors", op.type, tensor.obstacle);
        }
    }
    const Takes form = FindForm(graph, op, entry->main);
    return Includes(entry->takes, form) ? "" : Format("{} on {} tensors", op.type, GetFormName(form));
}

/// The values of one subgraph's tensors, as it is lowered.
class Scope
{
public:
    Scope(GraphBuilder& builder, const FileSubgraph& graph)
        : m_Builder(builder), m_Graph(graph), m_Values(graph.tensors.size())
    {}

    void Set(std::int32_t index, ValueId value)
    {
        m_Values[static_cast<std::size_t>(index)] = value;
        m_Builder.Name(value, TensorAt(m_Graph, index).name);
    }

    ValueId Get(std::int32_t index)
    {
        std::optional<ValueId>& value = m_Values[static_cast<std::size_t>(index)];
        const FileTensor& tensor = TensorAt(m_Graph, index);
        if (value)
            return *value;
        if (tensor.constant)
            return value.emplace(m_Builder.AddConstant(tensor.constant, tensor.name));
        if (tensor.isVariable)
        {
            const std::vector<char> zeros(tensor.info.GetNumBytes(),
                                          static_cast<char>(tensor.info.GetQuantizationOffset()));
            return value.emplace(m_Builder.AddConstant(tensor.info, zeros.data()));
        }
        // An empty constant has no buffer.
        if (tensor.info.GetNumElements() > 0)
            Throw<ParseException>("'{}' is read before anything has made it", tensor.name);
        return value.emplace(m_Builder.AddConstant(tensor.info, nullptr));
    }

    void Lower(const FileOperator& op)
    {
        const OperatorEntry& entry = *FindOperator(op);
        const Table none;
        Call call = {
            m_Builder, entry.optionsType != 0 && op.optionsType == entry.optionsType ? op.options : none, {}, {}};
        call.customOptions = op.customOptions;
        for (const std::int32_t input : op.inputs)
            call.inputs.push_back(input == NoTensor ? std::nullopt : std::optional(Get(input)));
        for (const std::int32_t output : op.outputs)
            call.declared.push_back(TensorAt(m_Graph, output).info);
        for (const std::int32_t intermediate : op.intermediates)
            call.intermediates.push_back(TensorAt(m_Graph, intermediate).info);
        if (op.outputs.empty())
            throw LayerValidationException("it has no output");
        m_Builder.SetOrigin(op.origin);
        const Results results = entry.lower(call);
        for (const auto& [index, value] : call.updates)
            Set(op.inputs[index], value);
        if (results.size() != op.outputs.size())
            Throw<LayerValidationException>("it gives {} outputs, but the file lists {}", results.size(),
                                            op.outputs.size());
        for (std::size_t k = 0; k < results.size(); ++k)
        {
            if (m_Builder.Type(results[k]) != call.declared[k].GetDataType())
                Throw<LayerValidationException>("it gives {}, but the file declares {}", m_Builder.Type(results[k]),
                                                call.declared[k].GetDataType());
            Set(op.outputs[k], Relabel(m_Builder, results[k], call.declared[k]));
        }
    }

private:
    GraphBuilder& m_Builder;
    const FileSubgraph& m_Graph;
    std::vector<std::optional<ValueId>> m_Values;
};

class TfLiteFrontEnd final : public FrontEnd
{
public:
    explicit TfLiteFrontEnd(const platform::Bytes& bytes) : m_File(ParseFile(bytes))
    {
        const FileSubgraph& main = m_File.subgraphs.front();
        m_Inputs = Describe(main.inputs);
        m_Outputs = Describe(main.outputs);
        for (const FileOperator& op : main.operators)
        {
            if (const std::string obstacle = FindObstacle(main, op); !obstacle.empty())
                NoteUnsupported(obstacle, op.origin->name);
        }
    }

    std::vector<ValueId> Lower(GraphBuilder& builder, Span<ValueId> inputs) const override
    {
        const FileSubgraph& main = m_File.subgraphs.front();
        Scope scope(builder, main);
        for (std::size_t k = 0; k < inputs.size(); ++k)
            scope.Set(main.inputs[k], inputs[k]);
        for (const FileOperator& op : main.operators)
            WithContext([&] { return Format("layer '{}' ({})", op.origin->name, op.type); }, [&] { scope.Lower(op); });
        std::vector<ValueId> outputs;
        outputs.reserve(main.outputs.size());
        for (const std::int32_t output : main.outputs)
            outputs.push_back(scope.Get(output));
        return outputs;
    }

private:
    std::vector<TensorSpec> Describe(const std::vector<std::int32_t>& indices)
    {
        std::vector<TensorSpec> specs;
        for (const std::int32_t index : indices)
        {
            const FileTensor& tensor = TensorAt(m_File.subgraphs.front(), index);
            if (!tensor.obstacle.empty())
                NoteUnsupported(Format("{} inputs and outputs", tensor.obstacle), tensor.name);
            specs.push_back({tensor.name, tensor.info});
        }
        return specs;
    }

    ModelFile m_File;
};

} // namespace

bool Recognise(const platform::Bytes& file)
{
    return file.size >= 8 && std::memcmp(file.data.get() + 4, "TFL3", 4) == 0;
}

std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file) { return std::make_unique<TfLiteFrontEnd>(file); }

} // namespace ulna::tflite
