// Index arithmetic for the kernels that slide a window or walk several axes.
#pragma once

#include "generator/Axes.hpp"
#include "generator/Family.hpp"

namespace ulna::opencl
{

/// An OpenCL int4, innermost axis first. For an image, x, y and z are spatial and w is the batch.
using Int4 = std::array<int, 4>;

constexpr std::int64_t DivideUp(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Of up to four axes.
Int4 CollectSizes(const std::vector<MergedAxis>& axes);
Int4 CollectStrides(const std::vector<MergedAxis>& axes, std::size_t tensor = 0);

/// The most pixels that one work-item computes.
constexpr int MaxRunLength = 8;

/// Maps output pixels to input pixels. A work-item computes a *run*: a few pixels of one image row (along x), whose
/// taps therefore share their index arithmetic and bounds tests along the other axes. In a transposed convolution the
/// pixels of a run are one stride apart, so that the same taps reach them all.
struct Geometry
{
    Int4 inSize = {1, 1, 1, 1};
    Int4 inStride = {};
    Int4 outSize = {1, 1, 1, 1};
    Int4 window = {1, 1, 1, 1};
    Int4 stride = {1, 1, 1, 1};
    Int4 dilation = {1, 1, 1, 1};
    Int4 pad = {};
    bool isTransposed = false;

    /// Each pixel reads the one in its own place. There are at most four axes.
    static Geometry OfPointwise(const std::vector<MergedAxis>& axes);
    /// Of a Convolution, TransposedConvolution or Pooling. Axes along which nothing happens are left out.
    static Geometry OfWindows(const Site& site);

    int CountTaps() const { return window[0] * window[1] * window[2]; }
    int CountLines() const { return outSize[1] * outSize[2] * outSize[3]; }
    int CountRunsPerLine(int length) const;
    std::int64_t CountRuns(int length) const { return std::int64_t{CountRunsPerLine(length)} * CountLines(); }
};

/// Returns the reason if the layer's window positions do not fit in 32-bit ints, and otherwise an empty string.
std::string RefuseWindows(const Layer& layer);
/// Returns the reason if the layer has an empty input but a non-empty result, and otherwise an empty string.
std::string RefuseEmptyInputs(const Layer& layer);

/// Gives the kernel `int4 Unravel(int index, int4 size)`, `int Dot(int4, int4)`, `int Quotient(int, int)` and UNROLL.
void AddIndexing(Kernel& kernel);

/// Gives it those, the geometry's members as arguments, ROWS for the length of a run, and:
///
///     BEGIN_RUN(index)            declares `int4 at`, the run's first pixel, and `int row`, that pixel's dense index
///     OUT_STEP, IN_STEP           from one pixel of the run to the next, in the output and in the input
///     LOCATE(axis, tap)           where the first pixel's tap falls in the input, or NOWHERE between two pixels
///     INSIDE(axis, position)
///     FOR_EACH_WINDOW_LINE        heads a block that runs for the lines of the window that are inside the image, in
///                                 which LINE is that line's offset and FIRST_TAP the index of its first tap
void AddGeometry(Kernel& kernel, const Geometry& geometry, int runLength);

/// The longest vector that suits the device and divides so many channels.
int ChooseVectorWidth(const DeviceLimits& limits, int channels);
/// Adreno has local memory too, but only a few large compute units.
inline bool IsDesktop(const DeviceLimits& limits) { return limits.hasFastLocalMemory && limits.computeUnits >= 16; }
/// About how many work-items it takes to keep the device busy.
std::int64_t CountBusyItems(const DeviceLimits& limits);

/// A Family::takesStrides that accepts any strides for the first input only.
bool TakesStridedData(const Layer& layer, PortSide side, unsigned slot, const PerAxis<int>& strides);

// The families of FindGemmFamily() that are defined in other files.
extern const Family PoolingFamily;
extern const Family ReductionFamily;
extern const Family ResizeFamily;

} // namespace ulna::opencl
