#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> PoolingOperators() { return {}; }

} // namespace ulna::onnx
