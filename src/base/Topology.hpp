// The machine's caches and kinds of core, as Linux lists them under /sys.
#pragma once

#include <ulna/Span.hpp>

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

/// How many of these CPUs a run gains from. Each layer ends at a barrier, where the big cores wait for the little ones'
/// last tasks, and a little core's vector units are weaker than its capacity says. So the CPUs with less than half the
/// capacity of the list's fastest count only if together they have more capacity than the others.
unsigned CountUsefulCpus(Span<unsigned> allowed, const std::string& root = {});

/// The default: that count for the CPUs that this process may run on, within its CPU quota. No thread is pinned, since
/// Linux moves busy threads to big cores by itself.
unsigned ChooseThreadCount();

} // namespace ulna::platform
