#include "backends/cpu/fusion/DepthFirstPlanner.hpp"

#include "backends/cpu/dispatch/CpuModel.hpp"
#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/workloads/conv/PlanarChoice.hpp"
#include "backends/cpu/workloads/conv/WinogradChoice.hpp"
#include "backends/cpu/workloads/gemm/weights/ShortWeights.hpp"

#include <limits>

namespace ulna::cpu
{
namespace
{

/// To start one layer of a chain on some rows. To measure it, profile a chain on an image of one column.
constexpr double CyclesPerStart = 200;
/// A layer computes about so many pixels at a time, which fills GEMM tiles and makes the cost of starting small.
constexpr Size PixelsAtOnce = 48;

/// Whether it takes and gives float images, and has no quicker or smaller way to run than by rows.
bool SuitsRows(const Layer& layer, const Kernels& kernels)
{
    const auto suits = [&](const TensorInfo& info) {
        const DataType type = info.GetDataType();
        return (type == DataType::Float32 || (type == DataType::Float16 && kernels.float16)) &&
               info.GetNumDimensions() == 4 && info.GetNumElements() > 0;
    };
    return !layer.GetInputs().empty() && suits(layer.GetInputs()[0].info) && suits(layer.GetOutputs()[0].info) &&
           !HasVaryingFilters(layer) && !SuitsPlanes(layer, kernels) && !RoundsWeights(layer, kernels);
}

/// Whether it has an elementwise kernel, and at least one input that is not broadcast.
bool IsElementwise(const Layer& layer)
{
    return CyclesPerVector(layer) > 0 &&
           layer.GetInputs()[SourceOf(layer)].info.GetShape() == layer.GetOutputs()[0].info.GetShape();
}

bool IsPointwise(const Layer& layer)
{
    const auto* convolution = layer.As<ConvolutionDescriptor>();
    if (!convolution)
        return false;
    const TensorShape& weights = layer.GetInputs()[1].info.GetShape();
    return weights[1] == 1 && weights[2] == 1 && convolution->window.stride[0] == 1 && !HasPadding(layer);
}

/// Line buffers and weights may take 5/8 of L2. The chain's input and output stream through the rest.
double CacheBudget() { return static_cast<double>(GetCpuModel().l2Bytes) * 5 / 8; }

/// Whether a tensor fits in that rest, and so stays in L2 even without fusion.
bool StaysCached(double bytes, Size threads)
{
    return bytes <= (static_cast<double>(GetCpuModel().l2Bytes) - CacheBudget()) * static_cast<double>(threads);
}

/// The cycles that a chain costs beyond its layers' own arithmetic, summed over the threads. It is infinite if the
/// chain does not fit in the caches, or has too few rows for the threads.
double CostOf(Span<RowLayerShape> part, double batch, Size threads)
{
    const CpuModel& cpu = GetCpuModel();
    const double cacheBudget = CacheBudget();

    const auto lastCache = static_cast<double>(cpu.lastCacheBytes);
    const RowLayerShape& first = part[0];
    const auto count = static_cast<double>(threads);
    double cycles = threads > 1 ? cpu.barrierCycles * count : 0;
    if (!StaysCached(first.inputBytes, threads))
        cycles += first.inputBytes * (first.inputBytes > lastCache ? cpu.memoryCyclesPerByte : cpu.spillCyclesPerByte);
    if (part.size() == 1)
        return cycles;

    // Where two threads' rows meet, both compute the rows that their windows share. There is about one such seam for
    // each thread, counting those made when one thread helps another.
    const double seams = threads > 1 ? count : 0;
    double weights = first.weightBytes;
    double buffers = 0;
    double passed = 0;
    Size shared = 0;
    for (std::size_t k = part.size(); k-- > 1;)
    {
        const RowLayerShape& layer = part[k];
        weights += layer.weightBytes;
        buffers += static_cast<double>(layer.BufferBytes());
        passed += layer.inputBytes;
        shared = std::max<Size>((shared - 1) * layer.window.stride + layer.window.Extent(), 0);
        shared = std::min(shared, layer.inputHeight);
        cycles += seams * static_cast<double>(shared) * part[k - 1].cyclesPerRow +
                  batch * CyclesPerStart * static_cast<double>(DivideUp(layer.height, layer.rowsAtOnce));
    }
    const bool hasRowsForAll = batch * static_cast<double>(part[part.size() - 1].height) >= 4 * count;
    if (!hasRowsForAll || weights > cacheBudget || buffers > lastCache)
        return std::numeric_limits<double>::infinity();
    return cycles + (weights + buffers > cacheBudget ? passed * cpu.spillCyclesPerByte : 0);
}

} // namespace

std::size_t SourceOf(const Layer& layer)
{
    return layer.GetKind() == LayerKind::Binary &&
           layer.GetInputs()[0].info.GetShape() != layer.GetOutputs()[0].info.GetShape();
}

RowLayerShape::RowLayerShape(const Layer& layer, const Kernels& kernels)
    : elementBytes(layer.GetOutputs()[0].info.GetDataType() == DataType::Float16 ? 2 : FloatSize),
      m_Lanes(kernels.lanes * FloatSize / elementBytes), m_HasWindow(!IsElementwise(layer))
{
    if (m_HasWindow)
    {
        window = WindowAlong(layer, 0);
        const bool isGemm = layer.GetKind() == LayerKind::Convolution && !IsDepthwise(layer);
        const double each = isGemm ? layer.GetInputs()[1].info.GetShape()[3] / 2.0 : 1;
        m_CyclesPerVector += static_cast<double>(window.size) * static_cast<double>(WindowAlong(layer, 1).size) * each;
    }
    else
        m_CyclesPerVector = CyclesPerVector(layer);
    if (layer.GetKind() == LayerKind::Convolution)
        weightBytes = static_cast<double>(layer.GetInputs()[1].info.GetNumBytes());
    Adapt(layer);
}

void RowLayerShape::Adapt(const Layer& layer)
{
    const TensorInfo& source = layer.GetInputs()[SourceOf(layer)].info;
    const Image input(source.GetShape());
    const Image output(layer.GetOutputs()[0].info.GetShape());
    if (m_HasWindow)
        window.Adapt(layer, 0);
    inputHeight = input.height;
    height = output.height;
    inputBytes = static_cast<double>(source.GetNumBytes());
    cyclesPerRow = m_CyclesPerVector * static_cast<double>(output.width * DivideUp(output.channels, m_Lanes));
    // A window kernel is at full speed with one row, but asks for enough rows to fill the GEMM tiles of the layer
    // before.
    const Size pixelsPerRow = std::max(output.width, input.width * window.stride);
    rowsAtOnce = std::min(DivideUp(PixelsAtOnce, std::max<Size>(pixelsPerRow, 1)), height);
    bufferRows = std::min((rowsAtOnce - 1) * window.stride + window.Extent(), inputHeight);
    // Pixels that lie a large power of two apart would all fall into a few of the cache's sets.
    bufferPixelStride = input.channels + (input.channels % 128 == 0 ? 16 : 0);
    bufferRowStride = input.width * bufferPixelStride;
}

std::pair<Size, Size> RowLayerShape::InputRows(Size begin, Size end) const
{
    const Size first = std::clamp<Size>(window.First(begin), 0, inputHeight);
    return {first, std::clamp(window.First(end - 1) + window.Extent(), first, inputHeight)};
}

bool CanStartChain(const Layer& layer, const Kernels& kernels)
{
    return SuitsRows(layer, kernels) &&
           (layer.GetKind() == LayerKind::Pooling || IsElementwise(layer) ||
            (layer.GetKind() == LayerKind::Convolution && ChooseWinogradTile(layer, kernels) == 0));
}

bool CanContinueChain(const Layer& layer, ValueId source, const Kernels& kernels)
{
    if (!SuitsRows(layer, kernels))
        return false;
    const Port& port = layer.GetInputs()[layer.GetKind() == LayerKind::Binary && layer.GetInputs()[1].value == source];
    if (IsElementwise(layer))
        return port.info.GetShape() == layer.GetOutputs()[0].info.GetShape();
    return port.value == source && (layer.GetKind() == LayerKind::Pooling || IsDepthwise(layer) || IsPointwise(layer));
}

bool HasPadding(const Layer& layer)
{
    const Window& window = WindowOf(layer);
    return (window.padBefore[0] | window.padBefore[1] | window.padAfter[0] | window.padAfter[1]) != 0;
}

bool HasOutgrownCuts(double bytesAtFirst, double bytes, Size threads)
{
    return bytes >= FarFactor * bytesAtFirst && bytes > static_cast<double>(GetCpuModel().lastCacheBytes) &&
           StaysCached(bytesAtFirst, threads);
}

SmallVector<std::size_t, 4> CutChain(Span<const Layer*> chain, const Kernels& kernels, Size threads)
{
    if (chain.size() == 1)
        return {1};
    std::vector<RowLayerShape> shapes;
    shapes.reserve(chain.size());
    for (const Layer* layer : chain)
        shapes.emplace_back(*layer, kernels);
    const double batch = chain[0]->GetInputs()[0].info.GetShape()[0];

    // For each layer, the least cost of the chain from there on, and the length of the part that it then starts.
    std::vector<double> costs(chain.size() + 1);
    std::vector<std::size_t> best(chain.size());
    for (std::size_t begin = chain.size(); begin-- > 0;)
    {
        for (std::size_t length = 1; length <= std::min(MaxChainLength, chain.size() - begin); ++length)
        {
            const double cost = CostOf({&shapes[begin], length}, batch, threads) + costs[begin + length];
            if (length == 1 || cost < costs[begin])
            {
                costs[begin] = cost;
                best[begin] = length;
            }
        }
    }
    SmallVector<std::size_t, 4> lengths;
    for (std::size_t begin = 0; begin < chain.size(); begin += best[begin])
        lengths.push_back(best[begin]);
    return lengths;
}

} // namespace ulna::cpu
