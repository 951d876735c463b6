// Decomposes einsum into transposes, sums and matrix products.
//
// Each axis has a label. That is its letter in the equation or, for an axis under an ellipsis, a small number that
// sorts before the letters.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Matrices.hpp"
#include "graph/layers/Rules.hpp"

#include <algorithm>

namespace ulna::compose
{
namespace
{

using rules::Require;
using Labels = std::string;

constexpr std::string_view Ellipsis = "...";

bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool Has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// Keeps the labels that are in `others` if `among` is true, and those that are not if it is false.
Labels FilterLabels(Labels labels, const Labels& others, bool among)
{
    std::erase_if(labels, [&](char label) { return Has(others, label) != among; });
    return labels;
}

/// The labels of an ellipsis of so many axes. They are aligned at their end, which is how they broadcast.
Labels EllipsisLabels(std::size_t count)
{
    Labels labels;
    for (std::size_t label = MaxNumOfTensorDimensions - count; label < MaxNumOfTensorDimensions; ++label)
        labels += static_cast<char>(label);
    return labels;
}

Labels ReadLabels(std::string_view text, std::size_t ellipsisAxes)
{
    Labels labels(text);
    const std::size_t dots = text.find(Ellipsis);
    if (dots != text.npos)
        labels.erase(dots, Ellipsis.size());
    Require(std::ranges::all_of(labels, IsLetter), "the subscript '{}' must be letters, with at most one '...'", text);
    return dots == text.npos ? labels : labels.insert(dots, EllipsisLabels(ellipsisAxes));
}

struct Equation
{
    std::vector<Labels> inputs;
    Labels output;
};

Equation ReadEquation(std::string text, Span<Term> operands)
{
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    const std::string left = text.substr(0, arrow);
    Require(std::ranges::count(left, ',') + 1 == std::ssize(operands), "the equation '{}' is not for {} operands", text,
            operands.size());

    Equation equation;
    Labels all;
    std::size_t mostEllipsisAxes = 0;
    std::size_t begin = 0;
    for (const Term& operand : operands)
    {
        const std::string subscript = left.substr(begin, left.find(',', begin) - begin);
        begin += subscript.size() + 1;
        const std::size_t letters = ReadLabels(subscript, 0).size();
        const std::size_t ellipsisAxes = operand.Rank() - std::min<std::size_t>(letters, operand.Rank());
        const Labels& labels = equation.inputs.emplace_back(ReadLabels(subscript, ellipsisAxes));
        Require(labels.size() == operand.Rank(), "the subscript '{}' does not fit {}", subscript, operand.Shape());
        mostEllipsisAxes = std::max(mostEllipsisAxes, ellipsisAxes);
        all += labels;
    }

    if (arrow == text.npos)
    {
        equation.output = EllipsisLabels(mostEllipsisAxes);
        for (char letter = 'A'; letter <= 'z'; ++letter)
        {
            if (std::ranges::count(all, letter) == 1)
                equation.output += letter;
        }
        return equation;
    }
    equation.output = ReadLabels(text.substr(arrow + 2), mostEllipsisAxes);
    for (const char label : equation.output)
        Require(Has(all, label) && std::ranges::count(equation.output, label) == 1,
                "in '{}', the result's '{}' must appear once, and come from an operand", text, label);
    return equation;
}

/// A tensor with a label for each axis.
struct Factor
{
    Term value;
    Labels labels;

    SymShape ShapeOf(const Labels& some) const
    {
        SymShape shape;
        for (const char label : some)
            shape.Append(value.Shape()[static_cast<unsigned>(labels.find(label))]);
        return shape;
    }

    /// Orders the axes as the groups do, and makes one axis of each group.
    Term Grouped(Span<Labels> groups) const
    {
        std::vector<unsigned> from;
        SymShape shape;
        for (const Labels& group : groups)
        {
            for (const char label : group)
                from.push_back(static_cast<unsigned>(labels.find(label)));
            shape.Append(ShapeOf(group).GetNumElements());
        }
        return value.Transpose(from).Reshape(shape);
    }
};

/// Axis 1 holds flattened n by n matrices, so their diagonal is every (n + 1)th element.
Term TakeDiagonals(const Term& squares, const Dim& n)
{
    GraphBuilder& builder = squares.Builder();
    // A slice may become a view, but its step must be constant.
    if (!n.IsConstant())
    {
        const Term places(builder, Iota(builder, {n}, DataType::Signed64));
        return {builder, Take(builder, squares.Id(), (places * places.FromSize(n + 1)).Id(), {1})};
    }
    SymSlice diagonal = {squares.Shape()};
    diagonal.shape[1] = n;
    diagonal.step[1] = n.Pin() + 1;
    return {builder, Slice(builder, squares.Id(), diagonal)};
}

/// Takes the diagonal for each label that repeats, and drops the axes of size 1, which may be there to broadcast.
Factor Simplify(const Term& operand, const Labels& labels)
{
    Factor factor = {operand, {}};
    SymShape shape;
    for (unsigned axis = 0; axis < labels.size(); ++axis)
    {
        Require(operand.Size(axis) == operand.Shape()[static_cast<unsigned>(labels.find(labels[axis]))],
                "{} has no diagonal along '{}'", operand.Shape(), labels[axis]);
        if (operand.Size(axis) != 1)
        {
            factor.labels += labels[axis];
            shape.Append(operand.Size(axis));
        }
    }
    factor.value = operand.Reshape(shape);

    for (auto axis = static_cast<unsigned>(factor.labels.size()); axis-- > 0;)
    {
        const auto first = static_cast<unsigned>(factor.labels.find(factor.labels[axis]));
        if (first == axis)
            continue;
        const Term squares = factor.value.MoveAxis(axis, first + 1).Regroup(first, first + 2);
        const Labels left = Labels(factor.labels).erase(axis, 1);
        factor = {TakeDiagonals(squares, factor.value.Size(axis)).Reshape(factor.ShapeOf(left)), left};
    }
    return factor;
}

Factor SumAllBut(const Factor& factor, const Labels& needed)
{
    std::vector<std::int64_t> axes;
    for (const char label : FilterLabels(factor.labels, needed, false))
        axes.push_back(static_cast<std::int64_t>(factor.labels.find(label)));
    const Labels kept = FilterLabels(factor.labels, needed, true);
    return {factor.value.Reduce(ReduceFunction::Sum, axes).Reshape(factor.ShapeOf(kept)), kept};
}

/// Sums the products over all labels but those that are needed later.
Factor Contract(Factor a, Factor b, const Labels& needed)
{
    a = SumAllBut(a, needed + b.labels);
    b = SumAllBut(b, needed + a.labels);
    const Labels shared = FilterLabels(a.labels, b.labels, true);
    const Labels batch = FilterLabels(shared, needed, true);
    const Labels depth = FilterLabels(shared, needed, false);
    const Labels rows = FilterLabels(a.labels, shared, false);
    const Labels columns = FilterLabels(b.labels, shared, false);

    const Labels labels = batch + rows + columns;
    if (labels.size() > MaxNumOfTensorDimensions)
        Throw<UnimplementedException>("a partial product of more than {} axes is not supported",
                                      MaxNumOfTensorDimensions);
    SymShape shape = a.ShapeOf(batch + rows);
    for (const Dim& size : b.ShapeOf(columns))
        shape.Append(size);

    const Term left = a.Grouped({batch, rows, depth});
    if (depth.empty())
        return {(left * b.Grouped({batch, depth, columns})).Reshape(shape), labels};
    // Choose the form that leaves b's innermost axis in place. That moves the longest contiguous runs, and often
    // nothing.
    const bool transposeB = Has(depth, b.labels.back());
    const Term right = transposeB ? b.Grouped({batch, columns, depth}) : b.Grouped({batch, depth, columns});
    return {MultiplyMatrices(left, right, transposeB).Reshape(shape), labels};
}

/// The size of each label, or 1 for one that is not there.
std::array<Dim, 128> BroadcastSizes(Span<Factor> factors)
{
    std::array<Dim, 128> sizes = {};
    sizes.fill(1);
    for (const Factor& factor : factors)
    {
        for (unsigned axis = 0; axis < factor.labels.size(); ++axis)
        {
            Dim& size = sizes[static_cast<unsigned char>(factor.labels[axis])];
            Require(size == 1 || size == factor.value.Size(axis), "its operands give one subscript the sizes {} and {}",
                    size, factor.value.Size(axis));
            size = factor.value.Size(axis);
        }
    }
    return sizes;
}

} // namespace

Term Einsum(std::string_view equation, Span<Term> operands)
{
    const auto [inputs, output] = ReadEquation(std::string(equation), operands);
    std::vector<Factor> factors;
    for (std::size_t k = 0; k < operands.size(); ++k)
        factors.push_back(Simplify(operands[k].Widened(), inputs[k]));
    const auto sizes = BroadcastSizes(factors);

    // For each factor, the labels that the result or a later factor still needs.
    std::vector<Labels> needed(factors.size(), output);
    for (std::size_t k = factors.size() - 1; k > 0; --k)
        needed[k - 1] = needed[k] + FilterLabels(factors[k].labels, needed[k], false);
    Factor result = SumAllBut(factors[0], needed[0]);
    for (std::size_t k = 1; k < factors.size(); ++k)
        result = Contract(result, factors[k], needed[k]);

    std::vector<Labels> axes;
    SymShape shape;
    for (const char label : output)
    {
        axes.push_back(FilterLabels({label}, result.labels, true));
        shape.Append(sizes[static_cast<unsigned char>(label)]);
    }
    return result.Grouped(axes).Reshape(shape).As(operands[0].Type());
}

} // namespace ulna::compose
