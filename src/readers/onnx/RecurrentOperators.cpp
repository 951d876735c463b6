#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> RecurrentOperators() { return {}; }

} // namespace ulna::onnx
