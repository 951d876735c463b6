// Non-maximum suppression, whose result has a size that depends on the scores.
#include "graph/compose/Ranking.hpp"
#include "readers/onnx/Translator.hpp"
#include "readers/onnx/ops/Terms.hpp"

#include <limits>

namespace ulna::onnx
{
namespace
{

using compose::Concatenate;

Term CornersOf(const Term& centresAndSizes)
{
    const Term centres = centresAndSizes.Narrow(2, 0, 2);
    const Term halves = centresAndSizes.Narrow(2, 2, 2) * 0.5;
    return Concatenate({centres - halves, centres + halves}, 2);
}

Term SuppressEachImage(const Call& call, const Term& corners, const Term& scores, const Dim& limit)
{
    // Each image takes layers of its own.
    constexpr unsigned mostImages = 4096;
    if (scores.Size(0) > mostImages)
        Throw<UnimplementedException>("a batch of more than {} images is not supported", mostImages);
    const auto threshold = [&](std::size_t input, double fallback) {
        return FindTerm(call, input).value_or(scores.Number(fallback)).Id();
    };
    const ValueId mostOverlap = threshold(3, 0);
    const ValueId leastScore = threshold(4, -std::numeric_limits<double>::infinity());
    const SymNonMaxSuppression layer = {.limit = limit, .keepsEqualScore = !call.Has(4)};
    std::vector<Term> images;
    for (std::int64_t k = 0; k < scores.Size(0).Pin(); ++k)
    {
        const auto ofImage = [k](const Term& x) { return x.Narrow(0, k, 1).Reshape({x.Size(1), x.Size(2)}).Id(); };
        const ValueId taken = call.builder.Add(
            layer, {ofImage(corners), ofImage(scores), mostOverlap, leastScore, scores.Number(0).Id()});
        images.push_back(Term(call.builder, taken).InsertAxis(0));
    }
    return Concatenate(images, 0);
}

/// The boxes that each class of each image takes, as int32 [batch, classes, limit] padded with -1.
ValueId Suppress(const Call& call)
{
    const Term boxes = GetFloats(call, 0);
    const Term scores = GetFloats(call, 1);
    Require(scores.Rank() == 3 && boxes.Shape() == SymShape{scores.Size(0), scores.Size(2), 4},
            "expects boxes [batch,N,4] and scores [batch,classes,N], but has {} and {}", boxes.Shape(), scores.Shape());
    // A small limit only leaves a few slots unused, which costs less than a guard on the number of boxes.
    constexpr unsigned smallLimit = 1024;
    Dim limit = call.Has(2) ? call.Size(2) : 0;
    if (scores.Size(2).IsConstant() || limit > smallLimit)
        limit = MinOf(limit, scores.Size(2));
    if (limit <= 0 || scores.Shape().IsEmpty())
        return call.builder.AddConstant(TensorInfo({0, 0, 0}, DataType::Signed32), nullptr);
    const Term corners = call.Flag("center_point_box") ? CornersOf(boxes) : boxes;
    return SuppressEachImage(call, corners, scores, limit).Id();
}

/// The image, the class and the index of each box that is taken.
ValueId ListTaken(GraphBuilder& builder, Span<ValueId> padded)
{
    const Term taken(builder, padded[0]);
    if (taken.Shape().IsEmpty())
        return builder.AddConstant(TensorInfo({0, 3}, DataType::Signed64), nullptr);
    const Term places = compose::FindNonZero(taken + 1);
    const Term indices(builder, builder.Add(GatherDescriptor{}, {taken.Id(), places.Id()}));
    return Concatenate({places.Narrow(1, 0, 2), indices.As(DataType::Signed64).InsertAxis(1)}, 1).Id();
}

/// An instruction with a graph break is lowered on both sides of the break. So the suppression is a separate
/// instruction, and runs only once.
Symbols TranslateSuppression(const Site& site)
{
    std::vector<LocalId> inputs;
    for (std::size_t k = 0; k < site.CountInputs(); ++k)
        inputs.push_back(site.Has(k) ? site.inputs[k].Tensor() : NoLocal);
    auto suppress = [attrs = static_cast<const NodeAttributes&>(site)](GraphBuilder& builder, OptionalValues values) {
        return action::Compute::Results{{Suppress({attrs, builder, std::move(values)})}};
    };
    const Symbol taken = site.routine.AddTensor();
    site.routine.Add({action::Compute{std::move(suppress)}, std::move(inputs), taken.locals, site.origin});
    return {site.routine.Compute(site.origin, taken.locals, ListTaken)};
}

} // namespace

Span<StructureEntry> DetectionOperators()
{
    static const std::vector<StructureEntry> entries = {
        {.name = "NonMaxSuppression", .translate = TranslateSuppression, .limitations = "more than 4,096 images"},
    };
    return entries;
}

} // namespace ulna::onnx
