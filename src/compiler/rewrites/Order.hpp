// The algebra of reshapes and transposes.
#pragma once

#include "graph/ir/GraphBuilder.hpp"

namespace ulna::rewrites
{

/// What a chain of reshapes and transposes does to a dense tensor, apart from the shapes at its ends: the fewest nested
/// loops that read the source in the order of the result. So equal effects have equal orders, and a reshape has none.
class Order
{
public:
    struct Loop
    {
        std::uint64_t size = 0;
        std::uint64_t stride = 0; ///< In elements.
        bool operator==(const Loop&) const = default;
    };

    Order() = default;
    Order(const TensorShape& source, const TransposeDescriptor& transpose);
    /// The loops, outermost first, must read each element once. Empty if they do not merge into a tensor's rank.
    static std::optional<Order> FromLoops(Span<Loop> loops);

    /// This, and `next` on its result. Empty if no one transpose does that, as when [3,2] is read as [2,3] in between.
    std::optional<Order> Then(const Order& next) const;
    Order Inverse() const;

    bool IsIdentity() const { return m_Count == 0; }
    /// Outermost first. The identity has none.
    Span<Loop> Loops() const { return {m_Loops.data(), m_Count}; }
    bool operator==(const Order&) const = default;

private:
    PerAxis<Loop> m_Loops = {};
    unsigned m_Count = 0;
};

/// The axes of a tensor, some perhaps split into factors, in the order in which they are to lie in memory. One layout
/// serves all the tensors of a layer, which may differ from one another in any axis that is whole or has size 1.
class Layout
{
public:
    /// The axes as they are.
    explicit Layout(unsigned rank = 0);
    /// The layout in which a tensor of that shape has its elements in that order, or as near to it as the axes that
    /// must stay `whole` allow. Empty if the order cuts across the axes, or needs too many.
    static std::optional<Layout> Find(const TensorShape& shape, const Order& order, const PerAxis<bool>& whole = {});

    unsigned Rank() const { return m_Rank; }
    /// The tensor's own axis that is, or has a factor, at this place.
    unsigned AxisAt(unsigned place) const { return m_Factors[place].axis; }
    /// Where a whole axis lies.
    unsigned PlaceOf(unsigned axis) const;
    void MakeInnermost(unsigned axis);

    TensorShape ShapeOf(const TensorShape& shape) const;
    Order OrderOf(const TensorShape& shape) const;
    bool operator==(const Layout&) const = default;

private:
    struct Factor
    {
        unsigned axis = 0;
        unsigned size = 0; ///< 0 for the whole axis.
        unsigned step = 1; ///< Along the axis.
        bool operator==(const Factor&) const = default;
    };

    PerAxis<Factor> m_Factors = {};
    unsigned m_Rank = 0;
};

/// Whether orders can describe the tensor: it has elements, and one axis could hold them all.
bool HasOrders(const TensorShape& shape);

/// A transpose, and the shape that it takes its source in.
struct Transposition
{
    TensorShape source;
    TransposeDescriptor transpose;
};

/// On the source's own shape if that will do, since a view with gaps may not have another. Otherwise of the lowest
/// rank.
Transposition ToTransposition(const Order& order, const TensorShape& source);
/// The value's elements in that order and that shape, by at most one transpose.
ValueId Rearrange(GraphBuilder& builder, ValueId value, const Order& order, const TensorShape& shape);

} // namespace ulna::rewrites
