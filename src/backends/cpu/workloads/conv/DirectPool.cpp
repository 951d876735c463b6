#include "backends/cpu/workloads/conv/DirectPool.hpp"

namespace ulna::cpu
{
namespace
{

/// The outputs [first, second) whose windows are clear of the padding along this axis.
std::pair<Size, Size> ClearWindows(const WindowRows::Axis& axis)
{
    return {DivideUp(axis.window.padBefore, axis.window.stride), axis.ClearEnd()};
}

} // namespace

bool DirectPool::Suits(const WindowRows::Axis& x, const Kernels& kernels)
{
    const auto [begin, end] = ClearWindows(x);
    const Size atEdges = x.outputSize - (end - begin);
    return x.window.stride <= 2 && end - begin >= kernels.lanes * std::max<Size>(2 * atEdges, 1);
}

void DirectPool::Run(const CpuWorkload& workload, const float* input, float* output) const
{
    const Kernels& kernels = workload.GetKernels();
    const std::pair<Size, Size> down = ClearWindows(y);
    const std::pair<Size, Size> across = ClearWindows(x);
    const auto poolRows = [&](Size begin, Size end, unsigned /*thread*/) {
        for (Size count = 0; begin < end; begin += count)
        {
            const Size row = begin % y.outputSize;
            const Size channel = begin / y.outputSize % channels;
            const Size image = begin / y.outputSize / channels;
            count = row >= down.first && row < down.second ? std::min(down.second - row, end - begin) : 1;
            const auto [skipped, rows, top] = y.window.TapsInside(row, y.inputSize);
            const WindowRow first = {.input = input + image * from.image + channel * from.channel +
                                              (rows > 0 ? top * from.row : 0),
                                     .rows = rows,
                                     .rowStride = y.window.dilation * from.row,
                                     .pixelStride = 1,
                                     .inputWidth = x.inputSize,
                                     .width = x.window.size,
                                     .stride = x.window.stride,
                                     .dilation = x.window.dilation,
                                     .padLeft = x.window.padBefore,
                                     .output = output + image * to.image + channel * to.channel + row * to.row,
                                     .outputStride = 1,
                                     .outputWidth = x.outputSize,
                                     .channels = 1,
                                     .wrapRow = rows,
                                     .wrapOffset = 0};
            (averages ? kernels.averagePoolOfPlane : kernels.maxPoolOfPlane)(
                {first, count, y.window.stride * from.row, to.row, across.first, across.second});
        }
    };
    const Size loads = y.window.size * x.window.size * DivideUp(x.inputSize, kernels.lanes);
    workload.Split(images * channels * y.outputSize, KernelCost{.startCycles = 20, .cyclesPerStep = 1}.Of(loads),
                   poolRows);
}

} // namespace ulna::cpu
