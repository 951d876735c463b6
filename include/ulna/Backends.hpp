// Lists the backends that are available to this build on this machine.
#pragma once

#include <ulna/Export.hpp>
#include <ulna/Types.hpp>

#include <map>
#include <string>
#include <vector>

namespace ulna
{

struct BackendStatus
{
    BackendId id;
    std::string description;
    std::string unavailableReason; ///< Empty if the backend can be used.
    std::string file;              ///< The plug-in. Empty if the backend is built in.
};

struct BackendList
{
    std::vector<BackendStatus> backends;
    std::vector<std::string> warnings; ///< One for each plug-in that did not load, with the reason.
};

/// Lists the built-in backends, then the plug-ins in `backendPath`, then those beside the library. Both arguments are
/// as in EngineOptions. The options matter because one may tell a backend where its device is.
///
///     for (const ulna::BackendStatus& backend : ulna::ListBackends().backends)
///         std::cout << backend.id.Get() << ' ' << backend.unavailableReason << '\n';
ULNA_API BackendList ListBackends(const std::string& backendPath = {},
                                  const std::map<std::string, std::string>& backendOptions = {});

/// The instruction-set level of CpuAcc's kernels: the CPU's best, unless the variable ULNA_ISA names a lower one.
ULNA_API std::string GetCpuLevel();

/// The library's version: "0.1.0".
ULNA_API const char* GetLibraryVersion();

} // namespace ulna
