// ONNX has no atan2, so PyTorch exports it as
//
//     angle = atan(y / x)
//     where(x < 0, where(y > 0, angle + pi, angle - pi), angle)
//
// That is NaN at the origin, where the model that was trained has 0. It also takes the wrong side of the branch cut for
// y = 0, and of the y axis for x = -0. The primitive has the function's own values there.
#include "compiler/rewrites/Algebra.hpp"
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/compose/Compose.hpp"

#include <algorithm>
#include <numbers>

namespace ulna::rewrites
{
namespace
{

/// The operands that a Select chooses when its subject is negative and when it is positive. What it chooses at exactly
/// 0 is ignored.
struct BySign
{
    /// The value that is compared with 0, before any reshape. `shape` is its shape at the Select.
    ValueId subject;
    SymShape shape;
    ValueId negative;
    ValueId positive;
};

std::optional<BySign> ReadSelectBySign(const Rewriter& graph, ValueId value)
{
    using enum CompareFunction;
    const auto select = graph.Producer<SelectDescriptor>(value);
    const auto test =
        select ? graph.Producer<CompareDescriptor>(Unshaped(graph, select.Input(0))) : Match<CompareDescriptor>();
    if (!test || test->function == Equal || test->function == NotEqual)
        return std::nullopt;
    const bool isZeroFirst = graph.ScalarOf(test.Input(0)) == 0;
    if (!isZeroFirst && graph.ScalarOf(test.Input(1)) != 0)
        return std::nullopt;
    const bool holdsBelow = (test->function == Less || test->function == LessEqual) != isZeroFirst;
    return BySign{Unshaped(graph, test.Input(isZeroFirst ? 1 : 0)), graph.Shape(select.Input(0)),
                  select.Input(holdsBelow ? 1 : 2), select.Input(holdsBelow ? 2 : 1)};
}

bool AddsHalfTurn(const Rewriter& graph, ValueId value, ValueId angle, double sign)
{
    constexpr double piInFloat16 = 3.140625;
    const double pi = graph.Type(value) == DataType::Float16 ? piInFloat16 : std::numbers::pi;
    const std::optional<Affine> step = ReadAffineStep(graph, value);
    return step && step->value == angle && step->scale == 1 && IsNear(step->shift, sign * pi);
}

Patch RecognizeQuadrants(Rewriter& graph, const SymNode& node)
{
    const std::optional<BySign> byX = ReadSelectBySign(graph, node.outputs[0]);
    const std::optional<BySign> byY = byX ? ReadSelectBySign(graph, byX->negative) : std::nullopt;
    if (!byY)
        return {};
    const ValueId angle = byX->positive;
    const auto atan = ProducerOf(graph, angle, UnaryFunction::Atan);
    const auto slope = atan ? ProducerOf(graph, atan.Input(), BinaryFunction::Div) : Match<BinaryDescriptor>();
    const auto isTested = [&](ValueId operand, const BySign& test) {
        return Unshaped(graph, operand) == test.subject && graph.Shape(operand) == test.shape;
    };
    if (!slope || !isTested(slope.Input(0), *byY) || !isTested(slope.Input(1), *byX) ||
        !AddsHalfTurn(graph, byY->positive, angle, 1) || !AddsHalfTurn(graph, byY->negative, angle, -1))
        return {};
    return compose::Binary(graph, BinaryFunction::Atan2, slope.Input(0), slope.Input(1));
}

} // namespace

void RecognizeAtan2(Rewriter& graph)
{
    const auto isAtan = [](const SymNode* node) {
        const Match<UnaryDescriptor> unary(node);
        return unary && unary->function == UnaryFunction::Atan;
    };
    static const std::vector<Rule> rules = {
        {LayerKind::Select, RecognizeQuadrants, "recognize atan2", Effect::Repairs}};
    if (std::ranges::any_of(graph.Nodes(), isAtan))
        graph.Sweep({rules});
}

} // namespace ulna::rewrites
