#include "backends/cpu/workloads/conv/PlanarChoice.hpp"

#include "backends/cpu/workloads/Image.hpp"
#include "backends/cpu/workloads/conv/WinogradChoice.hpp"
#include "backends/cpu/workloads/gemm/Panels.hpp"

#include <cmath>

namespace ulna::cpu
{
namespace
{

// Cycles for each float. To measure them, profile a planar 1 x 1 convolution, and a Transpose, of a few megabytes.
constexpr double CyclesToCopy = 0.12;
constexpr double CyclesToInterleave = 0.4;
constexpr double CyclesToPick = 1; ///< One float at a time.
constexpr double CyclesToTranspose = 0.8;

/// A layer's sizes, for each group and each output pixel.
struct Costs
{
    double groups = 1;
    double channels = 1;
    double filters = 1;
    double taps = 1;
    double rowTaps = 1; ///< Along the width.
    double inputPixels = 1;
    /// How many pixels it copies to planes, and computes on them, counting the halo of a block and its padding.
    double copiedPixels = 1;
    double computedPixels = 1;
    double stride = 1; ///< Along the width.
};

Costs CostsOf(const Layer& layer)
{
    const TensorShape& input = layer.GetInputs()[0].info.GetShape();
    const TensorShape& output = layer.GetOutputs()[0].info.GetShape();
    const unsigned last = input.GetNumDimensions() - 1;
    const auto* pooling = layer.As<PoolingDescriptor>();
    const auto* transposed = layer.As<TransposedConvolutionDescriptor>();
    const Window& window = WindowOf(layer);
    Costs costs;
    costs.groups = pooling ? input[last] : transposed ? transposed->groups : layer.As<ConvolutionDescriptor>()->groups;
    costs.channels = input[last] / costs.groups;
    costs.filters = output[last] / costs.groups;
    for (unsigned axis = 0; axis + 1 < last; ++axis)
    {
        const double size = pooling ? pooling->size[axis] : layer.GetInputs()[1].info.GetShape()[axis + 1];
        const double stride = window.stride[axis];
        // Each phase of a transposed convolution has a stride of 1.
        const double taps = transposed ? std::ceil(size / stride) : size;
        const double step = transposed ? 1 : stride;
        const double outputs = std::ceil(output[axis + 1] / (transposed ? stride : 1));
        const double halo = std::floor((taps - 1) * window.dilation[axis] / step);
        const bool isWidth = axis + 2 == last;
        const double block = std::min(outputs, isWidth ? 1024 : std::max(8.0, 4 * halo));
        costs.taps *= taps;
        costs.inputPixels *= transposed ? 1 / stride : stride;
        costs.copiedPixels *= axis + 4 == last ? taps : std::min(step, taps) * (block + halo) / block;
        if (!isWidth)
            continue;
        costs.rowTaps = taps;
        costs.stride = stride;
        costs.computedPixels = last > 2 && output[axis] > 1 ? (block + halo) / block : 1;
    }
    return costs;
}

/// With vectors across the channels, or along the depth.
double CyclesAcross(const Layer& layer, const Kernels& kernels, const Costs& costs)
{
    const auto lanes = static_cast<double>(kernels.lanes);
    const double depth = costs.taps * costs.channels;
    if (layer.GetKind() == LayerKind::Pooling || IsDepthwise(layer))
    {
        const double leastChannels = kernels.narrower ? lanes / 2 : lanes;
        const bool slides = costs.rowTaps <= 7 && std::fmod(costs.rowTaps, 2) == 1 && costs.rowTaps > 1;
        const double each = costs.groups < leastChannels            ? 4
                            : layer.GetKind() == LayerKind::Pooling ? 1
                            : slides                                ? 0.7
                                                                    : 2.5;
        return std::ceil(costs.groups / lanes) * (depth * each + 4) / costs.groups;
    }
    const double segments = costs.groups > 1 ? costs.taps : costs.taps / costs.rowTaps;
    if (SuitsGemv(kernels, static_cast<Size>(costs.filters), static_cast<Size>(costs.taps),
                  static_cast<Size>(costs.channels)))
        return costs.filters * (0.7 * costs.taps * std::ceil(costs.channels / lanes) + 6) + 2 * segments;
    const double vectors = std::ceil(costs.filters / lanes);
    const double cycles = (depth + 4) * vectors * (vectors == 1 ? 0.65 : 0.55) + 1.5 * segments + 2;
    return ChooseWinogradTile(layer, kernels) > 0 ? 0.55 * cycles : cycles;
}

bool CanUsePlanes(const Layer& layer)
{
    const auto isFloat = [](const Port& port) {
        return port.info.GetDataType() == DataType::Float32 && port.info.GetNumElements() > 0;
    };
    const LayerKind kind = layer.GetKind();
    if (kind != LayerKind::Convolution && kind != LayerKind::TransposedConvolution && kind != LayerKind::Pooling)
        return false;
    return std::ranges::all_of(layer.GetInputs(), isFloat) && isFloat(layer.GetOutputs()[0]) &&
           !HasVaryingFilters(layer) &&
           (kind != LayerKind::Pooling || layer.GetInputs()[0].info.GetNumDimensions() == 4);
}

} // namespace

bool MovesChannels(const Layer& layer, bool toLast)
{
    const auto* transpose = layer.As<TransposeDescriptor>();
    const unsigned rank = transpose ? layer.GetInputs()[0].info.GetNumDimensions() : 0;
    bool moves =
        rank >= 3 && transpose->from[0] == 0 && transpose->from[toLast ? rank - 1 : 1] == (toLast ? 1 : rank - 1);
    for (unsigned axis = 1; moves && axis + 1 < rank; ++axis)
        moves = toLast ? transpose->from[axis] == axis + 1 : transpose->from[axis + 1] == axis;
    return moves;
}

bool SuitsPlanes(const Layer& layer, const Kernels& kernels, bool hasPlanarInput, bool hasPlanarOutput)
{
    if (!CanUsePlanes(layer))
        return false;
    const Costs costs = CostsOf(layer);
    const auto lanes = static_cast<double>(kernels.lanes);
    const double depth = costs.taps * costs.channels;
    const TensorShape& output = layer.GetOutputs()[0].info.GetShape();
    const double pixels = static_cast<double>(output.GetNumElements()) / output[0] / (costs.groups * costs.filters) *
                          std::min(costs.inputPixels, 1.0);
    // The kernels sum in float32, and a block's planes must stay in L2.
    const auto* pooling = layer.As<PoolingDescriptor>();
    const bool averages = pooling && pooling->function != PoolingFunction::Max;
    constexpr double mostPlanes = 256;
    if (depth > static_cast<double>(averages ? FewTaps : LongSum) || costs.channels * costs.copiedPixels > mostPlanes ||
        costs.filters > mostPlanes || pixels < 4 * lanes || (pooling && pooling->function > PoolingFunction::Average))
        return false;

    const bool isTransposed = layer.GetKind() == LayerKind::TransposedConvolution;
    const auto cyclesToMove = [&](bool isPlanar, double channels, bool isStrided) {
        if (isPlanar || channels == 1)
            return !isStrided ? CyclesToCopy : costs.stride == 2 && !isTransposed ? 2 * CyclesToCopy : CyclesToPick;
        // Pixels of a cache line or more are taken apart in several passes.
        if (channels >= 16)
            return CyclesToTranspose;
        return channels >= 4 || !isStrided ? CyclesToInterleave : CyclesToPick;
    };
    // A vector of pixels that is not aligned takes two loads, which few filters do not hide.
    const double perStep = costs.filters == 1 ? 1.1 : costs.filters == 2 ? 0.75 : 0.56;
    const double planar =
        costs.filters * (depth + 3) * perStep / lanes * costs.computedPixels +
        costs.channels * costs.copiedPixels *
            cyclesToMove(hasPlanarInput, costs.groups * costs.channels, costs.stride > 1 && !isTransposed) +
        costs.filters * cyclesToMove(hasPlanarOutput, costs.groups * costs.filters, costs.stride > 1 && isTransposed);
    const double transposes =
        (hasPlanarInput ? costs.channels * costs.inputPixels : 0) + (hasPlanarOutput ? costs.filters : 0);
    // The other way wins the close cases, since it can join a depth-first chain.
    return planar < 0.8 * (CyclesAcross(layer, kernels, costs) + transposes * CyclesToTranspose);
}

} // namespace ulna::cpu
