#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> IndexingOperators() { return {}; }

} // namespace ulna::onnx
