#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> QuantizedOperators() { return {}; }

} // namespace ulna::onnx
