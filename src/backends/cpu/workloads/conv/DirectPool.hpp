#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/conv/WindowRows.hpp"

namespace ulna::cpu
{

/// A pool that reads and writes each channel's plane where it lies, with vectors along its contiguous rows.
struct DirectPool
{
    /// In floats.
    struct Strides
    {
        Size image;
        Size channel;
        Size row;
    };

    /// Whether that is quicker than copying the planes with their padding. Windows at a row's edges go one at a time.
    static bool Suits(const WindowRows::Axis& x, const Kernels& kernels);

    void Run(const CpuWorkload& workload, const float* input, float* output) const;

    bool averages;
    Size images;
    Size channels;
    WindowRows::Axis y;
    WindowRows::Axis x;
    Strides from;
    Strides to;
};

} // namespace ulna::cpu
