#include "readers/tflite/Operators.hpp"

namespace ulna::tflite
{
namespace
{

Results Dequantize(const Call& call) { return {call.Add(ConvertDescriptor{DataType::Float32}, {call.Input(0)})}; }

} // namespace

Span<OperatorEntry> ConvertOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {"DEQUANTIZE", Dequantize, 0, Takes::Float16 | Takes::Quantized | Takes::Int4Weights},
    };
    return entries;
}

} // namespace ulna::tflite
