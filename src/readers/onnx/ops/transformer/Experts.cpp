// ONNX Runtime's mixtures of experts. Each token goes through the two-layer networks that its router ranks highest.
//
// Which weights a layer reads cannot depend on the data, so every expert is computed, and those that a token did not
// choose are masked out. That makes all the experts two matrix products with constant weights, which stay packed:
//
//     hidden = activation(x * first')                   first:  [experts * inner, width]
//     y      = (share of its expert * hidden) * second'  second: [width, experts * inner]
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Matrices.hpp"
#include "graph/compose/Ranking.hpp"
#include "graph/compose/Rearrange.hpp"
#include "readers/onnx/ops/Quantization.hpp"
#include "readers/onnx/ops/Terms.hpp"

#include <limits>

namespace ulna::onnx
{
namespace
{

/// Both are [tokens, experts].
struct Routing
{
    Term isChosen;
    Term shares; ///< 0 for an expert that is not chosen.
};

/// Follows ONNX Runtime's CPU kernels: the later of two equal experts wins, and QMoE always makes the shares that come
/// from its router add up to 1.
Routing Route(const Call& call, bool isQuantized)
{
    constexpr std::size_t givenShares = 14;
    GraphBuilder& builder = call.builder;
    const Term scores = GetFloats(call, 1);
    const std::int64_t k = call.Int("k", 1);
    Require(k > 0 && k <= scores.Size(1), "it cannot choose {} of {} experts", k, scores.Size(1));
    const Term reversed(builder, compose::Reverse(builder, scores.Id(), {false, true}));
    const Term ranks = compose::TopK(reversed, 1, k, true).indices;
    const Term chosen = ranks.FromSize(scores.Size(1) - 1) - ranks;
    const Term isChosen = chosen.InsertAxis(2)
                              .Is(CompareFunction::Equal, chosen.Count(scores.Size(1)))
                              .Reduce(ReduceFunction::Max, {1})
                              .Reshape(scores.Shape());

    const bool normalizes = call.Int("normalize_routing_weights", 0) == 1;
    if (isQuantized && call.Has(givenShares))
    {
        const Term shares = isChosen.Select(GetFloats(call, givenShares).Reshape(scores.Shape()), 0);
        const Term sum = shares.Reduce(ReduceFunction::Sum, {1});
        return {isChosen, normalizes ? sum.Is(CompareFunction::NotEqual, 0).Select(shares / sum, 0) : shares};
    }
    if (isQuantized || normalizes)
        return {isChosen, isChosen.Select(scores, -std::numeric_limits<double>::infinity()).Softmax(1)};
    return {isChosen, isChosen.Select(scores.Softmax(1), 0)};
}

bool HasSwiGlu(const NodeAttributes& attrs) { return attrs.Text("activation_type", "relu") == "swiglu"; }

/// Takes and gives [tokens, experts, inner], but SwiGLU takes a gate and a value for each element, side by side.
Term ActivateExperts(const Call& call, const Term& x)
{
    using enum UnaryFunction;
    constexpr float infinity = std::numeric_limits<float>::infinity();
    switch (call.Choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"}))
    {
        case 0: return x.Apply(Clamp, 0, infinity);
        case 1: return x.Apply(GeluTanh);
        case 2: return x.Apply(Silu);
        case 3: return x;
        default: break;
    }
    const Term pairs = x.Reshape({x.Size(0), x.Size(1), x.Size(2) / 2, 2});
    const float limit = call.Float("swiglu_limit", infinity);
    const Term gate = pairs.Narrow(3, 0, 1).MergeAxesFrom(2).Apply(Clamp, -infinity, limit);
    const Term value = pairs.Narrow(3, 1, 1).MergeAxesFrom(2).Apply(Clamp, -limit, limit);
    return gate * (gate * call.Float("activation_alpha", 1)).Apply(Sigmoid) *
           (value + call.Float("activation_beta", 0));
}

/// One of the two layers of all the experts. The file has its weights as [experts, rows, columns].
class ExpertLayer
{
public:
    /// `index` is 0 for the first layer and 1 for the second.
    ExpertLayer(const Call& call, bool isQuantized, std::size_t index)
        : m_Call(call), m_Index(index), m_First(2 + index * (isQuantized ? 3 : 2)), m_IsQuantized(isQuantized)
    {}

    /// Multiplies [tokens, columns] into [tokens, experts * rows] in the first layer, and [tokens, experts * columns]
    /// into [tokens, rows] in the second. `shape` is that of the unpacked weights.
    Term Multiply(const Term& x, const SymShape& shape) const
    {
        if (m_IsQuantized)
            return MultiplyPacked(x, shape);
        return compose::MultiplyMatrices(x, Join(Expect(GetFloats(m_Call, m_First), shape)), true);
    }

    Dim CountRows() const { return GetTerm(m_Call, m_First).Size(1); }

    std::optional<Term> FindBias(const SymShape& shape) const
    {
        const std::optional<Term> bias = FindFloats(m_Call, m_First + (m_IsQuantized ? 2 : 1));
        return bias ? std::optional(Expect(*bias, shape)) : std::nullopt;
    }

private:
    Term Expect(const Term& part, const SymShape& shape) const
    {
        Require(part.Shape() == shape, "layer {} of its experts has a tensor {} where {} is expected", m_Index + 1,
                part.Shape(), shape);
        return part;
    }

    /// Joins the experts' matrices: one under another in the first layer, and side by side in the second.
    Term Join(const Term& parts) const
    {
        return m_Index == 0 ? parts.Reshape({parts.Size(0) * parts.Size(1), parts.Size(2)})
                            : parts.MoveAxis(0, 1).MergeAxesFrom(1);
    }

    Term MultiplyPacked(const Term& x, const TensorShape& shape) const
    {
        GraphBuilder& builder = m_Call.builder;
        const std::int64_t bits = m_Call.Int(m_Index == 0 ? "fc1_expert_weight_bits" : "fc2_expert_weight_bits",
                                             m_Call.Int("expert_weight_bits", 4));
        if (bits != 2 && bits != 4 && bits != 8)
            Throw<UnimplementedException>("weights of {} bits are not supported", bits);
        const std::int64_t experts = shape[0];
        const std::int64_t rows = shape[1];
        const std::int64_t columns = shape[2];
        const Term givenScales = GetFloats(m_Call, m_First + 1);
        const bool hasBlocks = givenScales.Rank() == 3;
        const std::int64_t block = hasBlocks && m_Call.Int("block_size", 0) > 0 ? m_Call.Int("block_size") : columns;
        Require(block > 0 && columns % block == 0 && block * bits % 8 == 0,
                "rows of {} weights are not whole blocks of {}, in whole bytes", columns, block);
        const SymShape blocks = {experts, rows, columns / block};

        const Term bytes = Join(Expect(GetTerm(m_Call, m_First), {experts, rows, columns * bits / 8}));
        const Term scales = Join(Expect(hasBlocks ? givenScales : givenScales.InsertAxis(2), blocks));
        OptionalValues inputs = {x.Id(), bytes.Id(), scales.Id()};
        if (const std::optional<ValueId> packed = m_Call.Optional(11 + m_Index))
        {
            const auto width = static_cast<unsigned>(bits);
            const Term zeroPoints(builder, hasBlocks ? Unpack(builder, *packed, width, experts * rows, columns / block)
                                                     : Unpack(builder, *packed, width, experts, rows));
            inputs.emplace_back(Join(zeroPoints.Reshape(blocks)).As(DataType::Float32).Id());
        }
        const std::array<Attribute, 5> attributes = {
            {{"N", {bytes.Size(0).Pin()}},
             {"K", {x.Size(1).Pin()}},
             {"bits", {bits}},
             {"block_size", {block}},
             {"accuracy_level", {hasBlocks ? m_Call.Int("accuracy_level", 0) : 0}}}};
        Call product = {{}, builder, {}};
        for (const Attribute& attribute : attributes)
            product.attributes.push_back(&attribute);
        return {builder, LowerAs(product, "com.microsoft.MatMulNBits", 1, inputs)[0]};
    }

    const Call& m_Call;
    std::size_t m_Index;
    std::size_t m_First; ///< The input that has the weights. Any scales, and then the bias, follow.
    bool m_IsQuantized;
};

template <bool IsQuantized>
Results LowerExperts(const Call& call)
{
    const Term given = GetFloats(call, 0);
    const Dim width = given.Size(-1);
    const Dim tokens = compose::Extent(given.Shape(), 0, given.Rank() - 1);
    const Term scores = GetTerm(call, 1);
    Require(scores.Rank() == 2 && scores.Size(0) == tokens, "expects router_probs [{}, experts], not {}", tokens,
            scores.Shape());
    const Dim experts = scores.Size(1);
    const Routing routing = Route(call, IsQuantized);

    const ExpertLayer first(call, IsQuantized, 0);
    const Dim rows = first.CountRows();
    Term hidden = first.Multiply(given.Reshape({tokens, width}), {experts, rows, width});
    if (const std::optional<Term> bias = first.FindBias({experts, rows}))
        hidden = hidden + bias->Flatten();
    hidden = ActivateExperts(call, hidden.Reshape({tokens, experts, rows}));

    // A share of 0 would not hide an infinity.
    const Term mixed = routing.isChosen.InsertAxis(2).Select(hidden * routing.shares.InsertAxis(2), 0);
    const ExpertLayer second(call, IsQuantized, 1);
    Term result = second.Multiply(mixed.MergeAxesFrom(1), {experts, width, hidden.Size(2)});
    if (const std::optional<Term> bias = second.FindBias({experts, width}))
        result = result + compose::MultiplyMatrices(routing.shares, *bias);
    return {LikeInput(call, result.Reshape(given.Shape()))};
}

/// ONNX Runtime has these forms only for GPUs.
template <bool IsQuantized>
std::string CheckExpertSupport(const NodeAttributes& attrs)
{
    if (attrs.Has(IsQuantized ? 8 : 6))
        return "with a third layer";
    if (attrs.Flag("use_sparse_mixer"))
        return "with the sparse mixer";
    if (HasSwiGlu(attrs) && (attrs.Int("swiglu_fusion", 0) != 1 || attrs.Flag("swiglu_limit_after_activation")))
        return "with a SwiGLU that is not interleaved, or is limited after its activation";
    if (const std::string_view name = attrs.Text("activation_type", ""); name == "relu2" || name == "geglu")
        return Format("with {}", name);
    if (attrs.Text("quant_type", "int") != "int")
        return "with weights that are not integers";
    return attrs.Int("weights_prepacked", 0) == 1 ? "with prepacked weights" : "";
}

constexpr OperatorEntry ExpertEntries[] = {
    {.name = "com.microsoft.MoE",
     .lower = LowerExperts<false>,
     .limitations = "a third layer, the sparse mixer, relu2, geglu, SwiGLU that is not interleaved or is limited last",
     .findUnsupportedReason = CheckExpertSupport<false>},
    {.name = "com.microsoft.QMoE",
     .lower = LowerExperts<true>,
     .limitations = "as MoE; weights that are prepacked, or are not integers of 2, 4 or 8 bits",
     .findUnsupportedReason = CheckExpertSupport<true>},
};

} // namespace

Span<OperatorEntry> ExpertOperators() { return {ExpertEntries, std::size(ExpertEntries)}; }

} // namespace ulna::onnx
