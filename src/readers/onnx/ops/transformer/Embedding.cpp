// BERT's first layer as ONNX Runtime fuses it: the sum of the embeddings of words, positions and segments, normalized.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Transformer.hpp"
#include "readers/onnx/ops/Quantization.hpp"
#include "readers/onnx/ops/Terms.hpp"

namespace ulna::onnx
{
namespace
{

/// Inputs 2 to 6 are the three tables, the gain and the bias. In the quantized operator, the scale of input k is input
/// k + 6, and its zero point is input k + 11.
template <bool IsQuantized>
Results LowerEmbedLayerNormalization(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const auto toFloat = [&](std::size_t input, ValueId stored) {
        if (!IsQuantized)
            return Term(builder, stored).Widened();
        const compose::Quantization quantization = ReadQuantization(call, input + 6, input + 11, builder.Type(stored));
        return Term(builder, compose::Dequantize(builder, {stored, quantization}));
    };
    const auto lookUp = [&](std::size_t table, const Term& ids) {
        Require(GetTerm(call, table).Rank() == 2, "input {} must be a matrix, not {}", table,
                GetTerm(call, table).Shape());
        return toFloat(table, compose::Take(builder, call.Input(table), ids.Id()));
    };
    const Term words = GetTerm(call, 0);
    Require(words.Rank() == 2, "expects ids [batch, length], but has {}", words.Shape());
    Term sum =
        lookUp(2, words) + lookUp(3, !IsQuantized && call.Has(8) ? GetTerm(call, 8) : words.Count(words.Size(1)));
    if (call.Has(1))
        sum = sum + lookUp(4, GetTerm(call, 1));
    const Term result(builder, compose::Normalize(builder, {call.Float("epsilon", 1e-12F)}, sum.Id(), 2,
                                                  toFloat(5, call.Input(5)).Id(), toFloat(6, call.Input(6)).Id()));

    const Term mask = FindTerm(call, 7).value_or(words.Number(0).BroadcastTo(words.Shape()));
    // Float32 counts any sentence exactly, and every backend can sum it.
    const Term lengths =
        mask.Is(CompareFunction::Equal, 1).As(DataType::Float32).Reduce(ReduceFunction::Sum, {1}).Flatten();
    const DataType type = GetTerm(call, IsQuantized ? 8 : 2).Type();
    return {result.As(type).Id(), lengths.As(DataType::Signed32).Id(), sum.As(type).Id()};
}

constexpr OperatorEntry EmbeddingEntries[] = {
    {"com.microsoft.EmbedLayerNormalization", LowerEmbedLayerNormalization<false>},
    {"com.microsoft.QEmbedLayerNormalization", LowerEmbedLayerNormalization<true>},
};

} // namespace

Span<OperatorEntry> EmbeddingOperators() { return {EmbeddingEntries, std::size(EmbeddingEntries)}; }

} // namespace ulna::onnx
