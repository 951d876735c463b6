// The part of BackendRegistry that finds and loads plug-ins.
#include "base/File.hpp"
#include "base/Format.hpp"
#include "internal/Interface.hpp"
#include "runtime/BackendRegistry.hpp"

#include <ulna/backends/Plugin.hpp>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include <elf.h>

namespace ulna
{
namespace
{

namespace fs = std::filesystem;

/// Vendor_Name_backend.so, with any numbers after it.
bool IsPluginName(std::string_view name)
{
    constexpr std::string_view marker = "_backend.so";
    const std::size_t end = name.find(marker);
    const std::size_t split = name.find('_');
    if (end == std::string_view::npos || split == 0 || split + 1 >= end)
        return false;
    const std::string_view version = name.substr(end + marker.size());
    return version.empty() || (version.front() == '.' && version.back() != '.' &&
                               version.find_first_not_of(".0123456789") == std::string_view::npos);
}

/// Checks that a library's segments lie within its file. The system's loader maps them without checking, and crashes on
/// a truncated file. It detects every other kind of damage by itself.
void RequireWholeSegments(const platform::Bytes& file)
{
    const auto holds = [&](std::uint64_t offset, std::uint64_t bytes) {
        return offset <= file.size && bytes <= file.size - offset;
    };
    Elf64_Ehdr header = {};
    if (holds(0, sizeof header))
        platform::CopyBytes(file, {0, sizeof header}, &header);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !holds(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)))
        return;
    for (unsigned k = 0; k < header.e_phnum; ++k)
    {
        Elf64_Phdr segment = {};
        platform::CopyBytes(file, {header.e_phoff + k * sizeof segment, sizeof segment}, &segment);
        if (segment.p_type == PT_LOAD && !holds(segment.p_offset, segment.p_filesz))
            Throw<RuntimeException>("it is truncated: a segment reaches past its {} bytes", file.size);
    }
}

template <typename Function>
Function* Lookup(void* library, const char* name)
{
    void* symbol = platform::FindSymbol(library, name);
    if (!symbol)
        Throw<RuntimeException>("it does not export {}", name);
    return reinterpret_cast<Function*>(symbol);
}

/// Arm NN's own interface has version 1.0. A plug-in that is written for it needs the Arm NN library, which either it
/// or the program links to. Null if neither does.
internal::AdaptPlugin* FindArmnnAdapter(void* library)
{
    void* own = platform::FindSymbol(library, internal::AdaptPluginName);
    return reinterpret_cast<internal::AdaptPlugin*>(own ? own
                                                        : platform::FindSymbol(nullptr, internal::AdaptPluginName));
}

} // namespace

void BackendRegistry::LoadPlugins(const std::string& folder)
{
    const std::string own = platform::GetLibraryFolder();
    if (own.empty())
    {
        if (!folder.empty())
            m_Warnings.emplace_back("plug-ins link to the shared libulna, so this static build cannot load them");
        return;
    }
    if (!folder.empty())
        LoadFolder(folder);
    LoadFolder(own);
}

void BackendRegistry::LoadFolder(const std::string& folder)
{
    std::error_code error;
    std::vector<fs::path> files;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry); entry.increment(error))
    {
        if (IsPluginName(entry->path().filename().native()))
            files.push_back(entry->path());
    }
    if (error)
        m_Warnings.push_back(Format("cannot search {} for plug-ins: {}", folder, error.message()));
    std::ranges::sort(files);
    for (const fs::path& file : files)
    {
        try
        {
            const std::string real = fs::canonical(file).native();
            if (std::ranges::find(m_SeenFiles, real) == m_SeenFiles.end())
                LoadPlugin(m_SeenFiles.emplace_back(real));
        }
        catch (const std::exception& failure)
        {
            m_Warnings.push_back(Format("plug-in {} was not loaded: {}", file.native(), failure.what()));
        }
        catch (...)
        {
            m_Warnings.push_back(
                Format("plug-in {} was not loaded: it threw something that is no std::exception", file.native()));
        }
    }
}

void BackendRegistry::LoadPlugin(const std::string& file)
{
    RequireWholeSegments(platform::LoadFileStart(file));
    std::string error;
    void* library = platform::OpenLibrary(file, error);
    if (!library)
        Throw<RuntimeException>("it is not a library that this system can load ({})", error);

    // Check the version first, because the other functions may mean something else in another version.
    std::uint32_t major = 0;
    std::uint32_t minor = 0;
    Lookup<decltype(::GetVersion)>(library, "GetVersion")(&major, &minor);
    const auto refuseVersion = [&] {
        Throw<RuntimeException>(
            "it was built for version {}.{} of the backend interface, and this Ulna has {}.{}: rebuild it", major,
            minor, BackendApiMajor, BackendApiMinor);
    };
    internal::AdaptPlugin* adapt = major == 1 && minor == 0 ? FindArmnnAdapter(library) : nullptr;
    if (!adapt && (major != BackendApiMajor || minor > BackendApiMinor))
        refuseVersion();

    const char* id = Lookup<decltype(::GetBackendId)>(library, "GetBackendId")();
    if (!id || *id == '\0')
        throw RuntimeException("its GetBackendId gives no id");
    // Arm NN's API gives an engine the backends of its plug-ins itself, with options that have types.
    const auto isGiven = [&](const Entry& entry) { return entry.file.empty() && entry.backend->GetId() == id; };
    if (adapt && std::any_of(m_Entries.begin() + BuiltInCount, m_Entries.end(), isGiven))
        return;
    RequireFree(id);
    const auto factory = Lookup<decltype(::BackendFactory)>(library, "BackendFactory");
    std::shared_ptr<IBackend> backend(adapt ? adapt(factory) : static_cast<IBackend*>(factory()));
    if (!backend && adapt)
        refuseVersion();
    if (!backend)
        throw RuntimeException("its BackendFactory gives null");
    if (backend->GetId() != BackendId(id))
        Throw<RuntimeException>("its id is {}, but its backend's is {}", id, backend->GetId());
    Register(std::move(backend), file);
}

} // namespace ulna
