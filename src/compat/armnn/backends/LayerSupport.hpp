#pragma once

#include "compat/armnn/SingleLayer.hpp"

#include <armnn/backends/ILayerSupport.hpp>

namespace armnn
{

/// Asks a backend about a layer. Empty if it is supported.
std::string FindUnsupportedReason(const ILayerSupport& support, const SingleLayer& layer);

} // namespace armnn
