// The checks of types that the rules of products, poolings and softmax share.
#pragma once

#include "graph/layers/Rules.hpp"

namespace ulna::rules
{

/// Float32, or 8 or 16 bits with one scale.
void RequireFloatOrQuantized(const TensorInfo& data);

/// The inputs must be in one of the products' forms. The weights' output channels are along `axis`.
void RequireProductTypes(Inputs inputs, unsigned axis);

TensorInfo ProductResult(const TensorInfo& data, const TensorShape& shape);

} // namespace ulna::rules
