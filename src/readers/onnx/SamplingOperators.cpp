#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> SamplingOperators() { return {}; }

} // namespace ulna::onnx
