// Microkernels shaped as AMX's would be: more than 8 rows, and hooks that must have run before any tile does.
#pragma once

#include <ulna/backends/IBackend.hpp>

namespace ulna::test
{

/// CpuAcc with those in the place of its float32 and int8 microkernels.
std::shared_ptr<IBackend> CreateTallBackend();

} // namespace ulna::test
