#pragma once

#include <armnn/BackendOptions.hpp>
#include <armnn/IRuntime.hpp>

#include <memory>

namespace armnn
{

/// What a backend keeps for one runtime. It hears about the networks that list the backend, and false is a failure.
class ULNA_API IBackendContext
{
public:
    virtual ~IBackendContext() = default;

    virtual bool BeforeLoadNetwork(NetworkId networkId) = 0;
    virtual bool AfterLoadNetwork(NetworkId networkId) = 0;
    virtual bool BeforeUnloadNetwork(NetworkId networkId) = 0;
    virtual bool AfterUnloadNetwork(NetworkId networkId) = 0;
    virtual bool AfterEnqueueWorkload(NetworkId /*networkId*/) { return true; }

protected:
    IBackendContext(const IRuntime::CreationOptions& /*options*/) {}
};
using IBackendContextUniquePtr = std::unique_ptr<IBackendContext>;

/// What a backend makes of a network's model options, for its own use.
class ULNA_API IBackendModelContext
{
public:
    virtual ~IBackendModelContext() = default;
};

} // namespace armnn
