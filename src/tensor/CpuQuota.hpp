// The part of platform::CountCpus() that reads Linux's control groups.
#pragma once

#include <string>

namespace ulna::platform
{

constexpr unsigned NoCpuQuota = ~0U;

/// How many CPUs' worth of time the process's control group, of version 1 or 2, and its ancestors allow. It is rounded
/// down, though not to 0, since a group that overspends is stopped until its period ends. `root` precedes each path.
unsigned FindCpuQuota(const std::string& root = {});

} // namespace ulna::platform
