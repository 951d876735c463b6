// How much work a layer is, whichever kernel does it.
#pragma once

#include <ulna/backends/Layer.hpp>

namespace ulna
{

/// The multiply-adds of the direct algorithm, summed over the parts of a fused layer. Only matrix products,
/// convolutions, attention and recurrent layers count.
std::uint64_t CountMultiplyAdds(const Layer& layer);

/// How much of an input the layer has to read.
std::uint64_t CountBytesRead(const Layer& layer, std::size_t slot);

} // namespace ulna
