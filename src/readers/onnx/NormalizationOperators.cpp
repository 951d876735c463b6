#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> NormalizationOperators() { return {}; }

} // namespace ulna::onnx
