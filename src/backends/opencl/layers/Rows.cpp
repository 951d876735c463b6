// The layers that normalise along the innermost axis. A long row has a work-group, and a short one a work-item.
#include "generator/Axes.hpp"
#include "generator/Family.hpp"

#include <ulna/backends/Reference.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace ulna::opencl
{
namespace
{

constexpr std::size_t TeamSize = 64;

constexpr const char* Opening = R"(
    const int member = get_global_id(0) % TEAM, row = get_global_id(0) / TEAM;
    x += row * pitch;
#define FOR_EACH(i) for (int i = member; i < length; i += TEAM)
#define ADD(a, b) ((a) + (b))
#define DECLARE_SUM(sum, term) \
    float sum = 0.0f, sum##_lost = 0.0f; \
    FOR_EACH(i) \
        ADD_TERM(float, sum, sum##_lost, term); \
    COMBINE(sum, ADD)
)";

/// Gives every member of the team the combination of all their values, in an order that never changes.
constexpr const char* Combine = R"(do {
    shared[member] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = TEAM / 2; reach > 0; reach /= 2)
    {
        if (member < reach)
            shared[member] = function(shared[member], shared[member + reach]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    value = shared[0];
    barrier(CLK_LOCAL_MEM_FENCE);
} while (0))";

// A NaN is not the peak, but it reaches every result through the sum.
constexpr const char* FindPeak = R"(
    SHARED(float);
    const float direction = beta < 0.0f ? -1.0f : 1.0f;
    float peak = -INFINITY;
    FOR_EACH(i)
        peak = fmax(peak, direction * LOAD(1, x, i));
    COMBINE(peak, fmax);
    peak *= direction;
#define EXPONENT(i) (beta * (LOAD(1, x, i) - peak))
)";

constexpr const char* FloatSoftmax = R"(
    DECLARE_SUM(sum, exp(EXPONENT(i)));
    FOR_EACH(i)
        EMIT(1, exp(EXPONENT(i)) / sum, row, i);)";

// The peaks' terms of 1 are counted apart, since they would swamp tiny ones.
constexpr const char* FloatLogSoftmax = R"(
    DECLARE_SUM(peaks, (EXPONENT(i) == 0.0f ? 1.0f : 0.0f));
    DECLARE_SUM(others, (EXPONENT(i) == 0.0f ? 0.0f : exp(EXPONENT(i))));
    const float logarithm = log1p(peaks - 1.0f + others);
    FOR_EACH(i)
        EMIT(1, EXPONENT(i) - logarithm, row, i);)";

constexpr const char* QuantizedSoftmax = R"(
    SHARED(long);
    long peak = INT_MIN;
    FOR_EACH(i)
        peak = max(peak, (long)(direction * x[i]));
    COMBINE(peak, max);
    long sum = 0;
    FOR_EACH(i)
        sum += terms[peak - direction * x[i]];
    COMBINE(sum, ADD);
    const float factor = DIVIDE(1, 1.0f, convert_float(sum) * scale);
    FOR_EACH(i)
        EMIT(1, convert_float(terms[peak - direction * x[i]]) * factor, row, i);)";

// The mean is refined by a second pass over the residuals, which keeps its error small compared with the row's spread
// even when the spread is tiny compared with the mean. A row whose squares would overflow, or underflow with no epsilon
// to hide that, is first scaled by a power of two.
constexpr const char* Normalization = R"(
    SHARED(float);
    float peak = 0.0f;
    FOR_EACH(i)
        peak = fmax(peak, fabs(LOAD(1, x, i)));
    COMBINE(peak, fmax);
    const float unit = peak > 0x1p40f || (peak < 0x1p-25f && epsilon < 0x1p-100f)
                           ? ldexp(1.0f, -clamp(ilogb(peak), -100, 100)) : 1.0f;
#define ELEMENT(i) (LOAD(1, x, i) * unit)
    DECLARE_SUM(mean, ELEMENT(i));
    mean = centred ? DIVIDE(1, mean, (float)length) : 0.0f;
    DECLARE_SUM(rest, ELEMENT(i) - mean);
    rest = centred ? DIVIDE(1, rest, (float)length) : 0.0f;
#define CENTRED(i) (ELEMENT(i) - mean - rest)
    DECLARE_SUM(squares, CENTRED(i) * CENTRED(i));
    const float least = unit < 1.0f && epsilon > 0.0f ? FLT_MIN : 0.0f;
    const float deviation = sqrt(DIVIDE(1, squares, (float)length) + epsilon * unit * unit + least);
    FOR_EACH(i)
        EMIT(1, DIVIDE(1, CENTRED(i), deviation) * GAIN(i) + BIAS(i), row, i);)";

std::vector<MergedAxis> MergeRows(const TensorShape& shape, const PerAxis<int>& strides)
{
    return MergeAxes(shape, shape.GetNumDimensions() - 1, {strides});
}

Kernel StartKernel(const char* name, const std::string& body, const Site& site)
{
    const Operand& x = site.inputs[0];
    const MergedAxis rows = MergeRows(x.info.GetShape(), x.strides)[0];
    const int length = x.Size(x.Rank() - 1);
    const std::size_t team =
        static_cast<std::size_t>(length) < 2 * TeamSize
            ? 1
            : std::bit_floor(std::min({TeamSize, site.limits.groupItems, site.limits.groupSize[0]}));
    Kernel kernel(name, Opening + body);
    kernel.Tensor("x", x).Int("pitch", rows.strides[0]).Int("length", length);
    kernel.Define("TEAM", static_cast<std::int64_t>(team))
        .Define("SHARED(type)", team > 1 ? "local type shared[TEAM]" : "")
        .Define("COMBINE(value, function)", team > 1 ? Combine : "");
    AddEpilogue(kernel, site);
    const Range count = {static_cast<std::size_t>(rows.size), 1, 1};
    return team > 1 ? kernel.Groups(count, {team, 1, 1}) : kernel.Items(count);
}

/// SoftmaxDescriptor's integer term for each distance from the peak, with CpuRef's exponential.
Bytes TabulateTerms(double rate, unsigned count)
{
    std::vector<double> powers(count);
    for (unsigned distance = 0; distance < count; ++distance)
        powers[distance] = -std::abs(rate) * distance;
    std::vector<double> exponentials(count);
    const TensorInfo info({count}, DataType::Float64);
    ComputeReference(UnaryDescriptor{UnaryFunction::Exp}, {ConstTensor(info, powers)},
                     {Tensor(info, exponentials.data())});
    std::vector<std::int32_t> terms(count);
    std::ranges::transform(exponentials, terms.begin(),
                           [](double power) { return static_cast<std::int32_t>(std::rint(0x1p30 * power)); });
    return ToBytes(terms);
}

std::vector<Kernel> DescribeSoftmax(const Site& site)
{
    const float beta = site.head.As<SoftmaxDescriptor>()->beta;
    const TensorInfo& input = site.inputs[0].info;
    if (!input.IsQuantized())
        return {StartKernel("softmax", std::string(FindPeak) + FloatSoftmax, site).Float("beta", beta)};
    const double rate = double{beta} * input.GetQuantizationScale();
    const unsigned count = 1U << (8 * GetDataTypeSize(input.GetDataType()));
    return {StartKernel("softmax_quantized", QuantizedSoftmax, site)
                .Buffer("terms", {DataType::Signed32, [=] { return TabulateTerms(rate, count); }})
                .Int("direction", rate < 0 ? -1 : 1)
                .Float("scale", site.HeadResult().GetQuantizationScale())};
}

std::vector<Kernel> DescribeLogSoftmax(const Site& site)
{
    return {StartKernel("log_softmax", std::string(FindPeak) + FloatLogSoftmax, site)
                .Float("beta", site.head.As<LogSoftmaxDescriptor>()->beta)};
}

std::vector<Kernel> DescribeNormalization(const Site& site)
{
    const NormalizationDescriptor& layer = *site.head.As<NormalizationDescriptor>();
    Kernel kernel = StartKernel("normalization", Normalization, site);
    kernel.Float("epsilon", layer.epsilon).Int("centred", layer.centred);
    kernel.Define("GAIN(i)", site.inputs.size() > 1 ? "LOAD(1, gain, i)" : "1.0f");
    kernel.Define("BIAS(i)", site.inputs.size() > 2 ? "LOAD(1, bias, i)" : "0.0f");
    for (std::size_t k = 1; k < site.inputs.size(); ++k)
        kernel.Tensor(k == 1 ? "gain" : "bias", site.inputs[k]);
    return {kernel};
}

std::string RefuseRows(const Layer& layer)
{
    const auto* softmax = layer.As<SoftmaxDescriptor>();
    const auto* logarithm = layer.As<LogSoftmaxDescriptor>();
    if (!std::isfinite(softmax ? softmax->beta : logarithm ? logarithm->beta : 1))
        return "its beta must be finite";
    if (logarithm && layer.GetInputs()[0].info.IsQuantized())
        return "its logarithm would not give CpuRef's bits";
    return layer.GetInputs()[0].info.HasMultipleQuantizationScales() ? "it takes one scale for each tensor" : "";
}

bool TakesRowStrides(const Layer& layer, PortSide /*side*/, unsigned slot, const PerAxis<int>& strides)
{
    return MergeRows(layer.GetInputs()[slot].info.GetShape(), strides).size() == 1;
}

} // namespace

const Family* FindRowFamily(LayerKind kind)
{
    static constexpr Family softmax = {
        .refuse = RefuseRows, .describe = DescribeSoftmax, .hasEpilogue = true, .takesStrides = TakesRowStrides};
    static constexpr Family normalization = {
        .refuse = RefuseRows, .describe = DescribeNormalization, .hasEpilogue = true, .takesStrides = TakesRowStrides};
    static constexpr Family logSoftmax = {
        .refuse = RefuseRows, .describe = DescribeLogSoftmax, .hasEpilogue = true, .takesStrides = TakesRowStrides};
    return kind == LayerKind::Softmax         ? &softmax
           : kind == LayerKind::LogSoftmax    ? &logSoftmax
           : kind == LayerKind::Normalization ? &normalization
                                              : nullptr;
}

} // namespace ulna::opencl
