#include "backends/cpu/fusion/DepthFirstPlanner.hpp"

#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/workloads/conv/Winograd.hpp"

#include <limits>

namespace ulna::cpu
{
namespace
{

/// A group's rings and weights leave room for its input and output to stream through a second-level cache of 512 KiB.
constexpr double CacheBudget = 320 * 1024;
/// A smaller tensor stays in that cache anyway.
constexpr double CachedTensor = 192 * 1024;
/// What a thread can count on in the last cache, which it shares.
constexpr double LastCache = 4 * 1024 * 1024;
// What it costs to write a byte and read it back, through the last cache and through memory.
constexpr double CyclesPerSpilledByte = 0.15;
constexpr double CyclesPerMemoryByte = 0.5;
constexpr double CyclesPerBarrier = 3000;
/// To start a stage on some rows.
constexpr double CyclesPerBand = 200;
/// Enough for full tiles, and to make the cost of starting small.
constexpr Size PixelsAtOnce = 48;

bool IsFloatImage(const Layer& layer)
{
    const auto suits = [](const TensorInfo& info) {
        return info.GetDataType() == DataType::Float32 && info.GetNumDimensions() == 4 && info.GetNumElements() > 0;
    };
    return !layer.GetInputs().empty() && suits(layer.GetInputs()[0].info) && suits(layer.GetOutputs()[0].info);
}

/// Its source, which is not broadcast, may be either input.
bool IsElementwise(const Layer& layer)
{
    return (layer.GetKind() == LayerKind::Unary || layer.GetKind() == LayerKind::Binary) &&
           CyclesPerVector(layer) > 0 &&
           layer.GetInputs()[SourceOf(layer)].info.GetShape() == layer.GetOutputs()[0].info.GetShape();
}

bool IsPointwise(const Layer& layer)
{
    const auto* convolution = layer.As<ConvolutionDescriptor>();
    if (!convolution)
        return false;
    const TensorShape& weights = layer.GetInputs()[1].info.GetShape();
    const Window& window = convolution->window;
    return weights[1] == 1 && weights[2] == 1 && window.stride[0] == 1 &&
           (window.padBefore[0] | window.padBefore[1] | window.padAfter[0] | window.padAfter[1]) == 0;
}

/// What a group costs beyond its layers' own arithmetic, summed over the threads. Infinite if it does not fit.
double CostOf(Span<RowLayerShape> group, double batch, Size threads)
{
    const RowLayerShape& first = group[0];
    const auto count = static_cast<double>(threads);
    double cycles = threads > 1 ? CyclesPerBarrier * count : 0;
    if (first.inputBytes > CachedTensor * count)
        cycles += first.inputBytes * (first.inputBytes > LastCache ? CyclesPerMemoryByte : CyclesPerSpilledByte);
    if (group.size() == 1)
        return cycles;

    // Where two threads' bands meet, both compute the rows that their windows share. Helping adds a seam or so.
    const double seams = threads > 1 ? count : 0;
    double weights = first.weightBytes;
    double rings = 0;
    double passed = 0;
    Size shared = 0;
    for (std::size_t k = group.size(); k-- > 1;)
    {
        const RowLayerShape& stage = group[k];
        weights += stage.weightBytes;
        rings += static_cast<double>(stage.RingBytes());
        passed += stage.inputBytes;
        shared = std::max<Size>((shared - 1) * stage.window.stride + stage.window.Extent(), 0);
        shared = std::min(shared, stage.inputHeight);
        cycles += seams * static_cast<double>(shared) * group[k - 1].cyclesPerRow +
                  batch * CyclesPerBand * static_cast<double>(DivideUp(stage.height, stage.rowsAtOnce));
    }
    const bool hasRowsForAll = batch * static_cast<double>(group[group.size() - 1].height) >= 4 * count;
    if (!hasRowsForAll || weights > CacheBudget || rings > LastCache)
        return std::numeric_limits<double>::infinity();
    return cycles + (weights + rings > CacheBudget ? passed * CyclesPerSpilledByte : 0);
}

} // namespace

std::size_t SourceOf(const Layer& layer)
{
    return layer.GetKind() == LayerKind::Binary &&
           layer.GetInputs()[0].info.GetShape() != layer.GetOutputs()[0].info.GetShape();
}

RowLayerShape::RowLayerShape(const Layer& layer, const Kernels& kernels)
{
    const TensorInfo& source = layer.GetInputs()[SourceOf(layer)].info;
    const Image input(source.GetShape());
    const Image output(layer.GetOutputs()[0].info.GetShape());
    inputHeight = input.height;
    height = output.height;
    inputBytes = static_cast<double>(source.GetNumBytes());
    double cyclesPerVector = IsElementwise(layer) ? CyclesPerVector(layer) : 1;
    if (!IsElementwise(layer))
    {
        window = WindowAlong(layer, 0);
        const bool isProduct = layer.GetKind() == LayerKind::Convolution && !IsDepthwise(layer);
        const double each = isProduct ? layer.GetInputs()[1].info.GetShape()[3] / 2.0 : 1;
        cyclesPerVector += static_cast<double>(window.size) * static_cast<double>(WindowAlong(layer, 1).size) * each;
    }
    if (layer.GetKind() == LayerKind::Convolution)
        weightBytes = static_cast<double>(layer.GetInputs()[1].info.GetNumBytes());
    cyclesPerRow = cyclesPerVector * static_cast<double>(output.width * DivideUp(output.channels, kernels.lanes));
    // A window takes a row at a time at full speed, but asks for enough of them to fill the tiles before it.
    const Size pixelsPerRow = std::max(output.width, input.width * window.stride);
    rowsAtOnce = std::min(DivideUp(PixelsAtOnce, std::max<Size>(pixelsPerRow, 1)), height);
    ringRows = std::min((rowsAtOnce - 1) * window.stride + window.Extent(), inputHeight);
    // Pixels that lie a large power of two apart would all fall into a few of the cache's sets.
    ringPixelStride = input.channels + (input.channels % 128 == 0 ? 16 : 0);
    ringRowStride = input.width * ringPixelStride;
}

std::pair<Size, Size> RowLayerShape::InputRows(Size begin, Size end) const
{
    const Size first = std::clamp<Size>(window.First(begin), 0, inputHeight);
    return {first, std::clamp(window.First(end - 1) + window.Extent(), first, inputHeight)};
}

bool CanStartBands(const Layer& layer, const Kernels& kernels)
{
    return IsFloatImage(layer) && !HasVaryingFilters(layer) &&
           (layer.GetKind() == LayerKind::Pooling || IsElementwise(layer) ||
            (layer.GetKind() == LayerKind::Convolution && ChooseWinogradTile(layer, kernels) == 0));
}

bool CanContinueBands(const Layer& layer, ValueId source)
{
    if (!IsFloatImage(layer) || HasVaryingFilters(layer))
        return false;
    const Port& port = layer.GetInputs()[layer.GetKind() == LayerKind::Binary && layer.GetInputs()[1].value == source];
    if (IsElementwise(layer))
        return port.info.GetShape() == layer.GetOutputs()[0].info.GetShape();
    return port.value == source && (layer.GetKind() == LayerKind::Pooling || IsDepthwise(layer) || IsPointwise(layer));
}

std::vector<std::size_t> CutIntoBands(const std::vector<const Layer*>& line, const Kernels& kernels, Size threads)
{
    if (line.size() == 1)
        return {1};
    std::vector<RowLayerShape> stages;
    stages.reserve(line.size());
    for (const Layer* layer : line)
        stages.emplace_back(*layer, kernels);
    const double batch = line.front()->GetInputs()[0].info.GetShape()[0];

    // For each layer, the least cost of the line from there on, and the length of the group that it then starts.
    std::vector<double> costs(line.size() + 1);
    std::vector<std::size_t> best(line.size());
    for (std::size_t begin = line.size(); begin-- > 0;)
    {
        for (std::size_t length = 1; length <= std::min(MaxStages, line.size() - begin); ++length)
        {
            const double cost = CostOf({&stages[begin], length}, batch, threads) + costs[begin + length];
            if (length == 1 || cost < costs[begin])
            {
                costs[begin] = cost;
                best[begin] = length;
            }
        }
    }
    std::vector<std::size_t> lengths;
    for (std::size_t begin = 0; begin < line.size(); begin += best[begin])
        lengths.push_back(best[begin]);
    return lengths;
}

} // namespace ulna::cpu
