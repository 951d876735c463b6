#include "runtime/BackendRegistry.hpp"

#include "backends/cpu/CpuBackend.hpp"
#include "backends/reference/RefBackend.hpp"
#include "base/Format.hpp"
#include "compiler/Targets.hpp"

#include <algorithm>

namespace ulna
{

BackendRegistry::BackendRegistry()
{
    Register(cpu::CreateBackend());
    Register(reference::CreateBackend());
}

void BackendRegistry::RequireFree(const BackendId& id) const
{
    for (const Entry& entry : m_Entries)
    {
        if (entry.backend->GetId() == id)
            Throw<InvalidArgumentException>("duplicate id: there is already a backend {}{}", id,
                                            entry.file.empty() ? "" : ", from " + entry.file);
    }
}

void BackendRegistry::Register(std::shared_ptr<IBackend> backend, std::string file)
{
    if (!backend)
        throw InvalidArgumentException("a backend cannot be null");
    RequireFree(backend->GetId());
    m_Entries.push_back({std::move(backend), std::move(file)});
}

std::shared_ptr<IBackend> BackendRegistry::Find(const BackendId& id) const
{
    const auto found =
        std::ranges::find_if(m_Entries, [&](const Entry& entry) { return entry.backend->GetId() == id; });
    return found == m_Entries.end() ? nullptr : found->backend;
}

std::vector<std::shared_ptr<IBackend>> BackendRegistry::Choose(const std::vector<BackendId>& ids,
                                                               const Settings& settings)
{
    std::vector<std::shared_ptr<IBackend>> chosen;
    for (const BackendId& id : ids)
    {
        const std::shared_ptr<IBackend> backend = Find(id);
        if (!backend)
            Refuse(Format("there is no backend '{}'; there are {}", id, ListIds()));
        else if (const std::string reason = backend->GetUnavailableReason(OptionsFor(id, settings)); !reason.empty())
            m_Warnings.push_back(Format("backend {} is unavailable: {}", id, reason));
        else if (std::ranges::find(chosen, backend) == chosen.end())
            chosen.push_back(backend);
    }
    if (chosen.empty())
        Refuse("none of the chosen backends is available");
    return chosen;
}

std::string BackendRegistry::ListIds() const
{
    std::vector<BackendId> ids;
    for (const Entry& entry : m_Entries)
        ids.push_back(entry.backend->GetId());
    return Join(ids);
}

void BackendRegistry::Refuse(const std::string& message) const
{
    Throw<InvalidArgumentException>("{}{}{}", message, m_Warnings.empty() ? "" : "\n  ", Join(m_Warnings, "\n  "));
}

void BackendRegistry::CheckOptions(const Settings& settings) const
{
    std::vector<BackendId> asked;
    for (const auto& [key, value] : settings)
    {
        const std::size_t dot = key.find('.');
        if (dot == 0 || dot == std::string::npos || dot + 1 == key.size())
            Throw<InvalidArgumentException>("the backend option '{}' is not of the form Backend.name", key);
        const BackendId id = key.substr(0, dot);
        const std::shared_ptr<IBackend> backend = Find(id);
        if (!backend)
            Refuse(
                Format("the option '{}' is for a backend '{}', and there is none; there are {}", key, id, ListIds()));
        if (id.IsCpuAcc() || id.IsCpuRef())
            Throw<InvalidArgumentException>("{} has no option '{}'; it has none at all", id, key.substr(dot + 1));
        // Asking for the unavailable reason makes a backend validate its options, even if it is not available.
        if (std::ranges::count(asked, id) == 0)
            backend->GetUnavailableReason(OptionsFor(asked.emplace_back(id), settings));
    }
}

BackendList BackendRegistry::List(const Settings& settings) const
{
    BackendList list = {{}, m_Warnings};
    for (const auto& [backend, file] : m_Entries)
    {
        const BackendId& id = backend->GetId();
        list.backends.push_back(
            {id, backend->GetDescription(), backend->GetUnavailableReason(OptionsFor(id, settings)), file});
    }
    return list;
}

BackendList ListBackends(const std::string& backendPath, const std::map<std::string, std::string>& backendOptions)
{
    BackendRegistry registry;
    registry.LoadPlugins(backendPath);
    registry.CheckOptions(backendOptions);
    return registry.List(backendOptions);
}

std::string GetCpuLevel() { return cpu::GetDefaultLevel().name; }

const char* GetLibraryVersion() { return ULNA_VERSION; }

} // namespace ulna
