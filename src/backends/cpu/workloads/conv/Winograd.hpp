// 3 x 3 convolution by Winograd's F(m x m, 3 x 3), which multiplies 2.25 or 4 times less than the direct way.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// Whether it is a plain 3 x 3 convolution of stride 1, in any type.
bool SuitsWinograd(const Layer& layer);

/// For float32, the m that is modelled to be quickest, or 0 for the direct way, which a strict layer always takes. It
/// does not depend on the threads or the batch, so neither do the results.
Size ChooseWinogradTile(const Layer& layer, const Kernels& kernels);

/// The same for the head of an op of any type.
Size WinogradTileOf(const Query& query);

} // namespace ulna::cpu
