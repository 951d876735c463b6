#pragma once

#include <armnn/Optional.hpp>
#include <armnn/Types.hpp>
#include <ulna/Export.hpp>

#include <string>
#include <unordered_map>

namespace armnn
{

/// The backends that are built in or lie beside the library, and can run on this machine. A runtime's device spec also
/// has those of its own folder of plug-ins.
class ULNA_API BackendRegistry
{
public:
    BackendRegistry();

    BackendIdSet GetBackendIds() const { return {m_Ids.begin(), m_Ids.end()}; }
    /// "CpuAcc, CpuRef"
    std::string GetBackendIdsAsString() const;
    bool IsBackendRegistered(const BackendId& id) const { return GetBackendIds().count(id) > 0; }
    std::size_t Size() const { return m_Ids.size(); }

private:
    BackendIdVector m_Ids;
};

ULNA_API BackendRegistry& BackendRegistryInstance();

} // namespace armnn
