#include "commands/Commands.hpp"
#include "report/Text.hpp"

#include <ulna/Backends.hpp>

namespace ulna::cli
{

void Backends(const Options& options)
{
    const BackendList list = ListBackends(options.engine.backendPath, options.engine.backendOptions);
    Warn(list.warnings);
    std::vector<std::vector<std::string>> rows;
    for (const BackendStatus& backend : list.backends)
    {
        rows.push_back({backend.id.Get(),
                        backend.unavailableReason.empty() ? "available" : "unavailable: " + backend.unavailableReason,
                        Format("{} ({})", backend.description, backend.file.empty() ? "built in" : backend.file)});
    }
    PrintLine("Backends:");
    PrintTable(rows);
    PrintLine("CPU level: {}", GetCpuLevel());
}

} // namespace ulna::cli
