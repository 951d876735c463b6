#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> MatrixOperators() { return {}; }

} // namespace ulna::onnx
