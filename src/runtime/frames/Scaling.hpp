// From a pixel's level to the number that an input stores.
#pragma once

#include "backends/cpu/kernels/FrameKernels.hpp"

#include <ulna/Frame.hpp>

namespace ulna::frames
{

/// Throws InvalidArgumentException if the input's type cannot hold pixels, or the normalization does not suit its
/// channels. An input with several scales has one for each channel.
cpu::PixelScaling MakeScaling(const TensorInfo& input, unsigned channels, const Normalization& normalization);

/// As FrameConverter::CountClippedLevels().
unsigned CountClippedLevels(const cpu::PixelScaling& scaling, unsigned channels);

} // namespace ulna::frames
