// Asking what a backend can do.
#pragma once

#include <armnn/BackendOptions.hpp>
#include <armnn/TypesUtils.hpp>
#include <armnn/backends/ILayerSupport.hpp>
#include <ulna/Export.hpp>

#include <memory>
#include <string>

namespace armnn
{

/// Asks one backend the questions of LayerQueries. For Ulna's own backends, each compiles the layer as Optimize()
/// would, so CpuRef stands behind CpuAcc. A layer that breaks its own rule is not supported. Weights count as constant.
class ULNA_API LayerSupportHandle : public LayerQueries
{
public:
    /// With null, it supports nothing.
    explicit LayerSupportHandle(std::shared_ptr<ILayerSupport> support, BackendId backend = {})
        : m_Support(std::move(support)), m_Backend(std::move(backend))
    {}

    bool IsBackendRegistered() const { return m_Support != nullptr; }

protected:
    bool Ask(LayerType type, const BaseDescriptor& descriptor, const Infos& inputs, const Infos& constants,
             const Infos& outputs, Reason reason) const override;

private:
    std::shared_ptr<ILayerSupport> m_Support;
    BackendId m_Backend;
};

ULNA_API LayerSupportHandle GetILayerSupportByBackendId(const BackendId& backend);

/// Empty if there is none of that name, or no such backend.
ULNA_API Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                                     const BackendCapabilities& capabilities);
ULNA_API Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name, const BackendId& backend);

/// These take a BackendCapabilities, or anything that makes a BackendId.
template <typename Owner>
bool HasCapability(const std::string& name, const Owner& owner)
{
    return GetCapability(name, owner).has_value();
}

template <typename Owner>
bool HasMatchingCapability(const BackendOptions::BackendOption& wanted, const Owner& owner)
{
    const auto found = GetCapability(wanted.GetName(), owner);
    return found && found->GetValue().ToString() == wanted.GetValue().ToString();
}

template <typename Owner>
bool HasCapability(const BackendOptions::BackendOption& wanted, const Owner& owner)
{
    return HasMatchingCapability(wanted, owner);
}

inline bool IsCapabilitySupported(const BackendId& backend, BackendCapability capability)
{
    return HasMatchingCapability({detail::NameOf(capability, {"NonConstWeights", "AsyncExecution"}), true}, backend);
}

ULNA_API unsigned GetNumberOfCacheFiles(const BackendId& backend);

} // namespace armnn

// For calls without a namespace, whose arguments have types that are Ulna's own.
namespace ulna
{
using armnn::GetCapability;
using armnn::GetILayerSupportByBackendId;
using armnn::GetNumberOfCacheFiles;
using armnn::HasCapability;
} // namespace ulna
