// Chooses a memory layout for each movable layer (see Movable.hpp), so that as few bytes as possible are transposed.
//
// This pass treats reshapes and transposes as free views. Each value is then a *root* (a graph input, or the output of
// any other layer) read in some order. A root costs one transpose for each order in which it is read, other than the
// order in which it is stored.
//
// A backward pass tells each root which orders its readers would like (their *wishes*), and how much each would save
// further on. A forward pass then gives each layer the layout that is cheapest for its operands and those wishes. That
// plan is greedy and can lose, so a cautious plan that is never worse than the model is made as well. Each connected
// region of movable layers takes the cheaper of the two.
#include "base/PooledMap.hpp"
#include "compiler/rewrites/Rewriter.hpp"
#include "compiler/rewrites/layout/Movable.hpp"

#include <algorithm>
#include <unordered_map>

namespace ulna::rewrites
{
namespace
{

/// Costs are measured in bytes moved, at the hints.
using Cost = std::uint64_t;

/// The fixed cost of any transpose. It makes one transpose of a whole tensor cheaper than one for each part.
constexpr Cost Overhead = 1024;
/// Keeps the search linear: how many orders a root remembers, and how many operands propose a layout.
constexpr std::size_t MaxChoices = 6;
/// A contiguous run shorter than this does not fill a SIMD vector.
constexpr std::uint64_t ThinRun = 4;

struct View
{
    ValueId root;
    Order order = {};
    bool isSole = true; ///< True if nothing else reads the root or any view between the root and this one.
};

enum Plan : std::uint8_t
{
    Greedy,
    Cautious,
};

struct Wish
{
    Order order;
    Cost weight;
};

/// Records which transposes of one root a plan makes, and their total cost.
struct Ledger
{
    Order stored;
    std::vector<Order> made;
    Cost total = 0;

    bool Has(const Order& order) const { return order == stored || std::ranges::find(made, order) != made.end(); }
    Cost Price(const Order& order, Cost each) const
    {
        return Has(order) ? 0 : stored.Inverse().Then(order) ? each : 2 * each;
    }
    void Charge(const Order& order, Cost each)
    {
        const Cost price = Price(order, each);
        total += price;
        if (price > 0 && made.size() < MaxChoices)
            made.push_back(order);
    }
};

struct Root
{
    explicit Root(ValueId value) : region(value) {}

    std::vector<Wish> wishes;
    std::array<Ledger, 2> ledgers; ///< For each plan.
    ValueId region;                ///< The parent in a union-find forest of connected regions.
};

struct Step
{
    const SymNode* node;
    std::optional<Movable> movable;
    std::array<Layout, 2> layouts = {Layout(), Layout()}; ///< For each plan.

    /// The inputs that the layer reads in the model's own layout, whichever layout it is given.
    Span<ValueId> FixedInputs() const
    {
        const std::size_t moved = movable ? movable->Operands().size() : 0;
        return {node->inputs.begin() + moved, node->inputs.size() - moved};
    }
};

struct Move
{
    Movable layer;
    Layout layout;
};

unsigned CountLongAxes(const SymShape& shape)
{
    return shape.GetNumDimensions() - static_cast<unsigned>(std::ranges::count(shape, Dim(1)));
}

class Planner
{
public:
    Planner(const Rewriter& graph, Span<const SymNode*> nodes) : m_Graph(graph)
    {
        m_Steps.reserve(nodes.size());
        for (const SymNode* node : nodes)
        {
            if (!FollowView(*node))
                m_Steps.push_back({node, Movable::Of(graph, *node)});
        }
    }

    /// The layers whose layout is to change.
    std::unordered_map<const SymNode*, Move> FindMoves()
    {
        for (const Step& step : m_Steps)
            std::ranges::for_each(step.FixedInputs(), [&](ValueId input) { Demand(input); });
        std::ranges::for_each(m_Graph.Outputs(), [&](ValueId output) { Demand(output); });
        for (auto step = m_Steps.rbegin(); step != m_Steps.rend(); ++step)
            PassWishesBack(*step);

        for (const Plan plan : {Greedy, Cautious})
        {
            const auto charge = [&](ValueId value) { Charge(plan, value, Order()); };
            for (Step& step : m_Steps)
            {
                if (step.movable)
                    Settle(plan, step, plan == Greedy ? ChooseGreedily(step) : ChooseCautiously(step));
                std::ranges::for_each(step.FixedInputs(), charge);
            }
            std::ranges::for_each(m_Graph.Outputs(), charge);
        }

        PooledMap<ValueId, std::array<Cost, 2>> totals;
        for (const auto& [value, root] : m_Roots)
        {
            for (const Plan plan : {Greedy, Cautious})
                totals[RegionOf(value)][plan] += root.ledgers[plan].total;
        }
        std::unordered_map<const SymNode*, Move> moves;
        for (const Step& step : m_Steps)
        {
            if (!step.movable)
                continue;
            const ValueId output = step.node->outputs[0];
            const std::array<Cost, 2>& costs = totals[RegionOf(output)];
            const Layout& layout = step.layouts[costs[Greedy] <= costs[Cautious] ? Greedy : Cautious];
            if (layout != Layout(m_Graph.Rank(output)))
                moves.emplace(step.node, Move{*step.movable, layout});
        }
        return moves;
    }

private:
    View ViewOf(ValueId value) const
    {
        const auto view = m_Views.find(value);
        return view == m_Views.end() ? View{value} : view->second;
    }

    Root& RootAt(ValueId value) { return m_Roots.try_emplace(value, value).first->second; }
    Cost CostOf(ValueId value) const
    {
        Cost& cost = m_Costs[value];
        return cost > 0 ? cost : cost = m_Graph.Info(value).Hint().GetNumBytes() + Overhead;
    }
    /// A constant is transposed once, at compile time, so any layout is free.
    bool IsFree(ValueId value) const { return m_Graph.GetConstant(value) != nullptr; }

    /// Layout::OrderOf(). A layer's tensors and its neighbours' mostly have one shape, so it keeps the last answer.
    Order OrderOf(const Layout& layout, const SymShape& shape)
    {
        if (layout.KeepsOrder(shape))
            return {};
        if (!Same(shape, m_Last.shape) || layout != m_Last.layout)
            m_Last = {layout, shape, layout.OrderOf(shape)};
        return m_Last.order;
    }

    ValueId RegionOf(ValueId value)
    {
        while (RootAt(value).region != value)
            value = RootAt(value).region = RootAt(RootAt(value).region).region;
        return value;
    }

    bool FollowView(const SymNode& node)
    {
        const auto* transpose = node.operation.As<TransposeDescriptor>();
        if ((!transpose && node.Kind() != LayerKind::Reshape) || !HasOrders(m_Graph.Shape(node.inputs[0])))
            return false;
        const View source = ViewOf(node.inputs[0]);
        const auto order = source.order.Then(transpose ? Order(m_Graph.Shape(node.inputs[0]), *transpose) : Order());
        if (order)
            m_Views[node.outputs[0]] = {source.root, *order, source.isSole && m_Graph.CountReads(node.inputs[0]) == 1};
        return order.has_value();
    }

    void AddWish(ValueId value, const Order& order, Cost weight)
    {
        const View view = ViewOf(value);
        const std::optional<Order> wanted = view.order.Then(order);
        if (IsFree(value) || !wanted)
            return;
        std::vector<Wish>& wishes = RootAt(view.root).wishes;
        if (const auto known = std::ranges::find(wishes, *wanted, &Wish::order); known != wishes.end())
            known->weight += weight;
        else if (wishes.size() < MaxChoices)
            wishes.push_back({*wanted, weight});
    }

    /// Records that the value is needed in the model's own order. A wish that outweighs the cost of a transpose is
    /// always granted.
    void Demand(ValueId value) { AddWish(value, Order(), 2 * CostOf(value)); }

    /// Passes the wishes for a layer's output on to its operands. Each operand gets only a share of the weight, because
    /// the wish is met only if all of them comply.
    void PassWishesBack(const Step& step)
    {
        if (!step.movable)
            return;
        const ValueId output = step.node->outputs[0];
        const SymShape shape = m_Graph.Shape(output);
        double total = 0;
        for (const ValueId operand : step.movable->Operands())
            total += IsFree(operand) ? 0 : static_cast<double>(CostOf(operand));
        for (const Wish& wish : RootAt(output).wishes)
        {
            const std::optional<Layout> layout = step.movable->FindLayout(shape, wish.order);
            const auto weight = static_cast<double>(std::min(wish.weight, CostOf(output)));
            for (const ValueId operand : layout ? step.movable->Operands() : Span<ValueId>())
            {
                // A wish for the output says nothing about the axes that the layer reduces away.
                if (const SymShape its = m_Graph.Shape(operand);
                    CountLongAxes(its) <= CountLongAxes(shape) && !IsFree(operand))
                    AddWish(operand, OrderOf(*layout, its),
                            static_cast<Cost>(weight * (static_cast<double>(CostOf(operand)) / total)));
            }
        }
    }

    /// Prices the parts of a concat or slice that hold only a few elements of each row, such as one colour of an image.
    /// Copying them is as slow as a transpose.
    Cost PriceThinParts(const SymNode& node, const Layout& layout) const
    {
        const bool joins = node.Kind() == LayerKind::Concat;
        if (!joins && node.Kind() != LayerKind::Slice)
            return 0;
        const TensorShape whole = layout.ShapeOf(m_Graph.Shape(joins ? node.outputs[0] : node.inputs[0])).Hint();
        Cost total = 0;
        for (const ValueId part : joins ? node.inputs : node.outputs)
        {
            const TensorShape shape = layout.ShapeOf(m_Graph.Shape(part)).Hint();
            std::uint64_t run = 1;
            for (unsigned place = layout.Rank(); place-- > 0;)
            {
                run *= shape[place];
                if (shape[place] != whole[place])
                    break;
            }
            total += run < ThinRun ? m_Graph.Info(part).Hint().GetNumBytes() : 0;
        }
        return total;
    }

    /// The cost of running the layer in that layout. Empty if some operand cannot reach it with one transpose.
    std::optional<Cost> Price(const Step& step, const Layout& layout)
    {
        Cost total = PriceThinParts(*step.node, layout);
        for (const ValueId operand : step.movable->Operands())
        {
            if (IsFree(operand))
                continue;
            const View view = ViewOf(operand);
            const std::optional<Order> order = view.order.Then(OrderOf(layout, m_Graph.Shape(operand)));
            if (!order)
                return std::nullopt;
            const Root& root = RootAt(view.root);
            const Cost each = CostOf(operand);
            const Cost price = root.ledgers[Greedy].Price(*order, each);
            // On a tie, a transpose goes as late as possible, so that it does not separate a layer from its activation.
            // The transpose of a graph input goes early instead, so that it does not separate a convolution from the
            // pad or scale before it.
            const Cost enough = m_Graph.Producer(view.root) ? each + 1 : each;
            const auto wish = std::ranges::find(root.wishes, *order, &Wish::order);
            total += wish != root.wishes.end() && wish->weight >= enough ? std::min<Cost>(price, 1) : price;
        }
        const ValueId output = step.node->outputs[0];
        const Order stored = OrderOf(layout, m_Graph.Shape(output));
        for (const Wish& wish : RootAt(output).wishes)
            total += wish.order == stored ? 0 : std::min(wish.weight, CostOf(output));
        return total;
    }

    /// The nearest layout to the one that the operand is stored in.
    std::optional<Layout> FollowOperand(Plan plan, const Step& step, ValueId operand)
    {
        const View view = ViewOf(operand);
        const std::optional<Order> order = view.order.Inverse().Then(RootAt(view.root).ledgers[plan].stored);
        return order ? step.movable->FindLayout(m_Graph.Shape(operand), *order) : std::nullopt;
    }

    /// Keeps the model's layout, with one exception: a transpose is moved past a layer if that layer is its only reader
    /// and its output is no larger than its input.
    Layout ChooseCautiously(const Step& step)
    {
        const ValueId output = step.node->outputs[0];
        const Layout original(m_Graph.Rank(output));
        const Span<ValueId> operands = step.movable->Operands();
        const auto varies = [&](ValueId operand) { return !IsFree(operand); };
        if (std::ranges::count_if(operands, varies) != 1)
            return original;
        const ValueId operand = *std::ranges::find_if(operands, varies);
        const View view = ViewOf(operand);
        if (!view.isSole || m_Graph.CountReads(operand) != 1 || CostOf(output) > CostOf(operand))
            return original;
        const Layout layout = FollowOperand(Cautious, step, operand).value_or(original);
        const bool isStored =
            view.order.Then(OrderOf(layout, m_Graph.Shape(operand))) == RootAt(view.root).ledgers[Cautious].stored;
        return isStored ? layout : original;
    }

    Layout ChooseGreedily(const Step& step)
    {
        const ValueId output = step.node->outputs[0];
        const Layout original(m_Graph.Rank(output));
        SmallVector<Layout, MaxChoices> choices;
        const auto propose = [&](const std::optional<Layout>& layout) {
            if (layout && std::ranges::find(choices, *layout) == choices.end())
                choices.push_back(*layout);
        };
        for (const ValueId operand : step.movable->Operands())
        {
            if (!IsFree(operand) && choices.size() < MaxChoices)
                propose(FollowOperand(Greedy, step, operand));
        }
        for (const Wish& wish : RootAt(output).wishes)
            propose(step.movable->FindLayout(m_Graph.Shape(output), wish.order));
        propose(original);

        const Layout* best = &original;
        std::optional<Cost> least;
        for (const Layout& layout : choices.size() > 1 ? choices : Span<Layout>())
        {
            if (const std::optional<Cost> price = Price(step, layout); price && (!least || *price < *least))
            {
                best = &layout;
                least = price;
            }
        }
        return *best;
    }

    void Charge(Plan plan, ValueId value, const Order& order)
    {
        if (const View view = ViewOf(value); !IsFree(value))
            RootAt(view.root).ledgers[plan].Charge(view.order.Then(order).value_or(order), CostOf(value));
    }

    void Settle(Plan plan, Step& step, const Layout& layout)
    {
        const ValueId output = step.node->outputs[0];
        step.layouts[plan] = layout;
        RootAt(output).ledgers[plan].stored = OrderOf(layout, m_Graph.Shape(output));
        for (const ValueId operand : step.movable->Operands())
        {
            Charge(plan, operand, OrderOf(layout, m_Graph.Shape(operand)));
            if (!IsFree(operand))
                RootAt(RegionOf(output)).region = RegionOf(ViewOf(operand).root);
        }
    }

    const Rewriter& m_Graph;
    std::vector<Step> m_Steps; ///< The nodes that are not views.
    mutable PooledMap<ValueId, Cost> m_Costs;
    PooledMap<ValueId, View> m_Views;
    PooledMap<ValueId, Root> m_Roots;
    struct
    {
        Layout layout = Layout();
        SymShape shape;
        Order order;
    } m_Last;
};

} // namespace

void ChooseLayouts(Rewriter& graph)
{
    const std::vector<const SymNode*> nodes = graph.Nodes();
    const bool transposes = std::ranges::find(nodes, LayerKind::Transpose, &SymNode::Kind) != nodes.end();
    const auto moves = transposes ? Planner(graph, nodes).FindMoves() : std::unordered_map<const SymNode*, Move>();
    // Each layer that changes layout is wrapped in transposes, which the rules then merge with their neighbours.
    const auto moveLayer = [&](const SymNode& node) {
        const auto move = moves.find(&node);
        return move == moves.end() ? Patch() : move->second.layer.Move(graph, move->second.layout);
    };
    graph.Sweep({SimplifyingRules(), RearrangingRules()}, {moveLayer, "choose layouts"});
}

} // namespace ulna::rewrites
