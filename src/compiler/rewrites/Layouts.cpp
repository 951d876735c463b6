// Chooses a layout for each movable layer, so that few bytes are transposed.
//
// Reshapes and transposes count as views here: each value is some *root*, which an input or another kind of layer
// gives, read in some order. A root costs one transpose for each order that it is read in, but the one that it is
// stored in. A backward pass tells each root what its readers wish for, and how much that would save further on. A
// forward pass then gives each layer the layout that is cheapest for its operands and for those wishes. That is greedy,
// so a connected region of movable layers keeps the model's layouts if the new ones turn out dearer.
#include "compiler/rewrites/Movable.hpp"
#include "compiler/rewrites/Rewriter.hpp"

#include <algorithm>
#include <unordered_map>

namespace ulna::rewrites
{
namespace
{

/// In bytes.
using Cost = std::uint64_t;

/// What a transpose costs whatever its size. So one transpose of a whole is cheaper than one of each part.
constexpr Cost Overhead = 1024;
/// Keeps the search linear: how many orders a root remembers, and how many operands propose a layout.
constexpr std::size_t MaxChoices = 6;

struct View
{
    ValueId root;
    Order order = {};
};

struct Wish
{
    Order order;
    Cost weight;
};

/// The transposes of one root.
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
    std::vector<Wish> wishes;
    Ledger before; ///< With the model's layouts.
    Ledger after;
    ValueId region; ///< A link of a union-find.
};

struct Step
{
    const Node* node;
    std::optional<Movable> movable;
    Layout layout = Layout();

    /// The inputs that it reads as the model has them.
    Span<ValueId> FixedInputs() const
    {
        const std::size_t moved = movable ? movable->Operands().size() : 0;
        return {node->inputs.data() + moved, node->inputs.size() - moved};
    }
};

unsigned CountLongAxes(const TensorShape& shape)
{
    return shape.GetNumDimensions() - static_cast<unsigned>(std::ranges::count(shape, 1U));
}

class Planner
{
public:
    Planner(const Rewriter& graph, Span<const Node*> nodes) : m_Graph(graph)
    {
        for (const Node* node : nodes)
        {
            if (!FollowView(*node))
                m_Steps.push_back({node, Movable::Of(graph, *node)});
        }
    }

    /// The layers whose layout is to change.
    std::unordered_map<const Node*, const Step*> Plan()
    {
        for (const Step& step : m_Steps)
            std::ranges::for_each(step.FixedInputs(), [&](ValueId input) { Demand(input); });
        std::ranges::for_each(m_Graph.Outputs(), [&](ValueId output) { Demand(output); });
        for (auto step = m_Steps.rbegin(); step != m_Steps.rend(); ++step)
            PassWishesBack(*step);

        for (Step& step : m_Steps)
        {
            if (step.movable)
                Settle(step, ChooseLayout(step));
            std::ranges::for_each(step.FixedInputs(), [&](ValueId input) { Charge(input, Order()); });
        }
        std::ranges::for_each(m_Graph.Outputs(), [&](ValueId output) { Charge(output, Order()); });

        std::unordered_map<ValueId, double> savings;
        for (const auto& [value, root] : m_Roots)
            savings[RegionOf(value)] += static_cast<double>(root.before.total) - static_cast<double>(root.after.total);
        std::unordered_map<const Node*, const Step*> moves;
        for (const Step& step : m_Steps)
        {
            const ValueId output = step.node->outputs[0];
            if (step.movable && step.layout != Layout(m_Graph.Rank(output)) && savings[RegionOf(output)] >= 0)
                moves[step.node] = &step;
        }
        return moves;
    }

private:
    View ViewOf(ValueId value) const
    {
        const auto view = m_Views.find(value);
        return view == m_Views.end() ? View{value} : view->second;
    }

    Root& RootAt(ValueId value) { return m_Roots.try_emplace(value, Root{{}, {}, {}, value}).first->second; }
    Cost CostOf(ValueId value) const { return m_Graph.Info(value).GetNumBytes() + Overhead; }
    /// A constant takes any layout for nothing.
    bool IsFree(ValueId value) const { return m_Graph.GetConstant(value) != nullptr; }

    ValueId RegionOf(ValueId value)
    {
        while (RootAt(value).region != value)
            value = RootAt(value).region = RootAt(RootAt(value).region).region;
        return value;
    }

    bool FollowView(const Node& node)
    {
        const auto* transpose = node.operation.As<TransposeDescriptor>();
        if ((!transpose && node.Kind() != LayerKind::Reshape) || !HasOrders(m_Graph.Shape(node.inputs[0])))
            return false;
        const View source = ViewOf(node.inputs[0]);
        const auto order = source.order.Then(transpose ? Order(m_Graph.Shape(node.inputs[0]), *transpose) : Order());
        if (order)
            m_Views[node.outputs[0]] = {source.root, *order};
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

    /// A wish that weighs more than a transpose costs is as good as granted.
    void Demand(ValueId value) { AddWish(value, Order(), 2 * CostOf(value)); }

    /// Each operand gets its share of a wish, since that is met only if they all comply.
    void PassWishesBack(const Step& step)
    {
        if (!step.movable)
            return;
        const ValueId output = step.node->outputs[0];
        const TensorShape shape = m_Graph.Shape(output);
        double total = 0;
        for (const ValueId operand : step.movable->Operands())
            total += IsFree(operand) ? 0 : static_cast<double>(CostOf(operand));
        for (const Wish& wish : RootAt(output).wishes)
        {
            const std::optional<Layout> layout = step.movable->FindLayout(shape, wish.order);
            const auto weight = static_cast<double>(std::min(wish.weight, CostOf(output)));
            for (const ValueId operand : layout ? step.movable->Operands() : Span<ValueId>())
            {
                // A wish says nothing of the axes that the layer does away with.
                if (const TensorShape its = m_Graph.Shape(operand);
                    CountLongAxes(its) <= CountLongAxes(shape) && !IsFree(operand))
                    AddWish(operand, layout->OrderOf(its),
                            static_cast<Cost>(weight * (static_cast<double>(CostOf(operand)) / total)));
            }
        }
    }

    /// Empty if an operand cannot be had in that layout by one transpose.
    std::optional<Cost> Price(const Step& step, const Layout& layout)
    {
        Cost total = 0;
        for (const ValueId operand : step.movable->Operands())
        {
            if (IsFree(operand))
                continue;
            const View view = ViewOf(operand);
            const std::optional<Order> order = view.order.Then(layout.OrderOf(m_Graph.Shape(operand)));
            if (!order)
                return std::nullopt;
            const Root& root = RootAt(view.root);
            const Cost each = CostOf(operand);
            const Cost price = root.after.Price(*order, each);
            // Where it is all the same, a transpose goes late, so as not to part a layer from its activation. That of
            // an input goes early, so as not to part a convolution from the pad or the scale before it.
            const Cost enough = m_Graph.Producer(view.root) ? each + 1 : each;
            const auto wish = std::ranges::find(root.wishes, *order, &Wish::order);
            total += wish != root.wishes.end() && wish->weight >= enough ? std::min<Cost>(price, 1) : price;
        }
        const ValueId output = step.node->outputs[0];
        const Order stored = layout.OrderOf(m_Graph.Shape(output));
        for (const Wish& wish : RootAt(output).wishes)
            total += wish.order == stored ? 0 : std::min(wish.weight, CostOf(output));
        return total;
    }

    Layout ChooseLayout(const Step& step)
    {
        const ValueId output = step.node->outputs[0];
        const Layout original(m_Graph.Rank(output));
        std::vector<Layout> choices;
        const auto propose = [&](const std::optional<Layout>& layout) {
            if (layout && std::ranges::find(choices, *layout) == choices.end())
                choices.push_back(*layout);
        };
        for (const ValueId operand : step.movable->Operands())
        {
            if (IsFree(operand) || choices.size() == MaxChoices)
                continue;
            const View view = ViewOf(operand);
            if (const std::optional<Order> order = view.order.Inverse().Then(RootAt(view.root).after.stored))
                propose(step.movable->FindLayout(m_Graph.Shape(operand), *order));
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

    void Charge(ValueId value, const Order& order)
    {
        if (IsFree(value))
            return;
        const View view = ViewOf(value);
        Root& root = RootAt(view.root);
        root.before.Charge(view.order, CostOf(value));
        root.after.Charge(*view.order.Then(order), CostOf(value));
    }

    void Settle(Step& step, const Layout& layout)
    {
        const ValueId output = step.node->outputs[0];
        step.layout = layout;
        RootAt(output).after.stored = layout.OrderOf(m_Graph.Shape(output));
        for (const ValueId operand : step.movable->Operands())
        {
            Charge(operand, layout.OrderOf(m_Graph.Shape(operand)));
            if (!IsFree(operand))
                RootAt(RegionOf(output)).region = RegionOf(ViewOf(operand).root);
        }
    }

    const Rewriter& m_Graph;
    std::vector<Step> m_Steps; ///< The nodes that are not views.
    std::unordered_map<ValueId, View> m_Views;
    std::unordered_map<ValueId, Root> m_Roots;
};

} // namespace

void ChooseLayouts(Rewriter& graph)
{
    const std::vector<const Node*> nodes = graph.Nodes();
    const bool transposes = std::ranges::find(nodes, LayerKind::Transpose, &Node::Kind) != nodes.end();
    Planner planner(graph, transposes ? nodes : Span<const Node*>());
    const auto moves = planner.Plan();
    // Each layer that moves gets transposes of its own, which the rules then merge with their neighbours.
    graph.Sweep({SimplifyingRules(), RearrangingRules()}, [&](const Node& node) {
        const auto move = moves.find(&node);
        return move == moves.end() ? Patch() : move->second->movable->Move(graph, move->second->layout);
    });
}

} // namespace ulna::rewrites
