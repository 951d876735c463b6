#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> ConvolutionOperators() { return {}; }

} // namespace ulna::onnx
