#include "backends/cpu/workloads/conv/PaddedRows.hpp"

#include "backends/cpu/kernels/IntegerGemmKernels.hpp"

namespace ulna::cpu
{

std::optional<PaddedRows> PaddedRows::For(const Phase& phase, Size channels, const IntegerMicrokernel& core)
{
    constexpr Size wantedElements = Size{48} * 1024;
    constexpr double mostElements = 1024 * 1024;
    const WindowRows::Axis& z = phase.axes[0].rows;
    const WindowRows::Axis& y = phase.axes[1].rows;
    const WindowRows::Axis& x = phase.axes[2].rows;
    const bool isFlat = z.window.size == 1 && z.outputSize == 1 && z.window.padBefore == 0 && z.inputSize > 0;
    const auto isSolid = [](const WindowAxis& window) { return window.dilation == 1 && window.stride <= window.size; };
    const bool overlaps = x.window.stride < x.window.size || y.window.stride < y.window.size;
    if (core.arrange || phase.isPointwise || channels == 0 || !isFlat || !isSolid(x.window) || !isSolid(y.window) ||
        !overlaps || x.outputSize == 0)
        return std::nullopt;

    const Size width = (x.outputSize - 1) * x.window.stride + x.window.size;
    if (static_cast<double>(width) * static_cast<double>(channels * y.window.size) > mostElements)
        return std::nullopt;
    // A tile cannot go on into the next row, and each segment is rounded up to whole steps.
    const bool fillsTiles = 7 * x.outputSize >= 6 * RoundUp(x.outputSize, core.tileRows);
    const Size depth = y.window.size * RoundUp(x.window.size * channels, core.depthStep);
    if (!fillsTiles || 3 * depth > 4 * RoundUp(phase.taps * channels, core.depthStep))
        return std::nullopt;

    const Size rowStride = width * channels;
    const Size rows = std::min(std::max<Size>(wantedElements / (rowStride * y.window.stride), 3), y.outputSize);
    return PaddedRows{y.window.size, x.window.stride * channels, rowStride, rows,
                      (std::max<Size>(rows - 1, 0) * y.window.stride + y.window.size) * rowStride + CopiedSlack};
}

} // namespace ulna::cpu
