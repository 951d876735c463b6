#include "compiler/rewrites/layout/Order.hpp"

#include "graph/compose/Compose.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace ulna::rewrites
{
namespace
{

/// The part of a loop that runs along one axis of the tensor that it reads.
struct Piece
{
    unsigned axis;
    Dim size;
    Dim step;
};

using Pieces = SmallVector<Piece, MaxNumOfTensorDimensions>;

/// Splits the loops where they pass from one axis of `shape` into the next. Returns nothing if a size does not divide
/// there.
std::optional<Pieces> SplitAtAxes(Span<Order::Loop> loops, const SymShape& shape)
{
    const PerAxis<Dim> strides = ElementStrides(shape);
    Pieces pieces;
    for (const Order::Loop& loop : loops)
    {
        const Dim reach = loop.size * loop.stride;
        for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        {
            // The hints put the loops' and the axes' boundaries in order. That order holds at every size, because
            // each boundary is then shown to be the next one, or to divide it.
            const Dim& stride = strides[axis];
            const Dim end = axis > 0 ? strides[axis - 1] : stride * shape[axis];
            const auto isChance = [](const Dim& a, const Dim& b) { return a.Hint() == b.Hint() && !Same(a, b); };
            if (isChance(loop.stride, stride) || isChance(reach, end))
                return std::nullopt;
            const Dim low = std::ranges::max(loop.stride, stride, {}, &Dim::Hint);
            const Dim high = std::ranges::min(reach, end, {}, &Dim::Hint);
            if (high.Hint() <= low.Hint())
                continue;
            const std::optional<Dim> size = ExactQuotient(high, low);
            const std::optional<Dim> step = ExactQuotient(low, stride);
            if (!size || !step)
                return std::nullopt;
            pieces.push_back({axis, *size, *step});
        }
    }
    return pieces;
}

/// An order does not say where axes of size 1 go, so this chooses. Leading ones stay in front, and any other stays
/// beside the axis after it, or else the one before. So [1,C,1,W] and [1,C,H,1] become channels-last like any other
/// image.
void PlaceUnitAxes(Pieces& pieces, const SymShape& shape)
{
    const unsigned rank = shape.GetNumDimensions();
    const auto isLong = [](const Dim& size) { return size != 1; };
    const auto firstLong = static_cast<unsigned>(std::ranges::find_if(shape, isLong) - shape.begin());
    unsigned end = rank;
    while (end > firstLong && shape[end - 1] == 1)
        --end;
    for (unsigned axis = end; axis-- > 0;)
    {
        if (shape[axis] == 1)
            pieces.insert(axis < firstLong ? pieces.begin() : std::ranges::find(pieces, axis + 1, &Piece::axis),
                          {axis, 1, 1});
    }
    for (unsigned axis = end; axis < rank; ++axis)
        pieces.insert(std::ranges::find(std::reverse_iterator(pieces.end()), std::reverse_iterator(pieces.begin()),
                                        axis - 1, &Piece::axis)
                          .base(),
                      {axis, 1, 1});
}

} // namespace

Order::Order(const SymShape& source, const TransposeDescriptor& transpose)
{
    const PerAxis<Dim> strides = ElementStrides(source);
    PerAxis<Loop> loops;
    for (unsigned axis = 0; axis < source.GetNumDimensions(); ++axis)
        loops[axis] = {source[transpose.from[axis]], strides[transpose.from[axis]]};
    *this = *FromLoops({loops.data(), source.GetNumDimensions()});
}

std::optional<Order> Order::FromLoops(Span<Loop> loops)
{
    Order order;
    for (const Loop& loop : loops)
    {
        if (Same(loop.size, 1))
            continue;
        if (!order.IsIdentity() && Same(order.m_Loops.back().stride, loop.size * loop.stride))
            order.m_Loops.back() = {order.m_Loops.back().size * loop.size, loop.stride};
        else if (order.m_Loops.size() == MaxNumOfTensorDimensions)
            return std::nullopt;
        else
            order.m_Loops.push_back(loop);
    }
    if (order.m_Loops.size() == 1)
        order.m_Loops.clear();
    return order;
}

std::optional<Order> Order::Then(const Order& next) const
{
    if (IsIdentity() || next.IsIdentity())
        return IsIdentity() ? next : *this;
    SymShape between;
    for (const Loop& loop : Loops())
        between.Append(loop.size);
    const std::optional<Pieces> pieces = SplitAtAxes(next.Loops(), between);
    if (!pieces)
        return std::nullopt;
    SmallVector<Loop, MaxNumOfTensorDimensions> loops;
    for (const Piece& piece : *pieces)
        loops.push_back({piece.size, piece.step * m_Loops[piece.axis].stride});
    return FromLoops(loops);
}

Order Order::Inverse() const
{
    Order inverse = *this;
    Dim stride = 1;
    for (std::size_t k = m_Loops.size(); k-- > 0; stride *= m_Loops[k].size)
    {
        const auto isOuter = [&](const Loop& loop) { return loop.stride.Hint() > m_Loops[k].stride.Hint(); };
        inverse.m_Loops[static_cast<std::size_t>(std::ranges::count_if(Loops(), isOuter))] = {m_Loops[k].size, stride};
    }
    return inverse;
}

Layout::Layout(unsigned rank)
{
    for (unsigned axis = 0; axis < rank; ++axis)
        m_Factors.push_back({axis});
}

std::optional<Layout> Layout::Find(const SymShape& shape, const Order& order, const PerAxis<bool>& whole)
{
    if (order.IsIdentity())
        return Layout(shape.GetNumDimensions());
    std::optional<Pieces> pieces = SplitAtAxes(order.Loops(), shape);
    if (!pieces)
        return std::nullopt;
    PlaceUnitAxes(*pieces, shape);
    Layout layout;
    PerAxis<bool> isPlaced = {};
    for (const Piece& piece : *pieces)
    {
        if (std::exchange(isPlaced[piece.axis], true) && whole[piece.axis])
            continue;
        if (layout.Rank() == MaxNumOfTensorDimensions)
            return std::nullopt;
        const bool isWhole = whole[piece.axis] || Same(piece.size, shape[piece.axis]);
        layout.m_Factors.push_back(isWhole ? Factor{piece.axis} : Factor{piece.axis, piece.size, piece.step});
    }
    return layout;
}

unsigned Layout::PlaceOf(unsigned axis) const
{
    return static_cast<unsigned>(std::ranges::find(m_Factors, axis, &Factor::axis) - m_Factors.begin());
}

void Layout::MakeInnermost(unsigned axis)
{
    Factor* const factor = &m_Factors[PlaceOf(axis)];
    std::rotate(factor, factor + 1, m_Factors.end());
}

SymShape Layout::ShapeOf(const SymShape& shape) const
{
    SymShape laid;
    for (const Factor& factor : m_Factors)
        laid.Append(Same(factor.size, 0) || shape[factor.axis] == 1 ? shape[factor.axis] : factor.size);
    return laid;
}

bool Layout::KeepsOrder(const SymShape& shape) const
{
    return Rank() == shape.GetNumDimensions() && std::ranges::is_sorted(m_Factors, {}, &Factor::axis);
}

Order Layout::OrderOf(const SymShape& shape) const
{
    if (KeepsOrder(shape))
        return {};
    const SymShape laid = ShapeOf(shape);
    const PerAxis<Dim> strides = ElementStrides(shape);
    PerAxis<Order::Loop> loops;
    for (unsigned place = 0; place < Rank(); ++place)
        loops[place] = {laid[place], strides[AxisAt(place)] * m_Factors[place].step};
    return *Order::FromLoops({loops.data(), Rank()});
}

PerAxis<Dim> ElementStrides(const SymShape& shape)
{
    PerAxis<Dim> strides = {};
    for (unsigned axis = shape.GetNumDimensions(); axis-- > 0;)
        strides[axis] = axis + 1 < shape.GetNumDimensions() ? strides[axis + 1] * shape[axis + 1] : 1;
    return strides;
}

bool HasOrders(const SymShape& shape)
{
    // A run in which a merged axis grows too large is compiled again, so the hints may decide.
    return !shape.IsEmpty() && shape.CountAtHints() <= std::numeric_limits<unsigned>::max();
}

Transposition ToTransposition(const Order& order, const SymShape& source)
{
    Transposition result = {source, {}};
    std::optional<Layout> layout = Layout::Find(source, order);
    if (!layout || layout->Rank() != source.GetNumDimensions())
    {
        const Order inverse = order.Inverse();
        result.source = {};
        for (const Order::Loop& loop : inverse.Loops())
            result.source.Append(loop.size);
        layout = Layout::Find(result.source, order);
    }
    // A guard on a product of sizes can turn it into a constant, which its factors no longer divide.
    if (!layout)
        throw UnimplementedException("the order is no transpose of its source");
    for (unsigned place = 0; place < layout->Rank(); ++place)
        result.transpose.from[place] = layout->AxisAt(place);
    return result;
}

ValueId Rearrange(GraphBuilder& builder, ValueId value, const Order& order, const SymShape& shape)
{
    if (!order.IsIdentity())
    {
        const Transposition transposition = ToTransposition(order, builder.Shape(value));
        value = builder.Add(transposition.transpose, {compose::Reshape(builder, value, transposition.source)});
    }
    return compose::Reshape(builder, value, shape);
}

} // namespace ulna::rewrites
