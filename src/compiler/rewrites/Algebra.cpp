#include "compiler/rewrites/Algebra.hpp"

#include "graph/compose/Compose.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::rewrites
{
namespace
{

using enum BinaryFunction;

/// How many layers one search may look through.
constexpr unsigned Budget = 16;

Affine ContinueAffine(const Rewriter& graph, Affine whole)
{
    for (unsigned left = Budget; left > 0 && graph.CountReads(whole.value) == 1; --left)
    {
        const std::optional<Affine> step = ReadAffineStep(graph, whole.value);
        if (!step)
            break;
        whole = {step->value, whole.scale * step->scale, whole.scale * step->shift + whole.shift};
    }
    return whole;
}

std::optional<Cubic> Multiply(const std::optional<Cubic>& a, const std::optional<Cubic>& b)
{
    if (!a || !b)
        return std::nullopt;
    Cubic product = {};
    for (std::size_t i = 0; i < product.size(); ++i)
    {
        for (std::size_t k = 0; k < product.size(); ++k)
        {
            if (i + k < product.size())
                product[i + k] += (*a)[i] * (*b)[k];
            else if ((*a)[i] * (*b)[k] != 0)
                return std::nullopt;
        }
    }
    return product;
}

/// The budget bounds the recursion.
std::optional<Cubic> ReadCubicWithin(const Rewriter& graph, ValueId value, ValueId x, unsigned& budget)
{
    if (Unshaped(graph, value) == x)
        return Cubic{0, 1};
    // With as many elements as `x`, no operand is broadcast.
    if (budget == 0 || graph.Shape(value).GetNumElements() != graph.Shape(x).GetNumElements())
        return std::nullopt;
    --budget;
    if (const std::optional<Affine> step = ReadAffineStep(graph, value))
    {
        std::optional<Cubic> cubic = Multiply(ReadCubicWithin(graph, step->value, x, budget), Cubic{step->scale});
        if (cubic)
            (*cubic)[0] += step->shift;
        return cubic;
    }
    const auto binary = graph.Producer<BinaryDescriptor>(value);
    std::optional<Cubic> a = binary ? ReadCubicWithin(graph, binary.Input(0), x, budget) : std::nullopt;
    if (!a)
        return std::nullopt;
    if (binary->function == Pow)
    {
        const std::optional<double> exponent = graph.ScalarOf(binary.Input(1));
        return exponent == 2 ? Multiply(a, a) : exponent == 3 ? Multiply(Multiply(a, a), a) : std::nullopt;
    }
    const std::optional<Cubic> b = ReadCubicWithin(graph, binary.Input(1), x, budget);
    if (binary->function == Mul)
        return Multiply(a, b);
    if (!b || binary->function != Add)
        return std::nullopt;
    std::ranges::transform(*a, *b, a->begin(), std::plus());
    return a;
}

} // namespace

ValueId Unshaped(const Rewriter& graph, ValueId value)
{
    // Consecutive reshapes have already been merged, so one step back is enough.
    const auto reshape = graph.Producer<SymReshape>(value);
    return reshape ? reshape.Input() : value;
}

Match<UnaryDescriptor> ProducerOf(const Rewriter& graph, ValueId value, UnaryFunction function)
{
    const auto unary = graph.Producer<UnaryDescriptor>(value);
    return unary && unary->function == function ? unary : Match<UnaryDescriptor>();
}

Match<BinaryDescriptor> ProducerOf(const Rewriter& graph, ValueId value, BinaryFunction function)
{
    const auto binary = graph.Producer<BinaryDescriptor>(value);
    return binary && binary->function == function ? binary : Match<BinaryDescriptor>();
}

std::optional<Affine> ReadAffineStep(const Rewriter& graph, ValueId value)
{
    if (const auto reshape = graph.Producer<SymReshape>(value))
        return Affine{reshape.Input()};
    if (const auto negation = ProducerOf(graph, value, UnaryFunction::Neg))
        return Affine{negation.Input(), -1};
    const auto binary = graph.Producer<BinaryDescriptor>(value);
    for (unsigned slot = 0; binary && slot < 2; ++slot)
    {
        const std::optional<double> number = graph.ScalarOf(binary.Input(1 - slot));
        const ValueId other = binary.Input(slot);
        const bool shifts = binary->function == Add || binary->function == Sub;
        if (!number || !(shifts ? IsModestTerm(*number) : IsModestFactor(*number)))
            continue;
        if (binary->function == Add)
            return Affine{other, 1, *number};
        if (binary->function == Sub)
            return slot == 0 ? Affine{other, 1, -*number} : Affine{other, -1, *number};
        if (binary->function == Mul)
            return Affine{other, *number};
        if (binary->function == Div && slot == 0)
            return Affine{other, 1 / *number};
    }
    return std::nullopt;
}

Affine ReadAffine(const Rewriter& graph, ValueId value) { return ContinueAffine(graph, {value}); }

Affine ReadSharedAffine(const Rewriter& graph, ValueId value)
{
    return ContinueAffine(graph, ReadAffineStep(graph, value).value_or(Affine{value}));
}

Product ReadProduct(const Rewriter& graph, ValueId value)
{
    Product product;
    SmallVector<Factor, 8> open = {{value}};
    for (unsigned opened = 0; !open.empty(); ++opened)
    {
        const Factor next = open.back();
        open.pop_back();
        const bool opens = opened < Budget && (opened == 0 || graph.CountReads(next.value) == 1);
        const auto binary = graph.Producer<BinaryDescriptor>(next.value);
        const auto negation = ProducerOf(graph, next.value, UnaryFunction::Neg);
        if (const std::optional<double> number = graph.ScalarOf(next.value); number && IsModestFactor(*number))
            product.constant *= next.divides ? 1 / *number : *number;
        else if (opens && binary && (binary->function == Mul || binary->function == Div))
        {
            open.push_back({binary.Input(1), next.divides != (binary->function == Div)});
            open.push_back({binary.Input(0), next.divides});
        }
        else if (opens && negation)
        {
            product.constant = -product.constant;
            open.push_back({negation.Input(), next.divides});
        }
        else
            product.factors.push_back(next);
    }
    return product;
}

std::optional<Cubic> ReadCubic(const Rewriter& graph, ValueId value, ValueId x)
{
    unsigned budget = Budget;
    return ReadCubicWithin(graph, value, Unshaped(graph, x), budget);
}

ValueId Scaled(Rewriter& graph, ValueId value, double factor)
{
    if (IsOne(factor))
        return value;
    return compose::Binary(graph, Mul, value, compose::Scalar(graph, graph.Info(value), ToFloat(factor)));
}

} // namespace ulna::rewrites
