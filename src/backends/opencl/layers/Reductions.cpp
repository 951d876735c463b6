// The layers that reduce many elements to one: Reduce, ArgReduce and Pooling.
//
// The kernels are written in terms of these macros, which define the reduction:
//
//   Total                  the accumulator's type, for WIDTH channels
//   START                  its initial value
//   TERM(stored, index)    one input element as a Total
//   COMBINE(a, b)          merges two Totals, and may be applied in any order
//   FOLD(next)             merges a term into `total`; a float sum keeps its rounding error in `lost`
//   FINISH(total, count)   the value to pass to EMIT
#include "layers/Windows.hpp"

#include "Text.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace ulna::opencl
{
namespace
{

/// `splits` work-items of a group share each result. Those that differ in the innermost axis are neighbours.
constexpr const char* ReduceBody = R"(
    const int item = get_local_id(0), perGroup = GROUP / splits;
    const int split = splitsAreNeighbours ? item % splits : item / perGroup;
    const int vector = get_group_id(0) * perGroup + (splitsAreNeighbours ? item / splits : item % perGroup);
    Total total = START, lost = START;
    if (vector < vectors)
    {
        const int first = Dot(Unravel(vector * WIDTH, keptSize), keptStride);
        for (uint term = split; term < count; term += splits)
        {
            const int at = first + Dot(Unravel(term, foldedSize), foldedStride);
            const Total next = TERM(LOAD(WIDTH, data, at), term);
            FOLD(next);
        }
    }
    local Total shares[GROUP];
    shares[item] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (split > 0 || vector >= vectors)
        return;
    for (int other = 1; other < splits; ++other)
    {
        const Total next = shares[item + other * (splitsAreNeighbours ? 1 : perGroup)];
        FOLD(next);
    }
    const int row = vector * WIDTH / channels;
    EMIT(WIDTH, FINISH(total, count), row, vector * WIDTH - row * channels);
)";

/// A pooling window may be far larger than the image, because no weights bound its size. So only the taps inside the
/// image are visited.
constexpr const char* PoolBody = R"(
    const int channel = get_global_id(0) * WIDTH;
    BEGIN_RUN(get_global_id(1));
    const int4 start = at * stride - pad, none = 0;
    int4 first = max(-start, none), end = max(inSize - start, none);
    if (any(dilation > 1))
    {
        first = (first + dilation - 1) / dilation;
        end = (end + dilation - 1) / dilation;
    }
    const int4 taps = max(min(end, window) - first, none), corner = start + first * dilation;
    Total total = START, lost = START;
    for (int z = 0; z < taps.z; ++z)
    {
        for (int y = 0; y < taps.y; ++y)
        {
            const int line = Dot((int4)(0, corner.yzw + (int3)(y, z, 0) * dilation.yzw), inStride) + channel;
            for (int x = 0; x < taps.x; ++x)
            {
                const Total next = TERM(LOAD(WIDTH, data, line + (corner.x + x * dilation.x) * inStride.x), 0);
                FOLD(next);
            }
        }
    }
    EMIT(WIDTH, FINISH(total, max(taps.x * taps.y * taps.z, 1)), row, channel);
)";

/// The arg-max or arg-min of two candidates. Ties go to the lower index, and NaN beats any number.
constexpr const char* Contest = R"(
typedef struct { NUMBER value; int index; } Total;

Total Enter(NUMBER value, int index)
{
    const Total entry = {value, index};
    return entry;
}

Total Winner(Total a, Total b)
{
    return BEATS(b.value, a.value) || (!BEATS(a.value, b.value) && b.index < a.index) ? b : a;
}
)";

bool IsOrder(ReduceFunction function) { return function == ReduceFunction::Max || function == ReduceFunction::Min; }

void AddTotals(Kernel& kernel, const char* type, const char* start, const char* combine)
{
    kernel.Define("Total", Format("VEC({}, WIDTH)", type))
        .Define("START", start)
        .Define("COMBINE(a, b)", combine)
        .Define("TERM(x, index)", Format("(CONVERT({0}, WIDTH, x) - ({0})zero)", type));
}

void AddFloatTotals(Kernel& kernel, ReduceFunction function)
{
    switch (function)
    {
        case ReduceFunction::Max: return AddTotals(kernel, "float", "-INFINITY", "MAXIMUM(a, b)");
        case ReduceFunction::Min: return AddTotals(kernel, "float", "INFINITY", "MINIMUM(a, b)");
        case ReduceFunction::Product: return AddTotals(kernel, "float", "1.0f", "(a * b)");
        default: return AddTotals(kernel, "float", "0.0f", "(a + b)");
    }
}

/// In 64 bits as on CpuRef, and unsigned where they may wrap around.
void AddIntegerFold(Kernel& kernel, ReduceFunction function, DataType type)
{
    if (function == ReduceFunction::Max)
        AddTotals(kernel, "long", "LONG_MIN", "max(a, b)");
    else if (function == ReduceFunction::Min)
        AddTotals(kernel, "long", "LONG_MAX", "min(a, b)");
    else if (function == ReduceFunction::Product)
        AddTotals(kernel, "ulong", "1", "(a * b)");
    else
        AddTotals(kernel, "ulong", "0", "(a + b)");
    kernel.Define("zero", 0).Define("FINISH(total, count)",
                                    Format("CONVERT({}, WIDTH, CONVERT(long, WIDTH, total) / {})",
                                           type == DataType::Signed64 ? "long" : "int",
                                           function == ReduceFunction::Mean ? "(long)(count)" : "1L"));
}

/// A quantized Max or Min is requantized through its real value, in double. So a lookup table holds the result for each
/// stored value.
Packed TabulateQuantized(const TensorInfo& from, const TensorInfo& to, int least, int count)
{
    const auto tabulate = [=] {
        std::vector<float> steps(count);
        for (int k = 0; k < count; ++k)
        {
            const double real =
                (static_cast<double>(least + k) - from.GetQuantizationOffset()) * from.GetQuantizationScale();
            steps[k] = static_cast<float>(std::rint(real / to.GetQuantizationScale()));
        }
        return ToBytes(steps);
    };
    return {DataType::Float32, tabulate};
}

bool RequantizesByTable(const Site& site)
{
    const auto* reduce = site.head.As<ReduceDescriptor>();
    const TensorInfo& input = site.inputs[0].info;
    return reduce && IsOrder(reduce->function) && input.IsQuantized() &&
           input.GetQuantizationScale() != site.HeadResult().GetQuantizationScale();
}

/// Follows the formulas beside PoolingDescriptor and ReduceDescriptor, which divide in different orders.
void AddQuantizedFold(Kernel& kernel, const Site& site, ReduceFunction function, std::int64_t terms)
{
    const TensorInfo& input = site.inputs[0].info;
    const int values = 1 << 8 * GetDataTypeSize(input.GetDataType());
    if (IsOrder(function))
        AddFloatTotals(kernel, function);
    else
        AddTotals(kernel, terms < std::numeric_limits<std::int32_t>::max() / values ? "int" : "long", "0", "(a + b)");
    kernel.Int("zero", input.GetQuantizationOffset());
    if (RequantizesByTable(site))
    {
        const int least = input.GetDataType() == DataType::QAsymmU8 ? 0 : -values / 2;
        kernel.Buffer("table", TabulateQuantized(input, site.HeadResult(), least, values))
            .Int("least", least)
            .Define("FINISH(total, count)", "table[(int)(total) + zero - least]");
        return;
    }
    const bool dividesLate = function == ReduceFunction::Mean && site.head.GetKind() == LayerKind::Pooling;
    const float count = function == ReduceFunction::Mean && !dividesLate ? static_cast<float>(terms) : 1;
    kernel.Float("ratio", input.GetQuantizationScale() / (site.HeadResult().GetQuantizationScale() * count))
        .Define("FINISH(total, count)", Format("(CONVERT(float, WIDTH, total) * {})",
                                               dividesLate ? "DIVIDE(1, ratio, (float)(count))" : "ratio"));
}

void AddContest(Kernel& kernel, const ArgReduceDescriptor& layer, DataType type)
{
    const bool isMax = layer.function == ReduceFunction::Max;
    const auto [number, lowest, highest] = IsFloatType(type)            ? std::array{"float", "-INFINITY", "INFINITY"}
                                           : type == DataType::Signed64 ? std::array{"long", "LONG_MIN", "LONG_MAX"}
                                                                        : std::array{"int", "INT_MIN", "INT_MAX"};
    kernel.Define("NUMBER", number)
        .Define("BEATS(a, b)",
                Format("(a {} b{})", isMax ? ">" : "<", IsFloatType(type) ? " || isnan(a) > isnan(b)" : ""))
        .Define("START", Format("Enter({}, INT_MAX)", isMax ? lowest : highest))
        .Define("TERM(x, index)", "Enter(x, index)")
        .Define("COMBINE(a, b)", "Winner(a, b)")
        .Define("FINISH(total, count)", Format("(({})total.index)", GetTypeName(layer.type)))
        .Prepend(Contest);
}

/// Gives the kernel its input as `data`, the layer's fold of up to `terms` elements, and the epilogue.
void AddFold(Kernel& kernel, const Site& site, int width, std::int64_t terms)
{
    const TensorInfo& input = site.inputs[0].info;
    kernel.Tensor("data", site.inputs[0]).Define("WIDTH", width);
    AddEpilogue(kernel, site);
    constexpr const char* plainFold = "total = COMBINE(total, next)";
    if (const auto* contest = site.head.As<ArgReduceDescriptor>())
        return AddContest(kernel.Define("FOLD(next)", plainFold), *contest, input.GetDataType());
    const auto* pooling = site.head.As<PoolingDescriptor>();
    const ReduceFunction function = !pooling ? site.head.As<ReduceDescriptor>()->function
                                    : pooling->function == PoolingFunction::Max ? ReduceFunction::Max
                                                                                : ReduceFunction::Mean;
    constexpr std::int64_t fewTerms = 16;
    const bool compensates = IsFloatType(input.GetDataType()) && function <= ReduceFunction::Mean && terms > fewTerms;
    kernel.Define("FOLD(next)", compensates ? "ADD_TERM(Total, total, lost, next)" : plainFold);
    if (input.IsQuantized())
        return AddQuantizedFold(kernel, site, function, terms);
    if (!IsFloatType(input.GetDataType()))
        return AddIntegerFold(kernel, function, input.GetDataType());
    AddFloatTotals(kernel, function);
    kernel.Define("zero", 0).Define(
        "FINISH(total, count)", function == ReduceFunction::Mean ? "DIVIDE(WIDTH, total, (float)(count))" : "total");
}

struct Walks
{
    std::vector<MergedAxis> kept;
    std::vector<MergedAxis> folded;

    Walks(const Layer& layer, const PerAxis<int>& strides)
    {
        TensorShape terms = layer.GetInputs()[0].info.GetShape();
        const TensorShape& result = layer.GetOutputs()[0].info.GetShape();
        const unsigned rank = result.GetNumDimensions();
        for (unsigned axis = 0; axis < rank; ++axis)
            terms[axis] /= result[axis];
        kept = MergeAxes(result, rank, {strides});
        folded = MergeAxes(terms, rank, {strides});
    }
};

/// Chooses how many work-items share each result. More of them fill the device, let adjacent work-items read adjacent
/// elements, and keep each float sum short.
std::int64_t ChooseSplits(const DeviceLimits& limits, std::int64_t group, std::int64_t vectors, std::int64_t terms,
                          bool foldsInnermost)
{
    constexpr std::int64_t fewestTerms = 4;
    constexpr std::int64_t mostTerms = 256;
    const std::int64_t coalesced = limits.isCpu ? 1 : 16;
    const std::int64_t most = foldsInnermost ? group : group / std::min(vectors, coalesced);
    std::int64_t splits = 1;
    while (2 * splits <= most && terms >= 2 * splits * fewestTerms &&
           (vectors * splits < CountBusyItems(limits) || terms > splits * mostTerms ||
            (foldsInnermost && splits < coalesced)))
        splits *= 2;
    return splits;
}

std::vector<Kernel> DescribeReduction(const Site& site)
{
    const Operand& input = site.inputs[0];
    const Walks walks(site.head, input.strides);
    const int channels = input.Rank() == 0 ? 1 : site.output.Size(input.Rank() - 1);
    const bool isScalar = site.head.GetKind() == LayerKind::ArgReduce || RequantizesByTable(site);
    const int width = isScalar ? 1 : ChooseVectorWidth(site.limits, channels);
    const auto results = static_cast<std::int64_t>(site.HeadResult().GetNumElements());
    const auto terms = static_cast<std::int64_t>(input.info.GetNumElements()) / results;
    const bool foldsInnermost = walks.folded[0].strides[0] == 1;

    constexpr std::size_t largestTotal = 8 * sizeof(std::int64_t);
    const std::size_t group = std::bit_floor(std::min<std::size_t>(
        {128, site.limits.groupItems, site.limits.groupSize[0], site.limits.localBytes / largestTotal}));
    const std::int64_t splits =
        ChooseSplits(site.limits, static_cast<std::int64_t>(group), results / width, terms, foldsInnermost);

    Kernel kernel("reduce", ReduceBody);
    AddIndexing(kernel);
    AddFold(kernel, site, width, terms);
    kernel.Define("GROUP", static_cast<std::int64_t>(group))
        .Ints("keptSize", CollectSizes(walks.kept))
        .Ints("keptStride", CollectStrides(walks.kept))
        .Ints("foldedSize", CollectSizes(walks.folded))
        .Ints("foldedStride", CollectStrides(walks.folded))
        .Int("count", terms)
        .Int("vectors", results / width)
        .Int("channels", channels)
        .Int("splits", splits)
        .Int("splitsAreNeighbours", foldsInnermost)
        .Groups({static_cast<std::size_t>(DivideUp(results / width * splits, static_cast<std::int64_t>(group))), 1, 1},
                {group, 1, 1});
    return {kernel};
}

/// A dense tensor always passes: at worst its eight axes alternate between kept and reduced, which gives four of each.
bool TakesReductionStrides(const Layer& layer, PortSide side, unsigned slot, const PerAxis<int>& strides)
{
    const Walks walks(layer, strides);
    return TakesStridedData(layer, side, slot, strides) &&
           std::max(walks.kept.size(), walks.folded.size()) <= Int4().size();
}

std::string RefuseReduction(const Layer& layer)
{
    const TensorInfo& input = layer.GetInputs()[0].info;
    const auto* reduce = layer.As<ReduceDescriptor>();
    if (reduce && reduce->function > ReduceFunction::Product)
        return "GpuAcc does not know its function";
    if (reduce && reduce->function == ReduceFunction::Product && input.IsQuantized())
        return "a product of quantized numbers is computed in double, which GpuAcc does not use";
    if (input.HasMultipleQuantizationScales())
        return "GpuAcc does not reduce a tensor with several scales";
    return RefuseEmptyInputs(layer);
}

/// Whether it is one window that holds the whole image.
bool IsGlobal(const Geometry& geometry)
{
    for (std::size_t axis = 0; axis < 3; ++axis)
    {
        if (geometry.outSize[axis] > 1 || geometry.dilation[axis] > 1 ||
            geometry.window[axis] - geometry.pad[axis] < geometry.inSize[axis])
            return false;
    }
    return true;
}

std::vector<Kernel> DescribePooling(const Site& site)
{
    const Geometry geometry = Geometry::OfWindows(site);
    if (IsGlobal(geometry))
        return DescribeReduction(site);
    const int channels = site.output.Size(site.output.Rank() - 1);
    const int width = ChooseVectorWidth(site.limits, channels);
    std::int64_t terms = 1;
    for (std::size_t axis = 0; axis < 3; ++axis)
        terms *= std::min(geometry.window[axis], geometry.inSize[axis]);

    Kernel kernel("pool", PoolBody);
    AddGeometry(kernel, geometry, 1);
    AddFold(kernel, site, width, terms);
    kernel.Items({static_cast<std::size_t>(channels / width), static_cast<std::size_t>(geometry.CountRuns(1)), 1});
    return {kernel};
}

std::string RefusePooling(const Layer& layer)
{
    return layer.As<PoolingDescriptor>()->function > PoolingFunction::Average ? "GpuAcc does not know its function"
                                                                              : RefuseWindows(layer);
}

} // namespace

const Family ReductionFamily = {.refuse = RefuseReduction,
                                .describe = DescribeReduction,
                                .hasEpilogue = true,
                                .takesStrides = TakesReductionStrides};
const Family PoolingFamily = {
    .refuse = RefusePooling, .describe = DescribePooling, .hasEpilogue = true, .takesStrides = TakesStridedData};

} // namespace ulna::opencl
