// What Linux's control groups allow the process.
#pragma once

#include <cstdint>
#include <string>

namespace ulna::platform
{

constexpr unsigned NoCpuQuota = ~0U;

/// How many CPUs' worth of time the process's control group, of version 1 or 2, and its ancestors allow. It is rounded
/// down, though not to 0, since a group that overspends is stopped until its period ends. `root` precedes each path.
unsigned FindCpuQuota(const std::string& root = {});

/// The machine's memory in bytes, or less if those groups or the limit on the address space allow less.
std::uint64_t FindMemoryQuota(const std::string& root = {});

} // namespace ulna::platform
