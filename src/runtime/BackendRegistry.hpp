#pragma once

#include <ulna/Backends.hpp>
#include <ulna/backends/IBackend.hpp>

namespace ulna
{

/// The backends that one engine can choose from. There is no global registry, so engines cannot affect each other.
class BackendRegistry
{
public:
    /// As EngineOptions::backendOptions.
    using Settings = std::map<std::string, std::string>;

    /// Starts with the built-in backends.
    BackendRegistry();

    /// Throws InvalidArgumentException if the id is taken.
    void Register(std::shared_ptr<IBackend> backend, std::string file = {});
    /// Loads the plug-ins in `folder`, if one is given, and then those beside the library. A bad plug-in only adds a
    /// warning.
    void LoadPlugins(const std::string& folder);

    /// Null if there is none.
    std::shared_ptr<IBackend> Find(const BackendId& id) const;
    /// The available ones among `ids`, with a warning for each that is not. Throws InvalidArgumentException for an
    /// unknown id, or if none is left.
    std::vector<std::shared_ptr<IBackend>> Choose(const std::vector<BackendId>& ids, const Settings& settings);

    /// Throws InvalidArgumentException for a key that names no backend, or no option of its backend.
    void CheckOptions(const Settings& settings) const;

    BackendList List(const Settings& settings) const;
    const std::vector<std::string>& GetWarnings() const { return m_Warnings; }

private:
    void LoadFolder(const std::string& folder);
    void LoadPlugin(const std::string& file);
    void RequireFree(const BackendId& id) const;
    std::string ListIds() const;
    /// Throws InvalidArgumentException. The message includes the warnings so far, which may explain the failure.
    [[noreturn]] void Refuse(const std::string& message) const;

    struct Entry
    {
        std::shared_ptr<IBackend> backend;
        std::string file;
    };
    static constexpr int BuiltInCount = 2; ///< They are the first entries.
    std::vector<Entry> m_Entries;
    std::vector<std::string> m_Warnings;
    std::vector<std::string> m_SeenFiles; ///< With links resolved, so that `.so`, `.so.1` and `.so.1.0` count once.
};

} // namespace ulna
