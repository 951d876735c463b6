// The driver that applies rewrite rules, and the queries that a rule can make about the graph.
#pragma once

#include "compiler/rewrites/Rewrites.hpp"
#include "compiler/rewrites/StrictValues.hpp"
#include "graph/ir/GraphRecorder.hpp"

#include <deque>
#include <memory_resource>

namespace ulna::rewrites
{

class Rewriter;

/// A rule's result: the value that replaces the node's output, with the same shape, type and quantization. It may be an
/// existing value. It is empty if the rule does not apply, and any layers that the rule added are then dropped.
using Patch = std::optional<ValueId>;

/// What a rule does to the numbers.
enum class Effect
{
    Keeps,    ///< At most, it changes the order in which a sum adds its terms.
    Regroups, ///< It rounds differently, so the driver never applies it to a node whose output is strict.
    /// It replaces an exporter's approximation of a function by the function, so results change where the two differ.
    Repairs,
};

/// A rewrite rule. It is given the last node of its pattern, which has one output, and looks back through the
/// producers, which have already been rewritten. It never edits the graph. It only adds layers, as a front end does, so
/// layers over constants become lazy constants.
///
/// The driver then redirects the readers, drops every node that has no reader left, passes their origins to the new
/// nodes, and offers those to the rules in turn. A rule that throws UnimplementedException simply does not apply.
///
/// A rule that does not apply keeps no guard. One that does keeps them all, so where equal sizes only allow a shortcut,
/// it should ask Same() and not ==.
struct Rule
{
    LayerKind kind;
    Patch (*apply)(Rewriter& graph, const SymNode& node);
    const char* name; ///< `ulna verify` reports this name if the rule changes a result.
    Effect effect = Effect::Keeps;
};

/// A stateful rule that is offered nodes of every kind.
struct Patcher
{
    std::function<Patch(const SymNode& node)> apply;
    const char* name;
};

/// A patch that is about to be applied.
struct PatchEvent
{
    const char* rule;
    Effect effect;
    const SymNode& node;  ///< The one whose output it replaces.
    Span<SymNode> layers; ///< Those that it adds, in running order.
    ValueId result;
};

/// Is told of each patch while one graph is rewritten.
class IPatchObserver
{
public:
    virtual ~IPatchObserver() = default;

    /// Called before any rule, with the graph as the front end built it.
    virtual void Begin(const Rewriter& graph) = 0;
    virtual void Observe(const Rewriter& graph, const PatchEvent& patch) = 0;
};

/// A node with its descriptor, or nothing: `if (const auto pad = graph.Producer<SymPad>(x)) pad->before...`
template <typename Descriptor>
struct Match
{
    const SymNode* node = nullptr;
    const Descriptor* descriptor = nullptr;

    Match() = default;
    explicit Match(const SymNode* candidate)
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

/// A graph that is being rewritten. Pointers to its nodes stay valid while layers are added. The layers of a patch do
/// not count as producers or readers until the patch is applied.
class Rewriter : public GraphRecorder
{
public:
    Rewriter(SymGraph graph, const RewriteOptions& options, IPatchObserver* observer);

    /// In running order.
    std::vector<const SymNode*> Nodes() const;
    const std::vector<ValueId>& Outputs() const { return m_Graph.outputs; }

    /// Null for an input or a constant.
    const SymNode* Producer(ValueId value) const;
    template <typename Descriptor>
    Match<Descriptor> Producer(ValueId value) const
    {
        return Match<Descriptor>(Producer(value));
    }
    /// Returns the producer only if the value has a single reader, so that replacing that reader makes the producer
    /// dead.
    template <typename Descriptor>
    Match<Descriptor> SoleProducer(ValueId value) const
    {
        return Match<Descriptor>(CountReads(value) == 1 ? Producer(value) : nullptr);
    }

    /// How many node inputs read the value. Each occurrence among the graph's outputs also counts as one.
    std::size_t CountReads(ValueId value) const { return value < m_Links.size() ? m_Links[value].reads : 0; }
    bool IsOutput(ValueId value) const { return value < m_Links.size() && !m_Links[value].outputs.empty(); }
    /// Has one entry for each node input that reads the value, in no particular order.
    SmallVector<const SymNode*, 4> Readers(ValueId value) const;
    /// Returns the node that reads the value if the value is read exactly once, and otherwise null.
    const SymNode* SoleReader(ValueId value) const;

    /// Whether the value must be computed exactly as the model has it, with no regrouping. See StrictValues.hpp.
    bool IsStrict(ValueId value) const { return m_Strict.Has(value); }
    bool MeetsStep(ValueId value) const { return m_Strict.MeetsStep(value); }

    /// Sets Value::standsForFloat16 if the value is float32. The flag passes to any value that takes its place.
    void FlagAsFloat16(ValueId value);

    /// A constant, or a size tensor as it is in the run that is compiled for. Null for any other value.
    ConstantPtr GetConstantAtHints(ValueId value) const;
    /// The number in a constant of one element, of any rank and real type. A quantized one is dequantized.
    std::optional<double> ScalarOf(ValueId value) const;

    /// Offers each node, in execution order, to each rule of the tables in turn. A node that computes the same as an
    /// earlier one is merged with it. `first` is offered each of the original nodes before any rule is.
    void Sweep(Span<Span<Rule>> tables, const Patcher& first = {});

    SymGraph Finish() &&;

private:
    struct Read
    {
        std::uint32_t node;
        std::uint32_t slot;
    };
    struct Links
    {
        NodeId producer = NoNode;
        std::size_t reads = 0;
        /// May still list dead nodes, which are removed when the list is next read.
        mutable SmallVector<Read, 2> readers;
        SmallVector<std::uint32_t, 2> outputs; ///< The value's positions among the graph's outputs.
    };

    struct Twins;
    using NodeList = SmallVector<NodeId, 8>;

    NodeId Adopt(SymNode node);
    bool IsUnread(NodeId id) const;
    NodeList Drop(NodeId id);
    void Redirect(ValueId from, ValueId to);
    Patch FindPatch(const SymNode& node, Span<const Rule*> rules, const Patcher* first);
    void MarkStrictInputs(Span<NodeId> nodes);
    NodeList ApplyPatch(NodeId id, ValueId result);
    void PassOnOrigins(Span<NodeId> dropped, Span<NodeId> added, ValueId result);
    void Inherit(SymNode& heir, const SymNode& dead) const;
    bool MergeWithTwin(NodeId id, Twins& twins);
    ConstantId Identify(const SymNode& node) const;

    IPatchObserver* m_Observer;
    StrictValues m_Strict;
    std::pmr::monotonic_buffer_resource m_NodeMemory{std::pmr::new_delete_resource()};
    /// Every node so far, dead or alive. The base class's own nodes are those of the patch that is being built.
    std::pmr::deque<SymNode> m_Nodes{&m_NodeMemory};
    std::vector<bool> m_IsDead;
    std::vector<NodeId> m_Order;
    std::vector<Links> m_Links; ///< For each value.
    std::vector<ValueName> m_OutputNames;
    std::vector<OriginPtr> m_OutputOrigins;
    /// The origins of the nodes that do more than reshape or transpose, sorted.
    std::vector<const Origin*> m_Workers;
};

/// The rule tables. Rewrites.cpp sets the order in which they run.
Span<Rule> SimplifyingRules();
Span<Rule> SlicingRules();
Span<Rule> RearrangingRules();
Span<Rule> RecognizingRules();
Span<Rule> SplittingRules();
Span<Rule> DequantizingRules();
Span<Rule> QuantizingRules();
Span<Rule> PaddingRules();
Span<Rule> FoldingRules();
Span<Rule> PlaneRules();
Span<Rule> LiftingRules();
Span<Rule> SwappingRules();

/// Runs layers in the layouts that leave the least to transpose, and sweeps with the rearranging rules.
void ChooseLayouts(Rewriter& graph);
/// Replaces the layers that exporters decompose atan2 into with a single layer.
void RecognizeAtan2(Rewriter& graph);
/// Computes runs of float16 layers in float32.
void WidenHalves(Rewriter& graph);

} // namespace ulna::rewrites
