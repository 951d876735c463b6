#pragma once

#include <armnn/backends/IBackendInternal.hpp>
#include <ulna/Engine.hpp>

#include <mutex>

namespace armnn
{

/// The backends of one runtime. It also carries the runtime's options, because Optimize() is given only this object.
class DeviceSpec final : public IDeviceSpec, public std::enable_shared_from_this<DeviceSpec>
{
public:
    explicit DeviceSpec(IRuntime::CreationOptions options);

    /// Plug-ins are not loaded until the first call, so that a CPU-only program does not pay for loading a GPU driver.
    const BackendIdSet& GetSupportedBackends() const override;

    /// Adds the runtime's settings to one network's. Where both have a setting, the network's is kept.
    ulna::EngineOptions Complete(ulna::EngineOptions options) const;

    /// Offers a backend that is written for Arm NN the runtime's allocator for it, if there is one.
    void OfferAllocator(IBackendInternal& backend) const;
    /// The one context that the runtime has for such backends, which may be null. It keeps the backend that made it.
    std::shared_ptr<IBackendContext> GetContext(const std::shared_ptr<IBackendInternal>& backend) const;

private:
    IRuntime::CreationOptions m_Options;
    mutable std::once_flag m_Search;
    mutable BackendIdSet m_Backends;
    mutable std::mutex m_Mutex; ///< Guards the next member.
    mutable std::map<BackendId, std::shared_ptr<IBackendContext>> m_Contexts;
};

} // namespace armnn
