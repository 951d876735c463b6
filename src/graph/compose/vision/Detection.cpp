#include "graph/compose/vision/Detection.hpp"

#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/layers/Rules.hpp"

#include <algorithm>
#include <limits>

namespace ulna::compose
{
namespace
{

using enum BinaryFunction;
using rules::Require;

/// NonMaxSuppression marks an unused slot with the index -1. Gathering with this addressing gives zeros for it.
constexpr Addressing ZeroIfEmpty = {.negative = NegativeIndex::Skip};

ValueId Real(GraphBuilder& builder, ValueId value) { return Convert(builder, value, DataType::Float32); }

ValueId Number(GraphBuilder& builder, float value) { return builder.AddConstant({{}, DataType::Float32}, &value); }

ValueId DecodeBoxes(GraphBuilder& builder, ValueId encodings, ValueId anchors, const std::array<float, 4>& scales)
{
    const ValueId divisors = builder.AddConstant({{4}, DataType::Float32}, scales.data());
    encodings = Binary(builder, Div, Real(builder, Narrow(builder, encodings, 1, 0, 4)), divisors);
    anchors = Real(builder, anchors);
    const ValueId sizes = Narrow(builder, anchors, 1, 2, 2);
    const ValueId shifts = Binary(builder, Mul, Narrow(builder, encodings, 1, 0, 2), sizes);
    const ValueId centres = Binary(builder, Add, shifts, Narrow(builder, anchors, 1, 0, 2));
    const ValueId growth = Unary(builder, UnaryFunction::Exp, Narrow(builder, encodings, 1, 2, 2));
    const ValueId halves = Binary(builder, Mul, growth, Binary(builder, Mul, sizes, Number(builder, 0.5F)));
    return builder.Add(ConcatDescriptor{1},
                       {Binary(builder, Sub, centres, halves), Binary(builder, Add, centres, halves)});
}

/// `scores` is [N, classes].
std::vector<ValueId> Suppress(GraphBuilder& builder, ValueId boxes, ValueId scores, unsigned limit,
                              const DetectionOptions& options)
{
    return builder.AddLayer(SymNonMaxSuppression{.limit = limit, .keepsEqualScore = true},
                            {boxes, Transpose(builder, scores, {1, 0}), Number(builder, options.mostOverlap),
                             Number(builder, options.leastScore), Number(builder, 0)});
}

Detections DetectByBestClass(GraphBuilder& builder, ValueId boxes, ValueId scores, const DetectionOptions& options)
{
    // Quantized scores sort as their real values do, so only the best few need to be dequantized.
    const unsigned reported = std::min(options.classesPerDetection, options.classes);
    const std::vector<ValueId> best = builder.AddLayer(SymTopK{reported}, {scores});
    scores = Real(builder, best[0]);
    const std::vector<ValueId> kept =
        Suppress(builder, boxes, Narrow(builder, scores, 1, 0, 1), options.detections, options);
    const ValueId taken = Flatten(builder, kept[0]);
    const auto pick = [&](ValueId table) { return Take(builder, table, taken, ZeroIfEmpty); };
    const ValueId repeated =
        BroadcastTo(builder, InsertAxis(builder, pick(boxes), 1), {options.detections, reported, 4});
    return {CropOrPad(builder, repeated, {options.classesPerDetection, 4}),
            CropOrPad(builder, Real(builder, pick(best[1])), {options.classesPerDetection}),
            CropOrPad(builder, pick(scores), {options.classesPerDetection}), Real(builder, kept[2])};
}

Detections DetectPerClass(GraphBuilder& builder, ValueId boxes, ValueId scores, const DetectionOptions& options)
{
    Require(options.detectionsPerClass > 0, "it must keep at least one detection of each class");
    const unsigned limit = std::min(options.detectionsPerClass, options.detections);
    const std::vector<ValueId> kept = Suppress(builder, boxes, Real(builder, scores), limit, options);
    const ValueId candidates = Flatten(builder, kept[0]);
    const ValueId none = Integers(builder, {-1}, {}, DataType::Signed32);
    const auto isFilled = [&](ValueId indices) { return Compare(builder, CompareFunction::Greater, indices, none); };

    const ValueId ranks = Select(builder, isFilled(candidates), Flatten(builder, kept[1]),
                                 Number(builder, -std::numeric_limits<float>::infinity()));
    const Dim count = MinOf(options.detections, builder.Shape(ranks)[0]);
    const ValueId best = builder.AddLayer(SymTopK{count}, {ranks})[1];
    const ValueId taken = Take(builder, candidates, best);
    const ValueId filled = isFilled(taken);
    const ValueId classes = Binary(builder, Div, best, Integers(builder, {limit}, {}, DataType::Signed32));
    return {Take(builder, boxes, taken, ZeroIfEmpty),
            Select(builder, filled, Real(builder, classes), Number(builder, 0)),
            Take(builder, Flatten(builder, kept[1]), best),
            Reduce(builder, ReduceFunction::Sum, Real(builder, filled), {0})};
}

} // namespace

Detections Detect(GraphBuilder& builder, ValueId encodings, ValueId scores, ValueId anchors,
                  const DetectionOptions& options)
{
    const SymShape encoded = builder.Shape(encodings);
    const SymShape scored = builder.Shape(scores);
    Require(encoded.GetNumDimensions() == 3 && scored.GetNumDimensions() == 3 && encoded[0] == 1 && scored[0] == 1 &&
                scored[1] == encoded[1] && encoded[2] >= 4 && builder.Shape(anchors) == SymShape{encoded[1], 4},
            "expects boxes [1,N,4], scores [1,N,classes] and anchors [N,4], but has {}, {} and {}", encoded, scored,
            builder.Shape(anchors));
    Require(options.classes > 0 && scored[2] >= options.classes && scored[2] - options.classes <= 1,
            "scores {} do not suit {} classes", scored, options.classes);
    Require(options.classesPerDetection > 0, "it must report at least one class for each detection");
    Require(options.mostOverlap > 0 && options.mostOverlap <= 1, "its IoU threshold must be in (0, 1], but is {}",
            options.mostOverlap);
    const Dim places = ResolveShape({-1}, std::uint64_t{options.detections} * options.classesPerDetection)[0];

    const ValueId boxes =
        DecodeBoxes(builder, Reshape(builder, encodings, {encoded[1], encoded[2]}), anchors, options.scales);
    scores = Reshape(builder, scores, {scored[1], scored[2]});
    scores = Narrow(builder, scores, 1, scored[2] - options.classes, options.classes);
    const Detections found = (options.perClass ? DetectPerClass : DetectByBestClass)(builder, boxes, scores, options);
    const auto fit = [&](ValueId value, const SymShape& shape) {
        const SymShape length = ResolveShape({-1}, shape.GetNumElements());
        return Reshape(builder, CropOrPad(builder, Flatten(builder, value), length), shape);
    };
    return {fit(found.boxes, {1, places, 4}), fit(found.classes, {1, places}), fit(found.scores, {1, places}),
            found.count};
}

} // namespace ulna::compose
