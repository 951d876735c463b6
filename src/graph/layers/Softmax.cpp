#include "graph/layers/Gemm.hpp"

namespace ulna::rules
{

Outputs Infer(const SoftmaxDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireFloatOrQuantized(inputs[0]);
    Require(inputs[0].GetNumDimensions() > 0, "a scalar has no axis to normalise");
    return {inputs[0]};
}

Outputs Infer(const LogSoftmaxDescriptor& /*layer*/, Inputs inputs) { return Infer(SoftmaxDescriptor{}, inputs); }

} // namespace ulna::rules
