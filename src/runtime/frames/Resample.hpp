#pragma once

#include "backends/cpu/dispatch/Levels.hpp"

#include <ulna/Frame.hpp>

namespace ulna::frames
{

/// The work of FrameConverter::Convert(), with one level's kernels. `output` is the first element of the batch's item.
FrameMapping Resample(const FrameConverter& converter, const Frame& frame, void* output, const cpu::Level& level);

} // namespace ulna::frames
