#include "readers/tflite/ops/Forms.hpp"

#include "readers/tflite/file/ModelFile.hpp"

#include <algorithm>
#include <array>

namespace ulna::tflite
{
namespace
{

struct FormEntry
{
    Takes form;
    const char* name;
    std::optional<DataType> type = {};
};

constexpr auto Forms = std::to_array<FormEntry>({
    {Takes::Float32, "float32", DataType::Float32},
    {Takes::Float16, "float16", DataType::Float16},
    {Takes::BFloat16, "bfloat16", DataType::BFloat16},
    {Takes::Float64, "float64", DataType::Float64},
    {Takes::Complex64, "complex64", DataType::Complex64},
    {Takes::Bool, "bool", DataType::Boolean},
    {Takes::Int8, "int8", DataType::Signed8},
    {Takes::Int16, "int16", DataType::Signed16},
    {Takes::Int32, "int32", DataType::Signed32},
    {Takes::Int64, "int64", DataType::Signed64},
    {Takes::UInt8, "uint8", DataType::Unsigned8},
    {Takes::UInt16, "uint16", DataType::Unsigned16},
    {Takes::UInt32, "uint32", DataType::Unsigned32},
    {Takes::UInt64, "uint64", DataType::Unsigned64},
    {Takes::QUInt8, "quantized uint8", DataType::QAsymmU8},
    {Takes::QInt8, "quantized int8", DataType::QAsymmS8},
    {Takes::QInt16, "quantized int16", DataType::QSymmS16},
    {Takes::DynamicRange, "dynamic-range"},
    {Takes::Int4Weights, "int4", DataType::QSymmS4},
});

} // namespace

DataType GetQuantizedType(const FileTensor& tensor)
{
    const DataType type = tensor.info.GetDataType();
    if (!tensor.quantization.HasChannelZeroPoints())
        return type;
    switch (type)
    {
        case DataType::Unsigned8: return DataType::QAsymmU8;
        case DataType::Signed8: return DataType::QAsymmS8;
        case DataType::Signed16: return DataType::QSymmS16;
        default: return type;
    }
}

Takes FindForm(const FileSubgraph& graph, const FileOperator& op, MainInput main)
{
    const auto typeOf = [&](std::int32_t index) {
        return index == NoTensor ? DataType::Float32 : GetQuantizedType(graph.TensorAt(index));
    };
    const auto slot = static_cast<std::size_t>(main);
    const std::int32_t firstOutput = op.outputs.empty() ? NoTensor : op.outputs[0];
    const DataType type = typeOf(slot < op.inputs.size() ? op.inputs[slot] : firstOutput);
    if (std::ranges::count(op.inputs, DataType::QSymmS4, typeOf) > 0)
        return Takes::Int4Weights;
    if (type == DataType::Float32 && std::ranges::any_of(op.inputs, IsQuantizedType, typeOf))
        return Takes::DynamicRange;
    return std::ranges::find(Forms, std::optional(type), &FormEntry::type)->form;
}

const char* GetFormName(Takes form) { return std::ranges::find(Forms, form, &FormEntry::form)->name; }

} // namespace ulna::tflite
