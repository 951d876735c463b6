#pragma once

#include <armnn/backends/SubgraphView.hpp>

namespace armnn
{

/// Makes `replacement` read what `part` reads, and makes the layers outside `part` read `replacement` instead. Throws
/// InvalidArgumentException if the two have different numbers of slots.
void Rewire(const SubgraphView& part, const SubgraphView& replacement);

} // namespace armnn
