// The type checks that the rules of convolutions, matrix products, poolings and softmax share.
#pragma once

#include "graph/layers/Rules.hpp"

namespace ulna::rules
{

/// Float32, or 8 or 16 bits with one scale.
void RequireFloatOrQuantized(const SymInfo& data);

/// Requires one of the combinations of types that ConvolutionDescriptor lists. The weights' output channels are along
/// `axis`.
void RequireGemmTypes(Inputs inputs, unsigned axis);

SymInfo GemmResult(const SymInfo& data, const SymShape& shape);

} // namespace ulna::rules
