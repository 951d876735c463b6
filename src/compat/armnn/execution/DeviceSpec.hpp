#pragma once

#include <armnn/IRuntime.hpp>
#include <ulna/Engine.hpp>

#include <mutex>

namespace armnn
{

/// What one runtime offers. Optimize() gets nothing else of the runtime, so this also carries its options.
class DeviceSpec final : public IDeviceSpec, public std::enable_shared_from_this<DeviceSpec>
{
public:
    explicit DeviceSpec(IRuntime::CreationOptions options);

    /// The first call loads the plug-ins, and with them a GPU's driver, which a program for the CPU should not pay for.
    const BackendIdSet& GetSupportedBackends() const override;

    /// Adds the runtime's settings to those of one network, which win.
    ulna::EngineOptions Complete(ulna::EngineOptions options) const;

private:
    IRuntime::CreationOptions m_Options;
    mutable std::once_flag m_Search;
    mutable BackendIdSet m_Backends;
};

} // namespace armnn
