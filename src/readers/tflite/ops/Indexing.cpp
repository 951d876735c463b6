// The operators that make indices, or follow them.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/file/Quantization.hpp"
#include "readers/tflite/ops/Operators.hpp"

#include <algorithm>
#include <limits>

namespace ulna::tflite
{
namespace
{

using compose::NormalizeAxis;
using rules::Require;

/// Some operators also take int16 indices.
ValueId GetIndices(const Call& call, std::size_t input)
{
    const ValueId given = call.Input(input);
    const bool narrow = call.builder.Type(given) == DataType::Signed16;
    return narrow ? compose::Convert(call.builder, given, DataType::Signed32) : given;
}

/// Where TFLite clears a quantized result, it stores 0 and not the zero point.
ValueId Cleared(GraphBuilder& builder, ValueId like, const SymShape& shape)
{
    constexpr std::uint64_t zero = 0;
    return compose::BroadcastTo(builder, builder.AddConstant(builder.Info(like).WithShape({}), &zero), shape);
}

Results Gather(const Call& call)
{
    const ValueId indices = GetIndices(call, 1);
    const std::int64_t batchAxes = call.options.Int(1);
    const unsigned rank = call.builder.Rank(indices);
    const Addressing addressing = {NormalizeAxis(call.options.Int(0), call.builder.Rank(call.Input(0))),
                                   NormalizeAxis(batchAxes, batchAxes < 0 ? rank : rank + 1)};
    return {compose::Take(call.builder, call.Input(0), indices, addressing)};
}

Results GatherNd(const Call& call)
{
    return {call.builder.Add(GatherDescriptor{}, {call.Input(0), GetIndices(call, 1)})};
}

Results EmbeddingLookup(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const bool givesFloats = IsFloatType(call.declared[0].GetDataType());
    const bool dequantize = givesFloats && builder.Info(call.Input(1)).IsQuantized();
    // LiteRT refuses a table with a zero point, so there is no behaviour to match, and we follow the file.
    const bool isSymmetric = dequantize && builder.Info(call.Input(1)).GetQuantizationOffset() == 0;
    const ValueId table = isSymmetric ? SymmetricWeights(call, 1) : call.Input(1);
    const ValueId rows = compose::InsertAxis(builder, call.Input(0), builder.Rank(call.Input(0)));
    const ValueId found = builder.Add(GatherDescriptor{.dequantize = dequantize}, {table, rows});
    return {givesFloats ? compose::Convert(builder, found, call.declared[0]) : found};
}

Results ScatterNd(const Call& call)
{
    const ValueId data = Cleared(call.builder, call.Input(1), call.ReadShape(2));
    return {call.builder.Add(ScatterDescriptor{{}, ScatterFunction::Add}, {data, call.Input(0), call.Input(1)})};
}

Results SparseToDense(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const SymShape shape = call.ReadShape(1);
    // A scalar or a vector holds indices into a vector.
    ValueId indices = call.Input(0);
    if (builder.Rank(indices) < 2)
        indices = compose::InsertAxis(builder, compose::Flatten(builder, indices), 1);
    const ValueId values = compose::BroadcastTo(builder, call.Input(2), {builder.Shape(indices)[0]});
    const ValueId otherwise = Relabel(builder, compose::Reshape(builder, call.Input(3), {}), builder.Info(values));
    return {builder.Add(ScatterDescriptor{}, {compose::BroadcastTo(builder, otherwise, shape), indices, values})};
}

/// What a segment with no elements gives. For floats, the bounds are the finite ones.
double Identity(ScatterFunction function)
{
    switch (function)
    {
        case ScatterFunction::Mul: return 1;
        case ScatterFunction::Max: return std::numeric_limits<float>::lowest();
        case ScatterFunction::Min: return std::numeric_limits<float>::max();
        default: return 0;
    }
}

Results CombineSegments(const Call& call, const Dim& count, const ScatterDescriptor& scatter)
{
    GraphBuilder& builder = call.builder;
    const SymInfo data = builder.Info(call.Input(0));
    SymShape shape = compose::MakeShape({count});
    for (unsigned axis = builder.Rank(call.Input(1)); axis < data.GetNumDimensions(); ++axis)
        shape.Append(data.GetShape()[axis]);
    const ValueId start =
        compose::BroadcastTo(builder, compose::Scalar(builder, data, Identity(scatter.function)), shape);
    return {compose::Put(builder, start, call.Input(1), call.Input(0), scatter)};
}

/// The segments are in order, so the last one tells how many there are.
Results SegmentSum(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(1));
    Require(shape.GetNumDimensions() == 1, "the segments must be a vector, not {}", shape);
    Dim last = -1;
    if (shape[0] > 0)
        last = call.builder.ReadSizes(compose::Narrow(call.builder, call.Input(1), 0, shape[0] - 1, 1))[0];
    Require(last < std::numeric_limits<std::int32_t>::max(), "there cannot be a segment {}", last);
    return CombineSegments(call, last + 1, {{}, ScatterFunction::Add});
}

template <ScatterFunction Function>
Results UnsortedSegments(const Call& call)
{
    return CombineSegments(call, call.Size(2), {{.negative = NegativeIndex::Skip}, Function});
}

Results DynamicUpdateSlice(const Call& call)
{
    const ValueId block = Relabel(call.builder, call.Input(1), call.builder.Info(call.Input(0)));
    return {compose::UpdateBlock(call.builder, call.Input(0), block, call.Input(2))};
}

Results MatrixDiag(const Call& call)
{
    SymShape shape = call.builder.Shape(call.Input(0));
    shape.Append(shape[NormalizeAxis(-1, shape.GetNumDimensions())]);
    return {compose::SetDiagonal(call.builder, Cleared(call.builder, call.Input(0), shape), call.Input(0))};
}

Results MatrixSetDiag(const Call& call)
{
    const ValueId diagonals = Relabel(call.builder, call.Input(1), call.builder.Info(call.Input(0)));
    return {compose::SetDiagonal(call.builder, call.Input(0), diagonals)};
}

Results ReverseSequence(const Call& call)
{
    const unsigned rank = call.builder.Rank(call.Input(0));
    return {compose::ReverseSequences(call.builder, call.Input(0), call.Input(1),
                                      NormalizeAxis(call.options.Int(1), rank),
                                      NormalizeAxis(call.options.Int(0), rank))};
}

Results Range(const Call& call) { return {compose::Range(call.builder, call.Input(0), call.Input(1), call.Input(2))}; }

Results OneHot(const Call& call)
{
    const Dim depth = compose::MakeShape({call.Size(1)})[0];
    const unsigned axis = NormalizeAxis(call.options.Int(0), call.builder.Rank(call.Input(0)) + 1);
    const ValueId off = Relabel(call.builder, call.Input(3), call.builder.Info(call.Input(2)));
    return {compose::OneHot(call.builder, call.Input(0), axis, depth, call.Input(2), off)};
}

/// The boundaries are float32, and TFLite compares an integer with them as a float32 too.
Results Bucketize(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const std::vector<float> listed = call.options.Vector<float>(0);
    Require(std::ranges::is_sorted(listed), "its boundaries are not in order");
    const ValueId boundaries =
        builder.AddConstant({compose::MakeShape({std::ssize(listed)}), DataType::Float32}, listed.data());
    const DataType type = builder.Type(call.Input(0)) == DataType::Float64 ? DataType::Float64 : DataType::Float32;
    return {compose::Bucketize(builder, compose::Convert(builder, call.Input(0), type),
                               compose::Convert(builder, boundaries, type))};
}

Results Where(const Call& call)
{
    const Results found = call.builder.AddLayer(NonZeroDescriptor{}, {compose::Stored(call.builder, call.Input(0))});
    return {compose::KeepFirst(call.builder, found[0], found[1])};
}

/// The type of the indices in a second output, which the file chooses.
ValueId AsDeclared(const Call& call, ValueId indices)
{
    return call.declared.size() < 2 ? indices : compose::Convert(call.builder, indices, call.declared[1]);
}

Results Unique(const Call& call)
{
    const Results found = call.builder.AddLayer(UniqueDescriptor{}, {call.Input(0)});
    return {compose::KeepFirst(call.builder, found[0], found[2]), AsDeclared(call, found[1])};
}

Results TopK(const Call& call)
{
    const std::vector<Dim> count = call.builder.ReadSizes(GetIndices(call, 1));
    Require(count.size() == 1, "k must be one number, but has {}", count.size());
    const Results best = call.builder.AddLayer(SymTopK{compose::MakeShape(count)[0]}, {call.Input(0)});
    return {best[0], AsDeclared(call, best[1])};
}

} // namespace

Span<OperatorEntry> IndexingOperators()
{
    using enum Takes;
    constexpr Takes segments = Float32 | Int32;
    constexpr Takes numbers = Float32 | Int8 | Int16 | Int32 | Int64 | UInt8;
    constexpr Takes bytes = Int8 | UInt8 | QInt8 | QUInt8;
    static const std::vector<OperatorEntry> entries = {
        {.name = "GATHER", .lower = Gather, .optionsType = 23, .takes = AnyType},
        {.name = "GATHER_ND", .lower = GatherNd, .takes = AnyType},
        {.name = "EMBEDDING_LOOKUP",
         .lower = EmbeddingLookup,
         .takes = Float32 | Float16 | QUInt8 | QInt8 | Int4Weights | BlockWeights,
         .main = MainInput{1}},
        {.name = "SCATTER_ND",
         .lower = ScatterNd,
         .takes = Float32 | Bool | Int32 | Int64 | bytes,
         .main = MainInput{1}},
        {.name = "SPARSE_TO_DENSE",
         .lower = SparseToDense,
         .takes = Float32 | Int32 | Int64 | bytes,
         .main = MainInput{2}},
        {.name = "SEGMENT_SUM", .lower = SegmentSum, .takes = segments},
        {.name = "UNSORTED_SEGMENT_SUM", .lower = UnsortedSegments<ScatterFunction::Add>, .takes = segments},
        {.name = "UNSORTED_SEGMENT_PROD", .lower = UnsortedSegments<ScatterFunction::Mul>, .takes = segments},
        {.name = "UNSORTED_SEGMENT_MAX", .lower = UnsortedSegments<ScatterFunction::Max>, .takes = segments},
        {.name = "UNSORTED_SEGMENT_MIN", .lower = UnsortedSegments<ScatterFunction::Min>, .takes = segments},
        {.name = "DYNAMIC_UPDATE_SLICE", .lower = DynamicUpdateSlice, .takes = AnyType},
        {.name = "MATRIX_DIAG", .lower = MatrixDiag, .takes = numbers | Quantized},
        {.name = "MATRIX_SET_DIAG", .lower = MatrixSetDiag, .takes = numbers | Quantized},
        {.name = "REVERSE_SEQUENCE", .lower = ReverseSequence, .optionsType = 87, .takes = AnyType},
        {.name = "RANGE", .lower = Range, .takes = Float32 | Int32 | Int64},
        {.name = "ONE_HOT",
         .lower = OneHot,
         .optionsType = 61,
         .takes = Float32 | Bool | Int32 | Int64 | bytes,
         .main = MainInput{2}},
        {.name = "BUCKETIZE", .lower = Bucketize, .optionsType = 115, .takes = Float32 | Float64 | Int32 | Int64},
        {.name = "WHERE", .lower = Where, .takes = Float32 | Bool | Int32 | Int64 | UInt32 | bytes},
        {.name = "UNIQUE", .lower = Unique, .takes = numbers | Quantized},
        {.name = "TOPK_V2", .lower = TopK, .takes = numbers | Quantized},
    };
    return entries;
}

} // namespace ulna::tflite
