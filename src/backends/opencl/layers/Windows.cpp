#include "layers/Windows.hpp"

#include <algorithm>

namespace ulna::opencl
{
namespace
{

/// GPUs divide in software, and most of these quotients are 0, so they are tested for that first.
constexpr const char* Indexing = R"(
int Quotient(int a, int b) { return a < b ? 0 : a / b; }

int4 Unravel(int index, int4 size)
{
    const int line = Quotient(index, size.x), plane = Quotient(line, size.y), w = Quotient(plane, size.z);
    return (int4)(index - line * size.x, line - plane * size.y, plane - w * size.z, w);
}

int Dot(int4 a, int4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
)";

constexpr const char* Runs = R"(
#define NOWHERE (-0x40000000)
#if TRANSPOSED
int Undo(int spread, int stride) { return spread % stride == 0 ? spread / stride : NOWHERE; }
#define LOCATE(axis, tap) Undo(at.axis + pad.axis - (tap) * dilation.axis, stride.axis)
#define OUT_STEP stride.x
#define IN_STEP 1
#define PHASES min(stride.x, outSize.x)
#else
#define LOCATE(axis, tap) (at.axis * stride.axis + (tap) * dilation.axis - pad.axis)
#define OUT_STEP 1
#define IN_STEP stride.x
#define PHASES 1
#endif

#define BEGIN_RUN(index) \
    int4 at = Unravel(index, (int4)(runsPerLine, outSize.yzw)); \
    at.x = at.x % PHASES + at.x / PHASES * ROWS * OUT_STEP; \
    const int row = ((at.w * outSize.z + at.z) * outSize.y + at.y) * outSize.x + at.x

#define INSIDE(axis, position) ((uint)(position) < (uint)inSize.axis)
#define FOR_EACH_TAP(axis, tap, position) \
    for (int tap = 0, position; tap < window.axis; ++tap) \
        if (position = LOCATE(axis, tap), INSIDE(axis, position))
#define FOR_EACH_WINDOW_LINE FOR_EACH_TAP(z, tapZ, inZ) FOR_EACH_TAP(y, tapY, inY)
#define LINE (at.w * inStride.w + inZ * inStride.z + inY * inStride.y)
#define FIRST_TAP ((tapZ * window.y + tapY) * window.x)
)";

struct Sliding
{
    Window window;
    PerSpatialAxis size = {1, 1, 1};
};

Sliding GetSliding(const Layer& layer)
{
    if (const auto* pooling = layer.As<PoolingDescriptor>())
        return {pooling->window, pooling->size};
    const auto* transposed = layer.As<TransposedConvolutionDescriptor>();
    Sliding sliding = {transposed ? transposed->window : layer.As<ConvolutionDescriptor>()->window};
    const TensorShape& filter = layer.GetInputs()[1].info.GetShape();
    std::copy(filter.begin() + 1, filter.end() - 1, sliding.size.begin());
    return sliding;
}

} // namespace

Int4 CollectSizes(const std::vector<MergedAxis>& axes)
{
    Int4 sizes = {1, 1, 1, 1};
    for (std::size_t k = 0; k < axes.size(); ++k)
        sizes.at(k) = axes[k].size;
    return sizes;
}

Int4 CollectStrides(const std::vector<MergedAxis>& axes, std::size_t tensor)
{
    Int4 strides = {};
    for (std::size_t k = 0; k < axes.size(); ++k)
        strides.at(k) = axes[k].strides[tensor];
    return strides;
}

Geometry Geometry::OfPointwise(const std::vector<MergedAxis>& axes)
{
    return {.inSize = CollectSizes(axes), .inStride = CollectStrides(axes), .outSize = CollectSizes(axes)};
}

Geometry Geometry::OfWindows(const Site& site)
{
    const Operand& image = site.inputs[0];
    const auto [sliding, size] = GetSliding(site.head);
    Geometry geometry = {.isTransposed = site.head.GetKind() == LayerKind::TransposedConvolution};
    std::size_t k = 0;
    bool isPointwise = true;
    for (unsigned axis = image.Rank() - 2; axis-- > 0;)
    {
        const int in = image.Size(axis + 1);
        const int out = site.output.Size(axis + 1);
        const bool staysPut =
            size[axis] == 1 && in == out && sliding.padBefore[axis] == 0 && (in == 1 || sliding.stride[axis] == 1);
        isPointwise &= staysPut;
        if (staysPut && in == 1)
            continue;
        geometry.inSize[k] = in;
        geometry.inStride[k] = image.strides[axis + 1];
        geometry.outSize[k] = out;
        geometry.window[k] = static_cast<int>(size[axis]);
        geometry.stride[k] = static_cast<int>(sliding.stride[axis]);
        geometry.dilation[k] = static_cast<int>(sliding.dilation[axis]);
        geometry.pad[k] = static_cast<int>(sliding.padBefore[axis]);
        ++k;
    }
    geometry.inSize[3] = geometry.outSize[3] = image.Size(0);
    geometry.inStride[3] = image.strides[0];
    return isPointwise ? OfPointwise(MergeAxes(image.info.GetShape(), image.Rank() - 1, {image.strides})) : geometry;
}

int Geometry::CountRunsPerLine(int length) const
{
    const int phases = isTransposed ? std::min(stride[0], outSize[0]) : 1;
    return phases * static_cast<int>(DivideUp(DivideUp(outSize[0], phases), length));
}

std::string RefuseWindows(const Layer& layer)
{
    const auto [window, size] = GetSliding(layer);
    const TensorShape& result = layer.GetOutputs()[0].info.GetShape();
    for (unsigned axis = 0; axis + 2 < result.GetNumDimensions(); ++axis)
    {
        // The last run of a line may reach past its end, and no position may come near NOWHERE.
        const double reach = (result[axis + 1] + 2.0 * MaxRunLength) * window.stride[axis] +
                             static_cast<double>(size[axis]) * window.dilation[axis] + window.padBefore[axis];
        if (reach >= 0x1p30)
            return "its windows reach further than GpuAcc's 32-bit positions";
    }
    return RefuseEmptyInputs(layer);
}

std::string RefuseEmptyInputs(const Layer& layer)
{
    const auto isEmpty = [](const Port& port) { return port.info.GetNumElements() == 0; };
    return !isEmpty(layer.GetOutputs()[0]) && std::ranges::any_of(layer.GetInputs(), isEmpty)
               ? "it has an empty input and a result that is not"
               : "";
}

void AddIndexing(Kernel& kernel) { kernel.Define("UNROLL", "_Pragma(\"unroll\")").Prepend(Indexing); }

void AddGeometry(Kernel& kernel, const Geometry& geometry, int runLength)
{
    AddIndexing(kernel);
    kernel.Define("ROWS", runLength)
        .Define("TRANSPOSED", geometry.isTransposed)
        .Prepend(Runs)
        .Ints("inSize", geometry.inSize)
        .Ints("inStride", geometry.inStride)
        .Ints("outSize", geometry.outSize)
        .Ints("window", geometry.window)
        .Ints("stride", geometry.stride)
        .Ints("dilation", geometry.dilation)
        .Ints("pad", geometry.pad)
        .Int("runsPerLine", geometry.CountRunsPerLine(runLength));
}

int ChooseVectorWidth(const DeviceLimits& limits, int channels)
{
    // Scalars lose little on a GPU, where neighbouring work-items' loads are joined.
    return limits.isCpu && channels % 8 == 0 ? 8 : channels % 4 == 0 ? 4 : 1;
}

std::int64_t CountBusyItems(const DeviceLimits& limits)
{
    // A GPU hides latency behind other work-items. Mali's cores, which lack local memory, hold fewer than others do.
    const int perUnit = limits.isCpu ? 1 : !limits.hasFastLocalMemory ? 256 : IsDesktop(limits) ? 512 : 1024;
    return std::int64_t{limits.computeUnits} * perUnit;
}

bool TakesStridedData(const Layer& /*layer*/, PortSide side, unsigned slot, const PerAxis<int>& /*strides*/)
{
    return side == PortSide::Input && slot == 0;
}

} // namespace ulna::opencl
