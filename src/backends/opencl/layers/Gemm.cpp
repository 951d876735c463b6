// Convolution, transposed convolution and matrix multiplication, as one implicit-GEMM kernel.
//
// Each work-item keeps a tile of accumulators in registers: a run of pixels by a vector of output channels. It reads
// the image in place, with no im2col buffer. A matrix product is treated as a convolution with one tap, whose weights
// may vary along its outer axes.
#include "layers/Sums.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace ulna::opencl
{
namespace
{

/// Adjacent work-items take adjacent tiles of the same run, so their weight loads and their stores are coalesced, and
/// their data loads are one broadcast. Nothing is staged in local memory: Mali has none, and on recent desktop GPUs it
/// is the same memory as the L1 cache.
constexpr const char* Body = R"(
#if SPLITS == 1
    const int tile = get_global_id(0), firstStep = 0, steps = depth;
#else
    // Every work-item must reach the barrier, so those past the end repeat the last tile.
    const int tile = min((int)get_global_id(0), tiles - 1);
    const int share = (depth + 4 * SPLITS - 1) / (4 * SPLITS) * 4;
    const int firstStep = min((int)get_local_id(1) * share, depth), steps = min(share, depth - firstStep);
#endif
    const int group = Quotient(tile, tilesPerGroup), column = (tile - group * tilesPerGroup) * COLUMNS;
    const int channel = group * columns + column, count = columns - column;
    BEGIN_RUN(SPLITS == 1 ? get_global_id(1) : get_group_id(1));
    BEGIN_SUMS(channel, count);

    // Away from the image's edges, a whole row of the window is contiguous in memory.
    const int start = LOCATE(x, 0);
    const bool isWhole = joinsTaps && start >= 0 && start + (ROWS - 1) * IN_STEP + window.x <= inSize.x;
    const int tapsAtOnce = isWhole ? window.x : 1, length = tapsAtOnce * steps;
    FOR_EACH_WINDOW_LINE
    {
        for (int tap = 0; tap < window.x; tap += tapsAtOnce)
        {
            const int x = LOCATE(x, tap);
            if (TRANSPOSED && x == NOWHERE)
                continue;
            // A pixel outside the image reads zeros, so that the inner loop tests nothing.
            global const STORED* pixels[ROWS];
            SUM zero[ROWS];
            UNROLL for (int r = 0; r < ROWS; ++r)
            {
                const int position = x + r * IN_STEP;
                const bool inside = INSIDE(x, position);
                pixels[r] = inside ? data + (LINE + position * inStride.x + group * depth + firstStep) : zeros;
                zero[r] = inside ? dataZero : 0;
            }
            int next = Dot(at, matrixStride) + tile * tileStride + ((FIRST_TAP + tap) * depth + firstStep) * depthStride;
#define STEP(value) \
    { \
        const Sums weight = WEIGHTS(next); \
        next += depthStride; \
        UNROLL for (int r = 0; r < ROWS; ++r) \
            sums[r] = MULTIPLY_ADD((Sums)(value - zero[r]), weight, sums[r]); \
        END_STEP \
    }
            int k = 0;
#if LOADS_VECTORS
            for (; k + 4 <= length; k += 4)
            {
                VEC(data_T, 4) four[ROWS];
                UNROLL for (int r = 0; r < ROWS; ++r)
                    four[r] = data_LOAD(4, pixels[r] + k);
                STEP(four[r].x) STEP(four[r].y) STEP(four[r].z) STEP(four[r].w)
            }
#endif
            for (; k < length; ++k)
                STEP(data_LOAD(1, pixels[r] + k))
        }
    }
    END_SUMS

#if SPLITS > 1
    local Sums shares[SPLITS][ROWS][LANES];
    UNROLL for (int r = 0; r < ROWS; ++r)
        shares[get_local_id(1)][r][get_local_id(0)] = sums[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(1) > 0 || get_global_id(0) >= tiles)
        return;
    for (int split = 1; split < SPLITS; ++split)
    {
        UNROLL for (int r = 0; r < ROWS; ++r)
            sums[r] += shares[split][r][get_local_id(0)];
    }
#endif
    EMIT_RUN(channel, count);
)";

constexpr int MaxTileColumns = 16;
/// The neighbouring tiles that a work-group takes when it splits the depth.
constexpr int Lanes = 8;

struct GemmProblem
{
    Geometry geometry;
    WeightLayout weights;
    Int4 matrixIndexStride = {}; ///< The stride, in weight matrices, of each output axis.

    /// Of one tap.
    int GetDepth() const { return weights.depth / geometry.CountTaps(); }
};

struct Tile
{
    int rows;
    int columns;
    /// Split-K: this many work-items share the depth, when there are too few tiles to fill the device.
    int splits = 1;
    /// For CPU devices: weights are packed in panels, and data is loaded one scalar at a time, because a CPU broadcasts
    /// from memory for free.
    bool isForCpu = false;
};

bool Fits(const Tile& tile, const DeviceLimits& limits)
{
    const auto splits = static_cast<std::size_t>(tile.splits);
    const std::size_t sums = Lanes * splits * tile.rows * tile.columns;
    return splits == 1 || (Lanes * splits <= limits.groupItems && Lanes <= limits.groupSize[0] &&
                           splits <= limits.groupSize[1] && sums * sizeof(std::int64_t) <= limits.localBytes);
}

std::vector<Tile> ListTiles(const DeviceLimits& limits)
{
    // Twelve vectors of accumulators leave four of AVX2's sixteen registers for the operands.
    if (limits.isCpu)
        return {{6, 16, 1, true}, {4, 16, 1, true}, {1, 16, 1, true}, {8, 8, 1, true}};
    // Mali gives a work-item at most 64 registers, Adreno has room for 32 accumulators, and a desktop GPU for 64.
    std::vector<Tile> tiles = {{4, 4}, {2, 4}, {1, 4}, {4, 4, 4}, {4, 4, 16}, {1, 4, 4}, {1, 4, 16}};
    if (limits.hasFastLocalMemory)
        tiles.push_back({8, 4});
    if (IsDesktop(limits))
        tiles.push_back({8, 8});
    std::erase_if(tiles, [&](const Tile& tile) { return !Fits(tile, limits); });
    return tiles;
}

/// Estimates the run time, in units of one multiply-add. Padding counts as work, and so does any part of the device
/// that is left idle.
double EstimateCost(const GemmProblem& gemm, const Tile& tile, const DeviceLimits& limits)
{
    const double sums = tile.rows * tile.columns;
    // A CPU loads while it multiplies, but is bound by FMA latency unless it has eight independent accumulator vectors.
    // A GPU loads one number in about the time of two multiplications.
    const double step =
        limits.isCpu ? std::max(sums, 64.0) + tile.rows + tile.columns / 2.0 : sums + 2.0 * (tile.rows + tile.columns);
    const double perTap = 16.0 * tile.rows + step * static_cast<double>(DivideUp(gemm.GetDepth(), tile.splits));
    const double perItem = 100 + 4 * sums * tile.splits + perTap * gemm.geometry.CountTaps();

    const std::int64_t tiles = gemm.weights.groups * DivideUp(gemm.weights.columns, tile.columns);
    const std::int64_t perRun = tile.splits == 1 ? tiles : DivideUp(tiles, Lanes) * Lanes * tile.splits;
    return perItem * static_cast<double>(std::max(perRun * gemm.geometry.CountRuns(tile.rows), CountBusyItems(limits)));
}

Tile ChooseTile(const GemmProblem& gemm, const Site& site)
{
    const DeviceLimits& limits = site.limits;
    if (Tile wanted = {site.tile[0], site.tile[1], site.tile[2]}; wanted.rows > 0)
    {
        while (!Fits(wanted, limits))
            wanted.splits /= 2;
        return wanted;
    }
    return std::ranges::min(ListTiles(limits), {}, [&](const Tile& tile) { return EstimateCost(gemm, tile, limits); });
}

/// Whether to treat a row of the window as one longer tap. This pays when a tap has so few channels that locating its
/// pixels takes as long as multiplying them.
bool JoinsTaps(const GemmProblem& gemm, const Tile& tile)
{
    const Geometry& geometry = gemm.geometry;
    return gemm.GetDepth() < 16 && tile.splits == 1 && !geometry.isTransposed && geometry.dilation[0] == 1 &&
           geometry.inStride[0] == gemm.GetDepth();
}

std::vector<Kernel> Describe(const Site& site, GemmProblem gemm, const char* name)
{
    const Tile tile = ChooseTile(gemm, site);
    WeightLayout& layout = gemm.weights;
    layout.tileColumns = tile.columns;
    layout.isInPanels = tile.isForCpu;
    Int4 matrixStride = gemm.matrixIndexStride;
    for (int& stride : matrixStride)
        stride *= layout.GetMatrixStride();

    const DataType stored = site.inputs[0].stored;
    const std::size_t zeros = std::size_t{GetDataTypeSize(stored)} * gemm.GetDepth();
    Kernel kernel(name, Body);
    AddGeometry(kernel, gemm.geometry, tile.rows);
    AddSums(kernel, site, tile.columns, layout.depth);
    kernel.Define("STORED", GetTypeName(stored))
        .Define("SPLITS", tile.splits)
        .Define("LANES", Lanes)
        .Define("LOADS_VECTORS", !tile.isForCpu)
        .Buffer("zeros", {stored, [zeros] { return Bytes(zeros); }})
        .Int("depth", gemm.GetDepth())
        .Int("columns", layout.columns)
        .Int("tiles", layout.CountTiles())
        .Int("tilesPerGroup", layout.CountTilesPerGroup())
        .Int("joinsTaps", JoinsTaps(gemm, tile))
        .Ints("matrixStride", matrixStride);

    const auto runs = static_cast<std::size_t>(gemm.geometry.CountRuns(tile.rows));
    if (tile.splits == 1)
        kernel.Items({static_cast<std::size_t>(layout.CountTiles()), runs, 1});
    else
        kernel.Groups({static_cast<std::size_t>(DivideUp(layout.CountTiles(), Lanes)), runs, 1},
                      {Lanes, static_cast<std::size_t>(tile.splits), 1});
    return WithWeights(std::move(kernel), site, layout);
}

/// `columns` are those of one group, which packing fills up to whole tiles.
std::string RefusePackedSize(const TensorInfo& weights, std::uint64_t columns)
{
    const std::uint64_t padded =
        weights.GetNumElements() / std::max<std::uint64_t>(columns, 1) * (columns + MaxTileColumns);
    return padded > std::numeric_limits<std::int32_t>::max() ? "its packed weights would have over 2^31 elements" : "";
}

unsigned CountGroups(const Layer& layer)
{
    const auto* plain = layer.As<ConvolutionDescriptor>();
    return plain ? plain->groups : layer.As<TransposedConvolutionDescriptor>()->groups;
}

std::string RefuseConvolution(const Layer& layer)
{
    const TensorInfo& weights = layer.GetInputs()[1].info;
    const std::string reason = RefuseWindows(layer);
    return reason.empty() ? RefusePackedSize(weights, weights.GetShape()[0] / CountGroups(layer)) : reason;
}

std::vector<Kernel> DescribeConvolution(const Site& site)
{
    const Operand& weights = site.inputs[1];
    const auto groups = static_cast<int>(CountGroups(site.head));
    const int columns = weights.Size(0) / groups;
    const int depth = weights.Size(weights.Rank() - 1);
    // If each input channel has enough output channels to fill a tile, the GEMM kernel wastes nothing and is used
    // instead.
    if (depth == 1 && columns < 4)
        return DescribeDepthwise(site);
    const Geometry geometry = Geometry::OfWindows(site);
    const WeightLayout layout = {.groups = groups, .columns = columns, .depth = depth * geometry.CountTaps()};
    return Describe(site, {geometry, layout}, "convolution");
}

/// The output axes of a matrix product other than its columns, with a's strides in elements and b's in matrices. The
/// first axis is the one that runs follow, so b is constant along it.
std::vector<MergedAxis> WalkRows(const Layer& layer, const PerAxis<int>& strides)
{
    const TensorShape& b = layer.GetInputs()[1].info.GetShape();
    const TensorShape& result = layer.GetOutputs()[0].info.GetShape();
    const PerAxis<int> matrixStrides = GetDenseStrides(TensorShape(b.GetNumDimensions() - 2, b.begin()));
    std::vector<MergedAxis> axes = MergeAxes(result, result.GetNumDimensions() - 1, {strides, matrixStrides});
    if (axes[0].strides[1] != 0)
        axes.insert(axes.begin(), MergedAxis{1, {0, 0}});
    return axes;
}

bool TakesMatMulStrides(const Layer& layer, PortSide side, unsigned slot, const PerAxis<int>& strides)
{
    return TakesStridedData(layer, side, slot, strides) && WalkRows(layer, strides).size() <= Int4().size();
}

std::string RefuseMatMul(const Layer& layer)
{
    const TensorInfo& a = layer.GetInputs()[0].info;
    const TensorShape& result = layer.GetOutputs()[0].info.GetShape();
    if (a.GetDataType() != DataType::Float32 && !a.IsQuantized() && layer.GetInputs().size() != 4)
        return "GpuAcc multiplies matrices of float32, of quantized numbers and of bytes";
    if (a.GetNumElements() == 0 || result.GetNumElements() == 0)
        return RefuseEmptyInputs(layer);
    if (!TakesMatMulStrides(layer, PortSide::Input, 0, GetDenseStrides(a.GetShape())))
        return "its batch axes broadcast in more than three different stretches";
    return RefusePackedSize(layer.GetInputs()[1].info, result[result.GetNumDimensions() - 1]);
}

std::vector<Kernel> DescribeMatMul(const Site& site)
{
    const unsigned last = site.output.Rank() - 1;
    const std::vector<MergedAxis> axes = WalkRows(site.head, site.inputs[0].strides);
    WeightLayout layout = {.columns = site.output.Size(last),
                           .depth = site.inputs[0].Size(last),
                           .areColumnsOuter = site.head.As<MatMulDescriptor>()->transposeB};
    layout.matrices = static_cast<int>(site.inputs[1].info.GetNumElements()) / layout.columns / layout.depth;
    return Describe(site, {Geometry::OfPointwise(axes), layout, CollectStrides(axes, 1)}, "matmul");
}

constexpr Family ConvolutionFamily = {.refuse = RefuseConvolution,
                                      .describe = DescribeConvolution,
                                      .hasEpilogue = true,
                                      .takesStrides = TakesStridedData};
constexpr Family MatMulFamily = {
    .refuse = RefuseMatMul, .describe = DescribeMatMul, .hasEpilogue = true, .takesStrides = TakesMatMulStrides};

} // namespace

const Family* FindGemmFamily(LayerKind kind)
{
    switch (kind)
    {
        case LayerKind::Convolution:
        case LayerKind::TransposedConvolution: return &ConvolutionFamily;
        case LayerKind::MatMul: return &MatMulFamily;
        case LayerKind::Pooling: return &PoolingFamily;
        case LayerKind::Resize: return &ResizeFamily;
        case LayerKind::Reduce:
        case LayerKind::ArgReduce: return &ReductionFamily;
        default: return nullptr;
    }
}

} // namespace ulna::opencl
