// The machine's caches and kinds of core, as Linux lists them under /sys.
#pragma once

#include <cstdint>
#include <string>

namespace ulna::platform
{

/// A size or a count is 0 where the system does not give it, as in a chroot or on many Arm boards.
struct Topology
{
    /// The data caches of the fastest core. One that several cores share is divided between them. The hardware threads
    /// of one core count as one.
    std::int64_t l1Bytes = 0;
    std::int64_t l2Bytes = 0;
    /// The whole of that core's outermost cache, if that is not its first.
    std::int64_t lastCacheBytes = 0;
    /// A little CPU has less than half the capacity of the fastest.
    unsigned bigCpus = 0;
    unsigned littleCpus = 0;
};

/// Of the whole machine, whichever CPUs the process may use. `root` precedes each path.
Topology ReadTopology(const std::string& root = {});

} // namespace ulna::platform
