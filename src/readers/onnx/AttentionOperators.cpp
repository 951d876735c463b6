#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> AttentionOperators() { return {}; }

} // namespace ulna::onnx
