#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> ReductionOperators() { return {}; }

} // namespace ulna::onnx
