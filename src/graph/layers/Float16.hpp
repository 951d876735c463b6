// Which primitives take float16.
#pragma once

#include <ulna/backends/Operation.hpp>

namespace ulna
{

/// Whether the float16 form of the primitive is defined as its float32 form, on widened inputs and with the result
/// rounded. Such a primitive's own rule and reference kernel never see float16.
bool IsDefinedThroughFloat32(const Operation& operation);

/// Whether it does arithmetic on float16. That includes the primitives above.
bool ComputesFloat16(const Operation& operation);

/// Whether it only moves the elements of a float16 tensor.
bool MovesFloat16(const Operation& operation);

} // namespace ulna
