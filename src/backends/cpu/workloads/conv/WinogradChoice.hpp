// Which convolutions take Winograd's method. F(m x m, 3 x 3) multiplies 2.25 or 4 times less than the direct way, and
// F(4, r) along one axis up to 2 times less.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// Whether it is a plain 3 x 3 convolution of stride 1, in any type.
bool SuitsWinograd(const Layer& layer);
/// The guard of such a layer in float32 assumes that every window has a pixel of the image.
bool HasNarrowPadding(const Window& window);

/// Whether it is a plain convolution along one axis: a 1-D one, or a 2-D one with filters of one row.
bool SuitsLineWinograd(const Layer& layer);
/// Of the latter, whether each row of the output comes from the same row of the input.
bool HasRowsApart(const Layer& layer);

/// For float32, the m that is modelled to be quickest, or 0 for the direct way, which a strict layer always takes. It
/// does not depend on the threads or the batch, so neither do the results.
Size ChooseWinogradTile(const Layer& layer, const Kernels& kernels);

/// The same for 8-bit tensors, among the tiles that are exact for the layer.
Size ChooseIntegerWinogradTile(const Query& query);

/// The same for the head of an op of any type.
Size WinogradTileOf(const Query& query);

} // namespace ulna::cpu
