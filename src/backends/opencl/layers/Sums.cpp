#include "layers/Sums.hpp"

#include "Text.hpp"

#include <cstring>
#include <limits>

namespace ulna::opencl
{
namespace
{

/// The error of a float sum grows with its length, so a longer one is kept in blocks.
constexpr std::int64_t MostPlainTerms = 4096;

constexpr const char* Arithmetic = R"(
typedef VEC(SUM, COLUMNS) Sums;
#define LOAD_LANES(n, lanes) LOAD_PLAIN(n, lanes)
#define STORE_LANES(n, x, lanes) STORE_PLAIN(n, x, lanes)

/// Declares a vector of one value for each column. Past the first `count`, the last of those repeats.
#define BY_COLUMN(name, buffer, first, count) \
    VEC(buffer##_T, COLUMNS) name; \
    if ((count) >= COLUMNS) \
        name = LOAD(COLUMNS, buffer, first); \
    else \
    { \
        buffer##_T lanes[COLUMNS]; \
        for (int lane = 0; lane < COLUMNS; ++lane) \
            lanes[lane] = LOAD(1, buffer, (first) + min(lane, (count) - 1)); \
        name = LOAD_LANES(COLUMNS, lanes); \
    }

#define BEGIN_SUMS(channel, count) \
    DECLARE_ZEROS(channel, count); \
    Sums sums[ROWS], blocks[ROWS]; \
    int stepsDone = 0; \
    UNROLL for (int r = 0; r < ROWS; ++r) \
        sums[r] = blocks[r] = 0

#if IS_LONG
/// The next block starts from what adding this one has rounded away.
#define END_STEP \
    if ((++stepsDone & 255) == 0) \
    { \
        UNROLL for (int r = 0; r < ROWS; ++r) \
            ADD_TERM(Sums, blocks[r], sums[r], 0.0f); \
    }
#define END_SUMS UNROLL for (int r = 0; r < ROWS; ++r) sums[r] += blocks[r];
#else
#define END_STEP
#define END_SUMS
#endif

/// A partial tile is emitted from an array in one loop, so that the epilogue is not compiled again for each row.
#define EMIT_RUN(channel, count) \
    DECLARE_FINISH(channel, count); \
    if ((count) >= COLUMNS) \
    { \
        UNROLL for (int r = 0; r < ROWS; ++r) \
        { \
            if (at.x + r * OUT_STEP < outSize.x) \
                EMIT(COLUMNS, FINISH(sums[r]), row + r * OUT_STEP, channel); \
        } \
    } \
    else \
    { \
        EMITTED results[ROWS * COLUMNS]; \
        UNROLL for (int r = 0; r < ROWS; ++r) \
            STORE_LANES(COLUMNS, FINISH(sums[r]), results + r * COLUMNS); \
        _Pragma("unroll 1") for (int r = 0; r < ROWS && at.x + r * OUT_STEP < outSize.x; ++r) \
        { \
            _Pragma("unroll 1") for (int lane = 0; lane < (count); ++lane) \
                EMIT(1, results[r * COLUMNS + lane], row + r * OUT_STEP, (channel) + lane); \
        } \
    }
)";

/// The compiler fuses this where that is quick. fma() may be emulated, and mad() may be neither fused nor accurate.
constexpr const char* MultiplyAdd = R"(
Sums MultiplyAdd(Sums a, Sums b, Sums c)
{
#pragma OPENCL FP_CONTRACT ON
    return a * b + c;
}
)";

/// The float nearest to a + b, which may not fit an int. Both parts are exact, so their sum is the only rounding.
constexpr const char* AddInts = R"(
VEC(float, COLUMNS) AddBias(Sums a, Sums b)
{
    return CONVERT(float, COLUMNS, (a >> 8) + (b >> 8)) * 256.0f + CONVERT(float, COLUMNS, (a & 255) + (b & 255));
}
)";

/// Half of the range is left for the products, as on CpuRef.
constexpr const char* AddLongs = R"(
VEC(float, COLUMNS) AddBias(Sums a, Sums b)
{
    return CONVERT(float, COLUMNS, a + clamp(b, (Sums)(-(1L << 62)), (Sums)(1L << 62)));
}
)";

constexpr const char* PackBody = R"(
    const int place = get_global_id(0), k = get_global_id(1), matrix = get_global_id(2);
    const int tile = place / tileColumns, lane = place % tileColumns;
    const int group = tile / tilesPerGroup, column = tile % tilesPerGroup * tileColumns + lane;
    const int from = matrix * fromStride.z + (group * columns + column) * fromStride.x + k * fromStride.y;
    packed[matrix * matrixStride + tile * tileStride + k * depthStride + lane] =
        column < columns ? LOAD(1, weights, from) : 0;
)";

int CountChannels(const Site& site) { return site.output.Size(site.output.Rank() - 1); }

/// An absent bias is a buffer of zeros, so that it needs no program of its own.
void AddBias(Kernel& kernel, const Site& site, DataType type)
{
    if (site.inputs.size() == 3)
    {
        kernel.Tensor("bias", site.inputs[2]);
        return;
    }
    const std::size_t bytes = std::size_t{GetDataTypeSize(type)} * CountChannels(site);
    kernel.Buffer("bias", {.type = type, .pack = [bytes] { return Bytes(bytes); }, .asHalves = site.usesHalves});
}

void AddFloatSums(Kernel& kernel, const Site& site)
{
    AddBias(kernel, site, DataType::Float32);
    kernel.Define("DECLARE_ZEROS(channel, count)", "const float dataZero = 0.0f, weightZero = 0.0f")
        .Define("DECLARE_FINISH(channel, count)", "BY_COLUMN(biases, bias, channel, count)")
        .Define("FINISH(x)", "((x) + biases)");
}

void AddQuantizedSums(Kernel& kernel, const Site& site, bool isWide)
{
    const TensorInfo& data = site.inputs[0].info;
    const TensorInfo& weights = site.inputs[1].info;
    const auto findFactors = [data, weights, scale = site.HeadResult().GetQuantizationScale(),
                              channels = CountChannels(site)] {
        std::vector<float> factors(channels);
        for (unsigned channel = 0; channel < factors.size(); ++channel)
            factors[channel] = data.GetQuantizationScale() * weights.GetQuantizationScale(channel) / scale;
        return ToBytes(factors);
    };
    AddBias(kernel, site, DataType::Signed32);
    // Most weights have no offset, and a literal 0 takes a subtraction out of the inner loop.
    if (weights.GetQuantizationOffset() == 0)
        kernel.Define("weightZero", 0);
    else
        kernel.Int("weightZero", weights.GetQuantizationOffset());
    kernel.Int("dataZero", data.GetQuantizationOffset())
        .Buffer("factor", {DataType::Float32, findFactors})
        .Define("DECLARE_ZEROS(channel, count)", "")
        .Define("DECLARE_FINISH(channel, count)",
                "BY_COLUMN(biases, bias, channel, count) BY_COLUMN(factors, factor, channel, count)")
        .Define("FINISH(x)", "(AddBias(x, CONVERT(SUM, COLUMNS, biases)) * factors)")
        .Prepend(isWide ? AddLongs : AddInts);
}

void AddPlainSums(Kernel& kernel, const Site& site)
{
    kernel.Tensor("dataOffset", site.inputs[2])
        .Tensor("weightOffset", site.inputs[3])
        .Int("hasOffsetByColumn", site.inputs[3].Rank())
        .Define("DECLARE_ZEROS(channel, count)", R"(
            BY_COLUMN(offsets, weightOffset, (hasOffsetByColumn ? channel : 0), (hasOffsetByColumn ? count : 1))
            const Sums weightZero = CONVERT(SUM, COLUMNS, offsets);
            const SUM dataZero = dataOffset[0])")
        .Define("DECLARE_FINISH(channel, count)", "")
        .Define("FINISH(x)", "CONVERT(int, COLUMNS, x)");
}

bool NeedsWideSums(const Site& site, std::int64_t terms)
{
    const auto span = [&](std::size_t k) {
        return (std::int64_t{1} << 8 * GetDataTypeSize(site.inputs[k].info.GetDataType())) - 1;
    };
    const bool hasWideBias = site.inputs.size() == 3 && site.inputs[2].info.GetDataType() == DataType::Signed64;
    return hasWideBias || terms > std::numeric_limits<std::int32_t>::max() / (span(0) * span(1));
}

/// From one column to the next, one step of the depth, and one matrix.
Int4 GetSourceStrides(const WeightLayout& layout)
{
    const int columns = layout.groups * layout.columns;
    return {layout.areColumnsOuter ? layout.depth : 1, layout.areColumnsOuter ? 1 : columns, columns * layout.depth};
}

template <std::size_t ElementSize>
Bytes Pack(const std::byte* weights, const WeightLayout& layout)
{
    const Int4 from = GetSourceStrides(layout);
    const std::size_t step = layout.GetDepthStride();
    Bytes packed(ElementSize * layout.matrices * layout.GetMatrixStride());
    for (int matrix = 0; matrix < layout.matrices; ++matrix)
    {
        for (int channel = 0; channel < layout.groups * layout.columns; ++channel)
        {
            const int column = channel % layout.columns;
            const int tile = channel / layout.columns * layout.CountTilesPerGroup() + column / layout.tileColumns;
            const int source = matrix * from[2] + channel * from[0];
            const int target =
                matrix * layout.GetMatrixStride() + tile * layout.GetTileStride() + column % layout.tileColumns;
            for (int k = 0; k < layout.depth; ++k)
                std::memcpy(&packed[ElementSize * (target + k * step)], weights + ElementSize * (source + k * from[1]),
                            ElementSize);
        }
    }
    return packed;
}

Packed PackAtLoad(const Site& site, const WeightLayout& layout)
{
    const ConstantPtr& constant = site.inputs[1].constant;
    const DataType type = site.inputs[1].info.GetDataType();
    const unsigned size = GetDataTypeSize(type);
    const auto pack = [constant, layout,
                       packAs = size == 1   ? Pack<1>
                                : size == 2 ? Pack<2>
                                            : Pack<4>] {
        return packAs(static_cast<const std::byte*>(constant->Read().get()), layout);
    };
    // Without panels, all tile widths that pad a group to the same size give the same bytes, and so share one packing.
    const std::string packing =
        Format("tiles {} {} {} {} {} {} {}", layout.matrices, layout.groups, layout.columns, layout.depth,
               layout.areColumnsOuter, layout.GetMatrixStride(), layout.GetDepthStride());
    return {type, pack, {constant}, packing, site.usesHalves};
}

Kernel PackAtRunTime(const Operand& weights, DataType type, const WeightLayout& layout)
{
    Kernel kernel("pack_weights", PackBody);
    const auto size = [](int count) { return static_cast<std::size_t>(count); };
    kernel.Tensor("weights", weights)
        .Scratch("packed", type, 0, size(layout.matrices) * layout.GetMatrixStride())
        .Ints("fromStride", GetSourceStrides(layout))
        .Int("columns", layout.columns)
        .Int("tileColumns", layout.tileColumns)
        .Int("tilesPerGroup", layout.CountTilesPerGroup())
        .Int("tileStride", layout.GetTileStride())
        .Int("depthStride", layout.GetDepthStride())
        .Int("matrixStride", layout.GetMatrixStride())
        .Items({size(layout.CountTiles() * layout.tileColumns), size(layout.depth), size(layout.matrices)});
    return kernel;
}

} // namespace

void AddSums(Kernel& kernel, const Site& site, int columns, std::int64_t terms)
{
    const bool isFloat = IsFloatType(site.inputs[0].info.GetDataType());
    const bool isWide = !isFloat && NeedsWideSums(site, terms);
    kernel.Tensor("data", site.inputs[0])
        .Define("COLUMNS", columns)
        .Define("IS_LONG", isFloat && terms > MostPlainTerms)
        .Define("SUM", isFloat  ? "float"
                       : isWide ? "long"
                                : "int")
        .Define("MULTIPLY_ADD", isFloat || isWide ? "MultiplyAdd" : "mad24")
        .Prepend(Arithmetic)
        .Prepend(MultiplyAdd);
    if (isFloat)
        AddFloatSums(kernel, site);
    else if (site.inputs[0].info.IsQuantized())
        AddQuantizedSums(kernel, site, isWide);
    else
        AddPlainSums(kernel, site);
    AddEpilogue(kernel, site);
}

std::vector<Kernel> WithWeights(Kernel kernel, const Site& site, const WeightLayout& layout)
{
    const Operand& weights = site.inputs[1];
    const bool isFloat = IsFloatType(weights.info.GetDataType());
    std::vector<Kernel> launches;
    // Some compilers split vloadn() into scalar loads, since it promises no alignment. Packed weights have it.
    bool isAligned = true;
    if (weights.constant)
    {
        kernel.Buffer("weights", PackAtLoad(site, layout));
        isAligned = !(isFloat && site.usesHalves);
    }
    else if (!layout.areColumnsOuter && !layout.isInPanels && layout.columns % layout.tileColumns == 0)
    {
        kernel.Tensor("weights", weights);
        isAligned = false;
    }
    else
    {
        const DataType type = isFloat ? DataType::Float32 : weights.stored;
        launches.push_back(PackAtRunTime(weights, type, layout));
        kernel.Scratch("weights", type, 0, std::uint64_t{1} * layout.matrices * layout.GetMatrixStride());
    }
    kernel.Int("tileStride", layout.GetTileStride())
        .Int("depthStride", layout.GetDepthStride())
        .Define("STORED_WEIGHTS(at)",
                isAligned ? "*(global const VEC(weights_T, COLUMNS)*)(weights + (at))" : "LOAD(COLUMNS, weights, at)")
        .Define("WEIGHTS(at)", "(CONVERT(SUM, COLUMNS, STORED_WEIGHTS(at)) - weightZero)");
    launches.push_back(std::move(kernel));
    return launches;
}

} // namespace ulna::opencl
