// Bounds the temporaries of an operator that gathers several times as many elements as it gives.
#pragma once

#include "graph/compose/Compose.hpp"

#include <functional>

namespace ulna::compose
{

/// Gives an operator's results for `count` indices of an axis, from `begin`.
using AddStrip = std::function<std::vector<ValueId>(unsigned begin, unsigned count)>;

/// Each strip adds its own layers, so a huge operator gets wider strips and not more of them.
constexpr unsigned MostStrips = 64;

/// Computes results a strip of their axis at a time, and joins the strips. These run in turn, and so share the memory
/// of their temporaries, of which each of the axis's `size` indices needs about `bytesPerIndex`.
std::vector<ValueId> InStrips(GraphBuilder& builder, unsigned axis, unsigned size, double bytesPerIndex,
                              const AddStrip& addStrip, unsigned mostStrips = MostStrips);

} // namespace ulna::compose
