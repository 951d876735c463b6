#include "readers/tflite/Lower.hpp"

#include "base/Format.hpp"
#include "readers/tflite/file/Quantization.hpp"
#include "readers/tflite/ops/Operators.hpp"

#include <algorithm>

namespace ulna::tflite
{
namespace
{

/// Lowers the operator's float32 form, and rounds the results and states that are float16 in the file. The compiler
/// cancels the conversions between two such operators.
Results LowerInFloat32(const OperatorEntry& entry, Call& call)
{
    GraphBuilder& builder = call.builder;
    for (std::optional<ValueId>& input : call.inputs)
    {
        if (input && builder.Type(*input) == DataType::Float16)
            input = compose::Convert(builder, *input, DataType::Float32);
    }
    for (SymInfo& output : call.declared)
    {
        if (output.GetDataType() == DataType::Float16)
            output.SetDataType(DataType::Float32);
    }
    const auto narrow = [&](ValueId& value, std::int32_t tensor) {
        if (builder.Type(value) == DataType::Float32 &&
            call.graph.TensorAt(tensor).info.GetDataType() == DataType::Float16)
            value = compose::Convert(builder, value, DataType::Float16);
    };
    Results results = entry.lower(call);
    for (std::size_t k = 0; k < std::min(results.size(), call.op.outputs.size()); ++k)
        narrow(results[k], call.op.outputs[k]);
    for (auto& [input, value] : call.updates)
        narrow(value, call.op.inputs[input]);
    return results;
}

} // namespace

action::Compute::Results Lower(const FileSubgraph& graph, const FileOperator& op, GraphBuilder& builder,
                               OptionalValues inputs)
{
    if (op.outputs.empty())
        throw LayerValidationException("it has no output");
    const OperatorEntry& entry = *FindOperator(op);
    const Table options = GetOptions(op, entry);
    Call call = {builder, options, std::move(inputs), {}, graph, op};
    for (std::size_t k = 0; k < call.inputs.size(); ++k)
    {
        if (call.Has(k) && call.FileInput(k).blocks)
            call.inputs[k] = DequantizeBlocks(builder, call.Input(k), call.FileInput(k), graph);
    }
    for (const std::int32_t output : op.outputs)
        call.declared.emplace_back(graph.TensorAt(output).info);
    for (const std::int32_t intermediate : op.intermediates)
        call.intermediates.push_back(graph.TensorAt(intermediate).info);
    Results results = Includes(entry.takes, Takes::Float16) ? entry.lower(call) : LowerInFloat32(entry, call);
    for (std::size_t k = 0; k < std::min(results.size(), op.outputs.size()); ++k)
    {
        const TensorInfo& declared = graph.TensorAt(op.outputs[k]).info;
        if (builder.Type(results[k]) != declared.GetDataType())
            Throw<LayerValidationException>("it gives {}, but the file declares {}", builder.Type(results[k]),
                                            declared.GetDataType());
        results[k] = Relabel(builder, results[k], declared);
    }
    return {std::move(results), std::move(call.updates)};
}

} // namespace ulna::tflite
