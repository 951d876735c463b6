#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> ShapeOperators() { return {}; }

} // namespace ulna::onnx
