// The cost model that chooses between the direct convolution and Winograd's.
#include "backends/cpu/workloads/conv/WinogradChoice.hpp"

#include "backends/cpu/workloads/Quantized.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/conv/LineTiling.hpp"
#include "backends/cpu/workloads/gemm/Panels.hpp"
#include "backends/cpu/workloads/gemm/weights/ShortWeights.hpp"
#include "backends/cpu/workloads/gemm/weights/WeightOnlyWeights.hpp"

#include <cmath>
#include <limits>

namespace ulna::cpu
{
namespace
{

/// Longer filters have so many points that a block's would not stay in the cache.
constexpr unsigned MostLineTaps = 32;
/// Of a stride or a dilation. A dilation interleaves as many tiles, which all have to be computed.
constexpr unsigned MostLineStep = 1024;

/// The cycles of some arithmetic and of reading its weights, which overlap almost fully. Reading is free from L2.
double WithWeights(double arithmetic, double floats)
{
    const CpuModel& cpu = GetCpuModel();
    const double bytes = floats * FloatSize;
    const double reading = bytes > 2 * static_cast<double>(cpu.l2Bytes) ? bytes / cpu.memoryBytesPerCycle : 0;
    return std::max(arithmetic, reading) + std::min(arithmetic, reading) / 8;
}

/// A convolution whose filters are constant and read all the channels.
bool IsDenseConvolution(const Layer& layer)
{
    const auto* convolution = layer.As<ConvolutionDescriptor>();
    return convolution && convolution->groups == 1 && !IsDepthwise(layer) && !HasVaryingFilters(layer) &&
           layer.GetInputs()[1].info.GetNumElements() > 0 && layer.GetOutputs()[0].info.GetNumElements() > 0;
}

/// One way to transform a layer, for one image.
struct Method
{
    Size tile;
    double tiles;
    double points;
    double axes;   ///< That the transforms go along.
    double margin; ///< It must take less than this share of the direct way's time, or of the method before it.
};

/// Returns the quickest method's tile, or 0 if the direct way is quickest for so many pixels.
Size ChooseMethod(const Layer& layer, const Kernels& kernels, double pixels, std::initializer_list<Method> methods)
{
    const TensorShape& filter = layer.GetInputs()[1].info.GetShape();
    const Size channels = filter[filter.GetNumDimensions() - 1];
    const Size tapCount = static_cast<Size>(filter.GetNumElements()) / (filter[0] * channels);
    if (SuitsGemv(kernels, filter[0], tapCount, channels))
        return 0;
    const auto lanes = static_cast<double>(kernels.lanes);
    const auto taps = static_cast<double>(tapCount);
    const auto depth = static_cast<double>(channels);
    const double vectors = std::ceil(filter[0] / lanes);
    // A GEMM of under four rows is bound by latency and loads, and takes as long as one of four.
    const auto gemm = [&](double rows, double steps) { return steps * std::max(rows * vectors, 4 * vectors) / 2; };
    // Direct convolution is a little more accurate and takes less memory, so it wins the close cases and the small
    // ones.
    constexpr double leastCycles = 20000;
    // Larger weights also cost resident memory and time to load: each megabyte must save about 10 microseconds.
    // A model with weight-only quantization was made to be small, so there it must save about 300.
    const std::optional<WeightOnlyWeights> quantized = WeightOnlyWeights::Find(layer);
    const double cyclesPerByteMore = quantized ? 1 : 0.03;
    const double directBytes = taps * (quantized ? static_cast<double>(quantized->Bits()) / 8 : FloatSize);
    double best = WithWeights(gemm(pixels, taps * depth + 2), taps * depth * filter[0]);
    Size chosen = 0;
    for (const auto& [tile, tiles, points, axes, margin] : methods)
    {
        const double transforms = tiles * (60 + points * axes * (1.5 * std::ceil(depth / lanes) + 1.25 * vectors));
        const double cycles = WithWeights(points * gemm(tiles, depth + 3), points * depth * filter[0]) + transforms;
        const double cost = cycles + (points * FloatSize - directBytes) * depth * filter[0] * cyclesPerByteMore;
        if (cost < margin * best && cycles > leastCycles)
        {
            best = cost;
            chosen = tile;
        }
    }
    return chosen;
}

Size ChooseSquareTile(const Layer& layer, const Kernels& kernels)
{
    const TensorShape& output = layer.GetOutputs()[0].info.GetShape();
    const auto square = [&](Size tile) {
        return Method{tile, static_cast<double>(DivideUp<Size>(output[1], tile) * DivideUp<Size>(output[2], tile)),
                      static_cast<double>((tile + 2) * (tile + 2)), 2, 0.85};
    };
    return ChooseMethod(layer, kernels, static_cast<double>(output[1]) * output[2], {square(2), square(4)});
}

Size ChooseLineTile(const Layer& layer, const Kernels& kernels)
{
    const TensorShape& output = layer.GetOutputs()[0].info.GetShape();
    const unsigned axis = LineAxisOf(layer);
    const LineTiling tiling(WindowAlong(layer, axis));
    const double lines = axis == 0 ? 1 : output[1];
    const Size length = output[axis + 1];
    const auto tiles = static_cast<double>(DivideUp(length, tiling.Span()) * tiling.outputStep);
    return ChooseMethod(layer, kernels, lines * static_cast<double>(length),
                        {{LineTiling::Tile, lines * tiles, static_cast<double>(tiling.points), 1, 0.92}});
}

} // namespace

bool HasNarrowPadding(const Window& window)
{
    return std::max({window.padBefore[0], window.padBefore[1], window.padAfter[0], window.padAfter[1]}) <= 2;
}

bool SuitsWinograd(const Layer& layer)
{
    if (!IsDenseConvolution(layer))
        return false;
    const TensorShape& filter = layer.GetInputs()[1].info.GetShape();
    const Window& window = WindowOf(layer);
    return filter.GetNumDimensions() == 4 && filter[1] == 3 && filter[2] == 3 &&
           (window.stride[0] | window.stride[1] | window.dilation[0] | window.dilation[1]) == 1;
}

bool HasRowsApart(const Layer& layer)
{
    const Window& window = WindowOf(layer);
    return LineAxisOf(layer) == 0 || (window.stride[0] == 1 && window.padBefore[0] == 0 && window.padAfter[0] == 0);
}

bool SuitsLineWinograd(const Layer& layer)
{
    if (!IsDenseConvolution(layer))
        return false;
    const TensorShape& filter = layer.GetInputs()[1].info.GetShape();
    const unsigned axis = LineAxisOf(layer);
    const Window& window = WindowOf(layer);
    return (axis == 0 || (axis == 1 && filter[1] == 1)) && filter[axis + 1] > 1 && filter[axis + 1] <= MostLineTaps &&
           std::max(window.stride[axis], window.dilation[axis]) <= MostLineStep && HasRowsApart(layer);
}

Size ChooseWinogradTile(const Layer& layer, const Kernels& kernels)
{
    const TensorInfo& input = layer.GetInputs()[0].info;
    if (input.GetDataType() != DataType::Float32 || input.GetNumElements() == 0 || layer.GetOperation().IsStrict() ||
        RoundsWeights(layer, kernels))
        return 0;
    if (SuitsLineWinograd(layer))
        return ChooseLineTile(layer, kernels);
    return SuitsWinograd(layer) && HasNarrowPadding(WindowOf(layer)) ? ChooseSquareTile(layer, kernels) : 0;
}

Size ChooseIntegerWinogradTile(const Query& query)
{
    const FusedOp& op = query.op;
    // An int8 microkernel gains as much, with no transforms and no larger weights.
    const IntegerGemmKernels& kernels = query.integers.gemm;
    if (kernels.int8 || !kernels.winograd.microkernel || !SuitsWinograd(op.head) ||
        !IsQuantizedByte(op.Input(0).info) || !IsQuantizedByte(op.head.GetOutputs()[0].info) ||
        workload::integerGemm.check(query))
        return 0;
    // For F(2 x 2), four times a sum must fit in 32 bits, which leaves room for any bias that the requantizer's kernels
    // take. The transforms need whole vectors of channels. The weights grow 3.6 times, which pays only over enough
    // tiles, and it takes more tiles if they come from memory.
    constexpr Size mostChannels = std::numeric_limits<std::int32_t>::max() / (4 * 9 * 255 * 255);
    const Size channels = op.InputShape(0)[3];
    const TensorShape& output = op.OutputShape();
    const auto tiles = [&](Size tile) { return DivideUp<Size>(output[1], tile) * DivideUp<Size>(output[2], tile); };
    const auto isFar = [&](Size points) { return points * channels * output[3] * 2 > 2 * GetCpuModel().l2Bytes; };
    if (channels < WidenedSlack || channels > mostChannels || std::min(output[1], output[2]) < 3 ||
        tiles(2) < (isFar(16) ? 36 : 6))
        return 0;
    // For F(4 x 4), a point of the filter is up to 144 weights and must fit in 16 bits, and a result must fit in 26.
    const int zeroPoint = CodingOf(op.Input(1).info).offset;
    const Size weight = std::max(zeroPoint, 255 - zeroPoint);
    const bool isExact = 144 * weight < 1 << 15 && 9 * channels * 128 * weight < 1 << 25;
    // Its transforms take longer, so it must save a quarter of the products.
    return isExact && 4 * 36 * tiles(4) <= 3 * 16 * tiles(2) && tiles(4) >= (isFar(36) ? 36 : 12) ? 4 : 2;
}

Size WinogradTileOf(const Query& query)
{
    if (query.op.Input(0).info.IsQuantized())
        return ChooseIntegerWinogradTile(query);
    return ChooseWinogradTile(query.op.head, query.kernels);
}

} // namespace ulna::cpu
