#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> ElementwiseOperators() { return {}; }

} // namespace ulna::onnx
