// The machine, as CpuAcc's cost models see it.
//
// The caches and cores are read from the system. The rates are constants, tuned on an AMD Zen 3: timing them at
// start-up would make a model's plan, and so its speed, differ from one run to the next.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"
#include "base/Topology.hpp"

namespace ulna::cpu
{

struct CpuModel
{
    /// The data caches that one core can count on.
    Size l1Bytes = Size{32} * 1024;
    Size l2Bytes = Size{512} * 1024;
    /// What a model can count on in the last-level cache. It is never taken to be more than this default or twice L2,
    /// whichever is larger, since other cores and other virtual machines use that cache too.
    Size lastCacheBytes = Size{4096} * 1024;
    /// Both are 0 if the system does not tell its CPUs apart.
    Size bigCpus = 0;
    Size littleCpus = 0;

    /// How fast one core streams data from beyond L2. To measure it, divide MeasureReadRate() for one thread and a
    /// buffer several times the size of L2 by the clock rate.
    double memoryBytesPerCycle = 7;
    /// How fast one core copies within its own caches: the bytes of a small Concat over its cycles in `ulna profile`.
    double copyBytesPerCycle = 16;
    /// The extra time to write a tensor and read it back, if it spills from L2 to the last-level cache, or to memory.
    /// To measure them, profile two elementwise layers on a tensor of such a size, once as a chain and once apart.
    double spillCyclesPerByte = 0.15;
    double memoryCyclesPerByte = 0.5;

    /// What each thread loses at the barrier that ends a layer. To measure it, profile a layer that is just large
    /// enough to be shared, and take half its time on one thread from its time on two.
    double barrierCycles = 3000;
    /// The least work that pays for waking other threads and moving data between their caches: the cycles on one thread
    /// of the smallest layer that `ulna profile` shows to be quicker on two.
    double leastSharedCycles = 8000;
    /// The least work in one task, so that taking it costs little. Lower it until shared layers slow down.
    double leastTaskCycles = 4000;
};

/// The time of one call of a kernel, by which a workload sizes its tasks. It need only be right to a factor of two. To
/// measure it, run `ulna profile --threads 1` on two sizes of the layer, and fit a line.
struct KernelCost
{
    double startCycles = 0;
    double cyclesPerStep; ///< A step is the element, vector or byte that the caller counts.

    double Of(Size steps) const { return startCycles + cyclesPerStep * static_cast<double>(steps); }
};

/// A cache that the topology lacks keeps its default. `cacheKib`, unless it is null or empty, stands in for the whole
/// topology. It is written as "32,512,4096", and InvalidArgumentException is thrown for anything else.
CpuModel MakeCpuModel(const platform::Topology& topology, const char* cacheKib);

/// Of this machine and the variable ULNA_CACHE_KIB, which are read once.
const CpuModel& GetCpuModel();

} // namespace ulna::cpu
