// Arm NN keeps this header in its source tree, but backends and tools include it by name.
#pragma once

#include <armnn/Types.hpp>

#include <array>

namespace armnn
{
using Coordinates = std::array<unsigned, MaxNumOfTensorDimensions>;
using Dimensions = Coordinates;
} // namespace armnn
