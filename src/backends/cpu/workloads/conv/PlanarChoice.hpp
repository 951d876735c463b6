// Which convolutions and pools run on planes: see Planar.cpp.
#pragma once

#include "backends/cpu/fusion/Fusion.hpp"

namespace ulna::cpu
{

/// Whether the layer is a transpose from channels-first to channels-last, or back.
bool MovesChannels(const Layer& layer, bool toLast);

/// Whether a cost model finds that quicker than vectors across the channels. The flags say that such a transpose comes
/// before the layer, or after it, which it would then absorb.
bool SuitsPlanes(const Layer& layer, const Kernels& kernels, bool hasPlanarInput = false, bool hasPlanarOutput = false);

} // namespace ulna::cpu
