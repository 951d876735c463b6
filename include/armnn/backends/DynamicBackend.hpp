#pragma once

#include <armnn/BackendRegistry.hpp>
#include <armnn/backends/IBackendInternal.hpp>

#include <memory>

namespace armnn
{

/// A plug-in that is written for Arm NN, and that the program has opened itself. A runtime finds plug-ins without this.
class ULNA_API DynamicBackend final
{
public:
    /// Takes over a handle from dlopen(). Throws InvalidArgumentException for null, and RuntimeException if the
    /// library lacks one of a plug-in's three functions.
    explicit DynamicBackend(const void* library);

    BackendId GetBackendId() const;
    BackendVersion GetBackendVersion() const;
    /// Throws RuntimeException if the plug-in makes no backend, or was not built against Ulna's headers.
    IBackendInternalUniquePtr GetBackend() const;
    /// The function keeps the library open.
    BackendRegistry::FactoryFunction GetFactoryFunction() const;

private:
    std::shared_ptr<void> m_Library;
};
using DynamicBackendPtr = std::unique_ptr<DynamicBackend>;

} // namespace armnn
