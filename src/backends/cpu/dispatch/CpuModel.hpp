// The machine, as CpuAcc's cost models see it.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

namespace ulna::cpu
{

struct CpuModel
{
    /// The data caches that one core can count on.
    Size l1Bytes = Size{32} * 1024;
    Size l2Bytes = Size{512} * 1024;
    /// How fast one core streams data from beyond L2.
    double memoryBytesPerCycle = 7;
};

inline const CpuModel& GetCpuModel()
{
    static const CpuModel model;
    return model;
}

} // namespace ulna::cpu
