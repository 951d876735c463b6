// Both kinds of attention, in three launches: the scores into scratch, each row's peak and total, and the weighted sums
// of the values.
#include "Text.hpp"
#include "generator/Family.hpp"

namespace ulna::opencl
{
namespace
{

/// The score matrix grows with the square of the sequence length. Beyond this size the CPU's kernel is the better
/// choice, because it never stores that matrix.
constexpr std::uint64_t MaxScores = 1U << 26;

/// Rows are in the output's order: batch, query, head. A row sees the keys [begin, end).
constexpr const char* FindRow = R"(
    const int row = get_global_id(ROW_AXIS);
    const int head = row % heads, query = row / heads % queries, batch = row / heads / queries;
#if HAS_LENGTHS
    const long next = (long)LOAD(1, positions, batch * position_stride) + query + 1;
    const int valid = clamp(LOAD(1, lengths, batch * length_stride), 0, keys);
    const int end = causal ? (int)clamp(next, 0L, (long)valid) : valid;
    const int begin = window != 0 ? (int)clamp(next - (uint)window, 0L, (long)end) : 0;
#else
    const int begin = 0, end = keys;
#endif
#define HEAD_OF(tensor, position, which) \
    (batch * tensor##_strides.s0 + (position) * tensor##_strides.s1 + (which) * tensor##_strides.s2)
)";

constexpr const char* ScoresBody = R"(
    const int key = get_global_id(0);
    if (key < begin || key >= end)
        return;
    const int q_at = HEAD_OF(q, query, head), k_at = HEAD_OF(k, key, head / sharing);
    float4 sums = 0.0f;
    int i = 0;
    for (; depth - i >= 4; i += 4)
        sums = mad(LOAD(4, q, q_at + i), LOAD(4, k, k_at + i), sums);
    for (; i < depth; ++i)
        sums.x = mad(LOAD(1, q, q_at + i), LOAD(1, k, k_at + i), sums.x);
    float score = (sums.x + sums.y + (sums.z + sums.w)) * scale;
    if (softcap > 0.0f)
        score = softcap * tanh(score / softcap);
#define MASK(mask) LOAD(1, mask, HEAD_OF(mask, head, query) + key * mask##_strides.s3)
    APPLY_MASKS
    scores[row * keys + key] = score;)";

/// A total of 0 says that all the weights are 0.
constexpr const char* TotalsBody = R"(
    scores += row * keys;
    float peak = SINK, lost = 0.0f;
    for (int key = begin; key < end; ++key)
        peak = MAXIMUM(peak, scores[key]);
    float total = begin < end ? exp(SINK - peak) : 0.0f;
    for (int key = begin; key < end; ++key)
        ADD_TERM(float, total, lost, exp(scores[key] - peak));
    vstore2((float2)(peak, zeroes_nan && !isfinite(peak) ? 0.0f : total), row, totals);)";

constexpr const char* MixBody = R"(
    const int first = get_global_id(0) * LANES;
    const float2 summary = vload2(row, totals);
    const bool is_zeroed = summary.y == 0.0f;
    VEC(float, LANES) sums = 0.0f, lost = 0.0f;
    for (int key = begin; key < end; ++key)
    {
        const float term = is_zeroed ? 0.0f : exp(scores[row * keys + key] - summary.x);
        ADD_TERM(VEC(float, LANES), sums, lost, LOAD(LANES, v, HEAD_OF(v, key, head / sharing) + first) * term);
    }
    EMIT(LANES, sums / (is_zeroed ? 1.0f : summary.y), row, first);)";

void AddStrided(Kernel& kernel, const std::string& name, const Operand& tensor)
{
    kernel.Tensor(name, tensor).Ints(name + "_strides", {tensor.strides.data(), 4});
}

std::vector<Kernel> DescribeAttention(const Site& site)
{
    using At = DecoderAttentionInputs;
    const auto* ranged = site.head.As<DecoderAttentionDescriptor>();
    const DecoderAttentionDescriptor decoder =
        ranged ? *ranged : DecoderAttentionDescriptor{*site.head.As<AttentionDescriptor>()};
    const AttentionDescriptor& layer = decoder.layer;
    const Operand& q = site.inputs[0];
    const Operand& k = site.inputs[1];
    const Operand& v = site.inputs[2];
    const std::size_t keys = k.Size(1);
    const std::size_t rows = site.output.info.GetNumElements() / v.Size(3);
    const std::uint64_t totalsOffset = (rows * keys * sizeof(float) + 127) / 128 * 128;
    const auto start = [&](const char* name, const char* body, int rowAxis) {
        Kernel kernel(name, std::string(FindRow) + body);
        kernel.Define("ROW_AXIS", rowAxis).Define("HAS_LENGTHS", ranged ? 1 : 0);
        kernel.Scratch("scores", DataType::Float32, 0, rows * keys).Int("keys", k.Size(1)).Int("heads", q.Size(2));
        kernel.Int("queries", q.Size(1)).Int("sharing", q.Size(2) / k.Size(2));
        if (!ranged)
            return kernel;
        const Operand& positions = site.inputs[At::positions];
        const Operand& lengths = site.inputs[At::lengths];
        kernel.Tensor("positions", positions).Int("position_stride", positions.strides[0]);
        kernel.Tensor("lengths", lengths).Int("length_stride", lengths.strides[0]);
        return kernel.Int("causal", decoder.causal).Int("window", static_cast<std::int32_t>(decoder.window));
    };

    Kernel scores = start("attention_scores", ScoresBody, 1);
    AddStrided(scores, "q", q);
    AddStrided(scores, "k", k);
    std::string masks;
    for (std::size_t slot = ranged ? At::FirstMask(decoder) : 3; slot < site.inputs.size(); ++slot)
    {
        const std::string name = Format("mask{}", slot);
        AddStrided(scores, name, site.inputs[slot]);
        const bool selects = site.inputs[slot].info.GetDataType() == DataType::Boolean;
        masks += Format(selects ? "score = MASK({}) ? score : fill; " : "score += MASK({}); ", name);
    }
    scores.Define("APPLY_MASKS", masks).Int("depth", q.Size(3)).Float("scale", layer.scale).Float("fill", layer.fill);
    scores.Float("softcap", decoder.softcap);

    Kernel totals = start("attention_totals", TotalsBody, 0);
    totals.Define("SINK", decoder.hasSinks ? "LOAD(1, sinks, head)" : "(-INFINITY)");
    if (decoder.hasSinks)
        totals.Tensor("sinks", site.inputs[At::sinks]);
    totals.Scratch("totals", DataType::Float32, totalsOffset, 2 * rows).Int("zeroes_nan", layer.zeroesNaN);

    const int lanes = v.Size(3) % 8 == 0 ? 8 : 1;
    Kernel mix = start("attention_mix", MixBody, 1);
    mix.Scratch("totals", DataType::Float32, totalsOffset, 2 * rows).Define("LANES", lanes);
    AddStrided(mix, "v", v);
    AddEpilogue(mix, site);

    const std::size_t pieces = v.Size(3) / lanes;
    return {scores.Items({keys, rows, 1}), totals.Items({rows, 1, 1}), mix.Items({pieces, rows, 1})};
}

std::string RefuseAttention(const Layer& layer)
{
    const TensorShape& q = layer.GetInputs()[0].info.GetShape();
    const double scores = double{1} * q[0] * q[1] * q[2] * layer.GetInputs()[1].info.GetShape()[1];
    return scores > MaxScores ? Format("it keeps the scores in memory, and takes up to {} of them", MaxScores) : "";
}

} // namespace

const Family* FindAttentionFamily(LayerKind kind)
{
    static constexpr Family family = {
        .refuse = RefuseAttention, .describe = DescribeAttention, .hasEpilogue = true, .takesStrides = TakesAnyStrides};
    return kind == LayerKind::Attention || kind == LayerKind::DecoderAttention ? &family : nullptr;
}

} // namespace ulna::opencl
