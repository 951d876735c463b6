// The interface of the kernels that compute in float16. The rules of Kernels.hpp hold here too, and so does what it
// says of the members that have the same names.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

namespace ulna::cpu
{

using Float16Rows = ElementRows<Float16>;
using Float16RowKernel = void (*)(const Float16Rows&);

struct Float16Kernels
{
    using Element = Float16;

    Size lanes;
    const Microkernel* gemm[MaxTileVectors];
    bool multipliesByLane;

    DepthwiseKernelOf<Float16> depthwise;
    DepthwiseKernelOf<Float16> depthwiseSliding[3][2];
    void (*maxPool)(const WindowRowOf<Float16>&);
    void (*averagePool)(const WindowRowOf<Float16>&); ///< It sums in float32.

    /// The functions that round only once. Any other is computed in float32, between the two conversions below.
    Float16RowKernel clamp, add, sub, mul, max, min;
    void (*widen)(const Float16* from, float* to, Size count);
    void (*narrow)(const float* from, Float16* to, Size count);
};

} // namespace ulna::cpu
