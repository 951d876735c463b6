#pragma once

#include <memory>

namespace armnn
{

namespace layers
{
struct LayerGraph;
}

/// The network behind a live blob of Precompile(), or null for any other pointer.
std::shared_ptr<const layers::LayerGraph> FindPrecompiled(const void* blob);

} // namespace armnn
