// Finds the integers, scales and zero points inside a lazy constant that dequantizes them. It reads no weights.
#pragma once

#include "compiler/rewrites/Blocks.hpp"

namespace ulna::rewrites
{

struct StoredIntegers
{
    ConstantPtr bytes; ///< Plain int8 or uint8, in the shape of the weights.
    unsigned bits;     ///< How many of each byte's bits the model stores.
};

/// Floats that equal (integers - zeroPoints) * scales. A missing part has not been applied.
struct Dequantization
{
    StoredIntegers integers;
    std::optional<Blocks> zeroPoints = {};
    std::optional<Blocks> scales = {};
};

/// Nothing unless the constant is float32, and is made of stored integers with fewer scales than elements. The result
/// has scales.
std::optional<Dequantization> FindDequantization(const Constant& weights);

/// If the constant is weights in blocks that are rounded to float16 and widened again, returns them as they were before
/// that. Otherwise it returns the constant. A float16 model has no other way to spell a dequantization, and like any of
/// its runs of layers, this one and its product may be computed in float32.
ConstantPtr SkipRoundingOfBlocks(const ConstantPtr& weights);

} // namespace ulna::rewrites
