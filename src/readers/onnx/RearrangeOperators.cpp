#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> RearrangeOperators() { return {}; }

} // namespace ulna::onnx
