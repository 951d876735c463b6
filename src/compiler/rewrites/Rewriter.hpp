// The driver of the rewrites, and what a rule may ask of the graph.
#pragma once

#include "compiler/rewrites/Rewrites.hpp"
#include "compiler/rewrites/StrictValues.hpp"
#include "graph/ir/GraphBuilder.hpp"

#include <deque>

namespace ulna::rewrites
{

class Rewriter;

/// The value that takes the place of a node's output, with the same shape, type and quantization. It may be an old
/// one. Empty if the rule does not apply, and then whatever the rule added is dropped.
using Patch = std::optional<ValueId>;

/// What a rule does to the numbers.
enum class Effect
{
    Keeps,    ///< At most, it changes the order in which a sum takes its terms.
    Regroups, ///< It rounds differently, so the driver offers it no node whose output is strict.
    Repairs,  ///< An exporter's stand-in for a function gets that function's values, where the two differ.
};

/// A rule sees a node with one output, the last of its pattern, and looks back through the producers, which have had
/// their turn. It changes nothing: it adds layers as a front end does, so those of constants are lazy lazy constants.
///
/// The driver redirects the readers, drops every node that has lost its last one, hands their origins to the new
/// nodes, and offers those to the rules in turn. A rule that runs into an UnimplementedException does not apply.
struct Rule
{
    LayerKind kind;
    Patch (*apply)(Rewriter& graph, const Node& node);
    const char* name; ///< For `ulna verify` to blame.
    Effect effect = Effect::Keeps;
};

/// A rule for all kinds of node, which has state of its own.
struct Patcher
{
    std::function<Patch(const Node& node)> apply;
    const char* name;
};

/// A patch that is about to be applied.
struct PatchEvent
{
    const char* rule;
    Effect effect;
    const Node& node;  ///< The one whose output it replaces.
    Span<Node> layers; ///< Those that it adds, in running order.
    ValueId result;
};

/// Follows the rewriting of one graph.
class IPatchObserver
{
public:
    virtual ~IPatchObserver() = default;

    /// Before any rule, with the graph as the front end wrote it.
    virtual void Begin(const Rewriter& graph) = 0;
    virtual void Observe(const Rewriter& graph, const PatchEvent& patch) = 0;
};

/// A node with its descriptor, or nothing: `if (const auto pad = graph.Producer<PadDescriptor>(x)) pad->before...`
template <typename Descriptor>
struct Match
{
    const Node* node = nullptr;
    const Descriptor* descriptor = nullptr;

    Match() = default;
    explicit Match(const Node* candidate)
        : descriptor(candidate ? candidate->operation.template As<Descriptor>() : nullptr)
    {
        node = descriptor ? candidate : nullptr;
    }
    explicit operator bool() const { return descriptor != nullptr; }
    const Descriptor* operator->() const { return descriptor; }
    const Descriptor& operator*() const { return *descriptor; }
    ValueId Input(std::size_t slot = 0) const { return node->inputs[slot]; }
    ValueId Output() const { return node->outputs[0]; }
};

/// A graph that is being rewritten. Pointers to its nodes stay valid while layers are added, but the layers of a patch
/// are neither producers nor readers until it is applied.
class Rewriter : public GraphBuilder
{
public:
    Rewriter(Graph graph, const RewriteOptions& options, IPatchObserver* observer);

    /// In running order.
    std::vector<const Node*> Nodes() const;
    const std::vector<ValueId>& Outputs() const { return m_Graph.outputs; }

    /// Null for an input or a constant.
    const Node* Producer(ValueId value) const;
    template <typename Descriptor>
    Match<Descriptor> Producer(ValueId value) const
    {
        return Match<Descriptor>(Producer(value));
    }
    /// The producer, if the value is read only once: a patch of that reader then does away with it.
    template <typename Descriptor>
    Match<Descriptor> SoleProducer(ValueId value) const
    {
        return Match<Descriptor>(CountReads(value) == 1 ? Producer(value) : nullptr);
    }

    /// How many ports read the value. Each place among the graph's outputs counts as one.
    std::size_t CountReads(ValueId value) const { return value < m_Links.size() ? m_Links[value].reads : 0; }
    bool IsOutput(ValueId value) const { return value < m_Links.size() && !m_Links[value].outputs.empty(); }
    /// One entry for each port, in no order.
    std::vector<const Node*> Readers(ValueId value) const;
    /// Null unless one port of a node is all that reads the value.
    const Node* SoleReader(ValueId value) const;

    /// Whether what computes the value must keep to the arithmetic as it is written. See StrictValues.hpp.
    bool IsStrict(ValueId value) const { return m_Strict.Has(value); }
    bool MeetsStep(ValueId value) const { return m_Strict.MeetsStep(value); }

    /// Sets Value::standsForFloat16 if the value is float32. The flag passes to any value that takes its place.
    void FlagAsFloat16(ValueId value);

    /// The number in a constant of one element, of any rank and real type. A quantized one is dequantized.
    std::optional<double> ScalarOf(ValueId value) const;

    /// Offers each node, in running order, to the rules of the tables, in their order. Nodes that repeat an earlier
    /// one are merged with it. `first` sees each node that is there at the start, before any rule does.
    void Sweep(Span<Span<Rule>> tables, const Patcher& first = {});

    Graph Finish() &&;

private:
    struct Read
    {
        NodeId node;
        std::size_t slot;
    };
    struct Links
    {
        NodeId producer = NoNode;
        std::size_t reads = 0;
        mutable std::vector<Read> readers; ///< Those of dead nodes stay until someone looks.
        std::vector<std::size_t> outputs;  ///< Its places among the graph's.
    };

    struct Twins;

    NodeId Adopt(Node node);
    bool IsUnread(NodeId id) const;
    std::vector<NodeId> Drop(NodeId id);
    void Redirect(ValueId from, ValueId to);
    Patch FindPatch(const Node& node, Span<Span<Rule>> tables, const Patcher* first);
    void MarkStrictInputs(const std::vector<NodeId>& nodes);
    std::vector<NodeId> ApplyPatch(NodeId id, ValueId result);
    void PassOnOrigins(Span<NodeId> dropped, Span<NodeId> added, ValueId result);
    void Inherit(Node& heir, const Node& dead) const;
    bool MergeWithTwin(NodeId id, Twins& twins);
    ConstantId Identify(const Node& node) const;

    IPatchObserver* m_Observer;
    StrictValues m_Strict;
    std::deque<Node> m_Nodes; ///< Every node that there has been. The builder's own are the patch under way.
    std::vector<bool> m_IsDead;
    std::vector<NodeId> m_Order;
    std::vector<Links> m_Links; ///< For each value.
    std::vector<std::string> m_OutputNames;
    std::vector<OriginPtr> m_OutputOrigins;
    std::vector<const Origin*> m_Workers; ///< Sorted: the origins that do more than rearrange a tensor.
};

/// The tables. Rewrites.cpp has the order in which they run.
Span<Rule> SimplifyingRules();
Span<Rule> SlicingRules();
Span<Rule> RearrangingRules();
Span<Rule> RecognizingRules();
Span<Rule> DequantizingRules();
Span<Rule> QuantizingRules();
Span<Rule> PaddingRules();
Span<Rule> FoldingRules();
Span<Rule> LiftingRules();

/// Runs layers in the layouts that leave the least to transpose, and sweeps with the rearranging rules.
void ChooseLayouts(Rewriter& graph);
/// Makes one layer of the form in which exporters spell atan2.
void RecognizeAtan2(Rewriter& graph);
/// Computes runs of float16 layers in float32.
void WidenHalves(Rewriter& graph);

} // namespace ulna::rewrites
