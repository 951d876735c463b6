// A backend that rounds as TensorFlow Lite's own int8 kernels do, for tiny models.
//
// Ulna requantizes an int8 sum by a float32 multiply, and so does XNNPACK. The kernels that TensorFlow Lite runs
// without XNNPACK use a fixed-point multiplier, and round twice. Now and then the two differ by one unit, and later
// layers amplify that: a wake word's probability moves by up to 0.04. This backend lets a program keep its results
// exactly. Its plain loops are slower than CpuAcc's kernels, so it is used only where that comes to microseconds.
#pragma once

#include <ulna/Engine.hpp>

namespace ulna::c_api
{

/// Puts the backend first in the options, if the model is tiny and the backend takes all its convolutions and matrix
/// products. The model must be a TFLite one.
void UseFixedPointIfCheap(const Model& model, EngineOptions& options);

} // namespace ulna::c_api
