#pragma once

#include <memory>

namespace armnn
{

class NetworkImpl;

/// The network behind a live blob of Precompile(), or null for any other pointer.
std::shared_ptr<const NetworkImpl> FindPrecompiled(const void* blob);

} // namespace armnn
