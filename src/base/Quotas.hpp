// The CPU and memory quotas that Linux control groups put on the process.
#pragma once

#include <cstdint>
#include <string>

namespace ulna::platform
{

constexpr unsigned NoCpuQuota = ~0U;

/// Returns how many CPUs' worth of time the process's control group (version 1 or 2) and its ancestors allow. The
/// result is rounded down, because a group that overspends is throttled until its period ends, but it is at least 1.
/// `root` is put in front of each path, for tests.
unsigned FindCpuQuota(const std::string& root = {});

/// Returns the machine's memory in bytes, or less if a control group or the address space limit allows less.
std::uint64_t FindMemoryQuota(const std::string& root = {});

} // namespace ulna::platform
