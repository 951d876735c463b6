// The operators that choose among overlapping boxes.
#include "graph/compose/vision/Detection.hpp"
#include "readers/tflite/file/FlexMap.hpp"
#include "readers/tflite/ops/Operators.hpp"

namespace ulna::tflite
{
namespace
{

/// The indices, padded with 0 to the greatest number asked for; their scores; and how many there are.
Results Suppress(const Call& call, ValueId sigma)
{
    GraphBuilder& builder = call.builder;
    const Dim limit = compose::MakeShape({call.Size(2)})[0];
    const Results kept = builder.AddLayer(
        SymNonMaxSuppression{.limit = limit, .keepsEqualOverlap = false},
        {call.Input(0), compose::InsertAxis(builder, call.Input(1), 0), call.Input(3), call.Input(4), sigma});
    const ValueId indices =
        compose::Binary(builder, BinaryFunction::Max, kept[0], compose::Zero(builder, builder.Info(kept[0])));
    return {compose::Flatten(builder, indices), compose::Flatten(builder, kept[1]),
            compose::Reshape(builder, kept[2], {})};
}

Results SuppressV4(const Call& call)
{
    const Results kept = Suppress(call, compose::Zero(call.builder, TensorInfo({}, DataType::Float32)));
    return {kept[0], kept[2]};
}

Results SuppressV5(const Call& call) { return Suppress(call, call.Input(5)); }

Results PostProcess(const Call& call)
{
    const FlexMap map(call.op.customOptions);
    const compose::DetectionOptions options = {
        .classes = map.Count("num_classes"),
        .detections = map.Count("max_detections"),
        .classesPerDetection = map.Count("max_classes_per_detection"),
        .perClass = map.Count("use_regular_nms", 0) != 0,
        .detectionsPerClass = map.Count("detections_per_class", 100),
        .leastScore = map.Real("nms_score_threshold"),
        .mostOverlap = map.Real("nms_iou_threshold"),
        .scales = {map.Real("y_scale"), map.Real("x_scale"), map.Real("h_scale"), map.Real("w_scale")},
    };
    const auto [boxes, classes, scores, count] =
        compose::Detect(call.builder, call.Input(0), call.Input(1), call.Input(2), options);
    return {boxes, classes, scores, count};
}

} // namespace

Span<OperatorEntry> DetectionOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {.name = "NON_MAX_SUPPRESSION_V4", .lower = SuppressV4},
        {.name = "NON_MAX_SUPPRESSION_V5", .lower = SuppressV5},
        {.name = "TFLite_Detection_PostProcess",
         .lower = PostProcess,
         .optionsType = CustomOperator,
         .takes = Takes::Float32 | Takes::QUInt8 | Takes::QInt8},
    };
    return entries;
}

} // namespace ulna::tflite
