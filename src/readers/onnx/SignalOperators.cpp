#include "readers/onnx/Operators.hpp"

namespace ulna::onnx
{

Span<OperatorEntry> SignalOperators() { return {}; }

} // namespace ulna::onnx
