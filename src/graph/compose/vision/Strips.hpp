// Computes an operator in strips, to bound its temporary memory. This is for operators that gather several times as
// many elements as they output.
#pragma once

#include "graph/compose/Compose.hpp"

#include <functional>

namespace ulna::compose
{

/// Gives an operator's results for `count` indices of an axis, from `begin`.
using AddStrip = std::function<std::vector<ValueId>(const Dim& begin, const Dim& count)>;

/// Each strip adds its own layers, so a huge operator gets wider strips and not more of them.
constexpr unsigned MostStrips = 64;

/// A size in this run, for the estimates that strips are chosen by. Any strips give the same result.
inline double Estimate(const Dim& size) { return static_cast<double>(size.Hint()); }

/// Computes the results one strip of `axis` at a time, and concatenates the strips. Strips run one after another, so
/// they share the memory of their temporaries. Each of the axis's `size` indices needs about `bytesPerIndex` of that
/// memory. That is an estimate, and may be made from hints.
std::vector<ValueId> InStrips(GraphBuilder& builder, unsigned axis, const Dim& size, double bytesPerIndex,
                              const AddStrip& addStrip, unsigned mostStrips = MostStrips);

} // namespace ulna::compose
