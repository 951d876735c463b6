// The algebra of reshapes and transposes. It records no guard: it uses only what holds for all sizes, and otherwise
// finds nothing.
#pragma once

#include "graph/ir/GraphRecorder.hpp"

namespace ulna::rewrites
{

/// The net effect of a chain of reshapes and transposes on a dense tensor, whatever the shapes at its two ends.
///
/// It is stored as the fewest nested loops that read the source in the order of the result. This form is canonical: two
/// chains with the same effect have equal orders, and a reshape is the identity.
class Order
{
public:
    struct Loop
    {
        Dim size = 0;
        Dim stride = 0; ///< In elements.
        bool operator==(const Loop& other) const { return Same(size, other.size) && Same(stride, other.stride); }
    };

    Order() = default;
    Order(const SymShape& source, const TransposeDescriptor& transpose);
    /// The loops, outermost first, must read each element exactly once. Returns nothing if, after merging, there are
    /// more of them than a tensor can have axes.
    static std::optional<Order> FromLoops(Span<Loop> loops);

    /// Composes this order with `next`, which applies to its result. Returns nothing if no single transpose has that
    /// effect, as when [3,2] is reshaped to [2,3] in between.
    std::optional<Order> Then(const Order& next) const;
    Order Inverse() const;

    bool IsIdentity() const { return m_Loops.empty(); }
    /// Outermost first. The identity has none.
    Span<Loop> Loops() const { return m_Loops; }
    bool operator==(const Order& other) const { return std::ranges::equal(Loops(), other.Loops()); }

private:
    SmallVector<Loop, 3> m_Loops;
};

/// The order in which a tensor's axes lie in memory, where an axis may be split into factors. One layout serves all the
/// tensors of a layer. Their sizes may differ along any axis that is not split, and any axis may have size 1.
class Layout
{
public:
    /// The identity layout, which keeps the axes in their order.
    explicit Layout(unsigned rank = 0);
    /// Finds the layout that stores a tensor of `shape` in `order`, or comes as close as it can without splitting the
    /// axes marked in `whole`. Returns nothing if the order does not line up with the axes, or needs too many of them.
    static std::optional<Layout> Find(const SymShape& shape, const Order& order, const PerAxis<bool>& whole = {});

    unsigned Rank() const { return static_cast<unsigned>(m_Factors.size()); }
    /// The tensor's axis that lies, wholly or in part, at this position of the layout.
    unsigned AxisAt(unsigned place) const { return m_Factors[place].axis; }
    /// The position in the layout of an axis that is not split.
    unsigned PlaceOf(unsigned axis) const;
    void MakeInnermost(unsigned axis);

    SymShape ShapeOf(const SymShape& shape) const;
    /// A quick test for a layout that leaves the axes whole and where they are.
    bool KeepsOrder(const SymShape& shape) const;
    Order OrderOf(const SymShape& shape) const;
    bool operator==(const Layout&) const = default;

private:
    struct Factor
    {
        unsigned axis = 0;
        Dim size = 0; ///< 0 for the whole axis.
        Dim step = 1; ///< Along the axis.
        bool operator==(const Factor& other) const
        {
            return axis == other.axis && Same(size, other.size) && Same(step, other.step);
        }
    };

    SmallVector<Factor, 4> m_Factors;
};

/// The elements from one index to the next along each axis of a dense tensor that is not empty.
PerAxis<Dim> ElementStrides(const SymShape& shape);

/// Whether an Order can describe the tensor: it must not be empty, and its element count must fit in one axis.
bool HasOrders(const SymShape& shape);

/// A transpose, and the shape that its source must be reshaped to first.
struct Transposition
{
    SymShape source;
    TransposeDescriptor transpose;
};

/// Expresses an order as a transpose. It keeps the source's own shape if it can, because a strided view may not be
/// reshapable. Otherwise it uses the lowest possible rank.
Transposition ToTransposition(const Order& order, const SymShape& source);
/// Returns the value's elements in that order and shape, using at most one transpose.
ValueId Rearrange(GraphBuilder& builder, ValueId value, const Order& order, const SymShape& shape);

} // namespace ulna::rewrites
