#include "compiler/rewrites/Rewriter.hpp"

#include "base/Format.hpp"
#include "base/PooledMap.hpp"
#include "compiler/rewrites/Numerics.hpp"
#include "graph/ir/Fingerprint.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace ulna::rewrites
{
namespace
{

/// A node carries the origins of every node that it has absorbed. This caps that list along a long chain.
constexpr std::size_t MaxOrigins = 16;
/// Limits how often one node and its replacements can be patched. That keeps a sweep linear, and ends it even if two
/// rules undo each other.
constexpr std::size_t PatchesPerPort = 16;

bool Rearranges(const SymNode& node)
{
    return node.Kind() == LayerKind::Reshape || node.Kind() == LayerKind::Transpose;
}

} // namespace

/// The nodes that a sweep has visited, keyed by what they compute, for common subexpression elimination.
struct Rewriter::Twins
{
    struct Hash
    {
        std::size_t operator()(const ConstantId& identity) const { return identity[0]; }
    };
    PooledMap<ConstantId, NodeId, Hash> nodes;

    /// Twins have the same kind and read the same tensors, which puts them in the same slot here. Most nodes have a
    /// slot to themselves, so a node waits in it, and is identified in full only when another comes.
    std::vector<NodeId> waiting;
    static constexpr NodeId Shared = NoNode - 1;
};

Rewriter::Rewriter(SymGraph graph, const RewriteOptions& options, IPatchObserver* observer)
    : GraphRecorder(options.folder), m_Observer(observer), m_Strict(graph, options)
{
    m_Links.reserve(graph.values.capacity());
    m_Links.resize(graph.values.size());
    for (SymNode& node : graph.nodes)
    {
        if (!Rearranges(node))
            m_Workers.push_back(node.origins.front().get());
        m_Order.push_back(Adopt(std::move(node)));
    }
    std::ranges::sort(m_Workers);
    graph.nodes.clear();
    m_Graph = std::move(graph);
    for (std::size_t place = 0; place < m_Graph.outputs.size(); ++place)
    {
        const ValueId output = m_Graph.outputs[place];
        m_Links[output].outputs.push_back(static_cast<std::uint32_t>(place));
        ++m_Links[output].reads;
        m_OutputNames.push_back(m_Graph.values[output].name);
        m_OutputOrigins.push_back(Producer(output)->origins.front());
    }
    for (const NodeId id : m_Order)
        Drop(id);
    MarkStrictInputs(m_Order);
    if (m_Observer)
        m_Observer->Begin(*this);
}

std::vector<const SymNode*> Rewriter::Nodes() const
{
    std::vector<const SymNode*> nodes;
    for (const NodeId id : m_Order)
    {
        if (!m_IsDead[id])
            nodes.push_back(&m_Nodes[id]);
    }
    return nodes;
}

const SymNode* Rewriter::Producer(ValueId value) const
{
    return value < m_Links.size() && m_Links[value].producer != NoNode ? &m_Nodes[m_Links[value].producer] : nullptr;
}

SmallVector<const SymNode*, 4> Rewriter::Readers(ValueId value) const
{
    SmallVector<const SymNode*, 4> nodes;
    if (value >= m_Links.size())
        return nodes;
    auto& readers = m_Links[value].readers;
    readers.erase(std::ranges::remove_if(readers, [&](const Read& read) { return m_IsDead[read.node]; }).begin(),
                  readers.end());
    for (const Read& read : readers)
        nodes.push_back(&m_Nodes[read.node]);
    return nodes;
}

const SymNode* Rewriter::SoleReader(ValueId value) const
{
    return CountReads(value) == 1 && !IsOutput(value) ? Readers(value).front() : nullptr;
}

void Rewriter::FlagAsFloat16(ValueId value)
{
    // Rounding commutes with rearranging and with a clamp, so the flag goes back through those to the layer that
    // computes the numbers.
    while (Type(value) == DataType::Float32 && !std::exchange(m_Graph.values[value].standsForFloat16, true))
    {
        const SymNode* producer = Producer(value);
        const Match<UnaryDescriptor> unary(producer);
        const bool commutes = producer && (Rearranges(*producer) || (unary && unary->function == UnaryFunction::Clamp));
        if (commutes && CountReads(producer->inputs[0]) == 1)
            value = producer->inputs[0];
    }
}

ConstantPtr Rewriter::GetConstantAtHints(ValueId value) const
{
    const SymValue& known = m_Graph.values[value];
    if (!known.elements)
        return known.constant;
    KnownTensor hints = {known.info.Hint()};
    for (const Dim& element : *known.elements)
        hints.elements.emplace_back(element.Hint());
    return hints.ToConstant();
}

std::optional<double> Rewriter::ScalarOf(ValueId value) const
{
    const SymValue& scalar = m_Graph.values[value];
    if (scalar.info.GetDataType() == DataType::Float32)
        return FloatScalarOf(scalar);
    if (!scalar.constant || scalar.info.GetNumElements() != 1 || scalar.info.GetDataType() == DataType::Complex64)
        return std::nullopt;
    const std::shared_ptr<const void> bytes = scalar.constant->Read();
    double number = 0;
    m_Folder(ConvertDescriptor{DataType::Float64}, {ConstTensor(scalar.constant->GetInfo(), bytes.get())},
             {Tensor(TensorInfo(scalar.info.GetShape(), DataType::Float64), &number)});
    return number;
}

NodeId Rewriter::Adopt(SymNode node)
{
    const NodeId id = m_Nodes.size();
    for (std::uint32_t slot = 0; slot < node.inputs.size(); ++slot)
    {
        Links& links = m_Links[node.inputs[slot]];
        links.readers.push_back({static_cast<std::uint32_t>(id), slot});
        ++links.reads;
    }
    for (const ValueId output : node.outputs)
        m_Links[output].producer = id;
    m_Nodes.push_back(std::move(node));
    m_IsDead.push_back(false);
    return id;
}

bool Rewriter::IsUnread(NodeId id) const
{
    return id != NoNode && !m_IsDead[id] &&
           std::ranges::all_of(m_Nodes[id].outputs, [&](ValueId output) { return m_Links[output].reads == 0; });
}

/// Drops the node if nothing reads it, and then those that only it read. Returns them, nearest first.
Rewriter::NodeList Rewriter::Drop(NodeId id)
{
    NodeList dropped;
    const auto consider = [&](NodeId candidate) {
        if (IsUnread(candidate))
            m_IsDead[dropped.emplace_back(candidate)] = true;
    };
    consider(id);
    for (std::size_t next = 0; next < dropped.size(); ++next)
    {
        for (const ValueId input : m_Nodes[dropped[next]].inputs)
        {
            if (--m_Links[input].reads == 0)
                consider(m_Links[input].producer);
        }
    }
    return dropped;
}

void Rewriter::Redirect(ValueId from, ValueId to)
{
    Links& source = m_Links[from];
    Links& target = m_Links[to];
    for (const Read& read : std::exchange(source.readers, {}))
    {
        m_Nodes[read.node].inputs[read.slot] = to;
        target.readers.push_back(read);
    }
    for (const std::uint32_t place : std::exchange(source.outputs, {}))
    {
        m_Graph.outputs[place] = to;
        target.outputs.push_back(place);
    }
    target.reads += std::exchange(source.reads, 0);
    m_Strict.Inherit(to, from);
    if (m_Graph.values[from].standsForFloat16)
        FlagAsFloat16(to);
    ShareName(to, m_Graph.values[from].name);
}

Patch Rewriter::FindPatch(const SymNode& node, Span<const Rule*> rules, const Patcher* first)
{
    const std::size_t mark = GetEnv().Mark();
    const auto attempt = [&](const auto& make, const char* name, Effect effect) {
        Patch patch;
        try
        {
            patch = make();
        }
        catch (const UnimplementedException&)
        {
            // No primitive supports the rewritten form, so the existing one stays.
        }
        if (!patch || *patch == node.outputs[0])
        {
            m_Graph.nodes.clear();
            m_Graph.values.resize(m_Links.size());
            ForgetGuardsSince(mark);
            return Patch();
        }
        const ValueId output = node.outputs[0];
        if (Shape(*patch) != Shape(output) || !Info(*patch).IsTypeSpaceMatch(Info(output)))
            Throw<RuntimeException>("rule '{}' gives {} for {} of {}", name, Info(*patch), Info(output),
                                    node.Describe());
        GetEnv().Attribute(mark, node.origins.front());
        if (m_Observer)
            m_Observer->Observe(*this, {name, effect, node, m_Graph.nodes, *patch});
        return patch;
    };
    Patch patch = first ? attempt([&] { return first->apply(node); }, first->name, Effect::Keeps) : Patch();
    for (const Rule* rule : rules)
    {
        if (!patch && !(rule->effect == Effect::Regroups && IsStrict(node.outputs[0])))
            patch = attempt([&] { return rule->apply(*this, node); }, rule->name, rule->effect);
    }
    return patch;
}

/// The nodes are in running order.
void Rewriter::MarkStrictInputs(Span<NodeId> nodes)
{
    for (std::size_t k = nodes.size(); k-- > 0;)
    {
        if (!m_IsDead[nodes[k]])
            m_Strict.MarkInputs(m_Graph, m_Nodes[nodes[k]]);
    }
}

/// Returns the new nodes, in running order.
Rewriter::NodeList Rewriter::ApplyPatch(NodeId id, ValueId result)
{
    const ValueId output = m_Nodes[id].outputs[0];
    m_Links.resize(m_Graph.values.size());
    NodeList added;
    for (SymNode& node : m_Graph.nodes)
        added.push_back(Adopt(std::move(node)));
    m_Graph.nodes.clear();
    Redirect(output, result);
    for (const NodeId fresh : added)
        Drop(fresh);
    added.erase(std::ranges::remove_if(added, [&](NodeId fresh) { return m_IsDead[fresh]; }).begin(), added.end());
    MarkStrictInputs(added);
    PassOnOrigins(Drop(id), added, result);
    return added;
}

/// Passes a dead node's origins on. Transposes that a front end put around a convolution pass on nothing, because the
/// convolution already has their origin.
void Rewriter::Inherit(SymNode& heir, const SymNode& dead) const
{
    if (Rearranges(dead) && dead.origins.size() == 1 && std::ranges::binary_search(m_Workers, dead.origins[0].get()))
        return;
    AbsorbOrigins(heir.origins, dead.origins);
    if (heir.origins.size() > MaxOrigins)
        heir.origins.erase(heir.origins.begin() + MaxOrigins, heir.origins.end());
}

/// Names the new nodes. Each takes the origins of a dropped node of the same kind, so a convolution keeps its name
/// whatever it absorbs. The remaining origins go to the first node named in that way, or else to the result's producer.
void Rewriter::PassOnOrigins(Span<NodeId> dropped, Span<NodeId> added, ValueId result)
{
    NodeId heir = m_Links[result].producer;
    const auto kindOf = [this](NodeId id) { return m_Nodes[id].Kind(); };
    NodeList firstOfKind;
    for (const NodeId id : dropped)
    {
        if (std::ranges::find(firstOfKind, kindOf(id), kindOf) == firstOfKind.end())
            firstOfKind.push_back(id);
    }
    bool isChosen = false;
    for (const NodeId id : added)
    {
        const LayerKind kind = m_Nodes[id].Kind();
        const NodeId* namesake = std::ranges::find(firstOfKind, kind, kindOf);
        m_Nodes[id].origins = m_Nodes[namesake == firstOfKind.end() ? dropped[0] : *namesake].origins;
        if (!isChosen && !Rearranges(m_Nodes[id]) && kind != LayerKind::Convert)
        {
            heir = id;
            isChosen = namesake != firstOfKind.end();
        }
    }
    for (const NodeId id : heir == NoNode ? Span<NodeId>() : dropped)
        Inherit(m_Nodes[heir], m_Nodes[id]);
}

ConstantId Rewriter::Identify(const SymNode& node) const
{
    Fingerprint print;
    print.AddSymbolic(node.operation);
    for (const ValueId input : node.inputs)
    {
        const ConstantPtr& constant = m_Graph.values[input].constant;
        print.Add(constant ? constant->GetIdentity() : ConstantId{input, 0});
    }
    for (const ValueId output : node.outputs)
        print.AddSymbolic(m_Graph.values[output].info);
    return print.Get();
}

bool Rewriter::MergeWithTwin(NodeId id, Twins& twins)
{
    const SymNode& node = m_Nodes[id];
    auto hash = static_cast<std::uint64_t>(node.Kind());
    for (const ValueId input : node.inputs)
        hash = hash * 0x9E3779B1 + (m_Graph.values[input].constant ? 0 : input + 1);
    NodeId& other =
        twins.waiting[static_cast<std::size_t>(hash * 0x9E3779B97F4A7C15 >> 32) & (twins.waiting.size() - 1)];
    if (other == NoNode || (other != Twins::Shared && m_IsDead[other]))
    {
        other = id;
        return false;
    }
    if (other != Twins::Shared)
        twins.nodes[Identify(m_Nodes[other])] = other;
    other = Twins::Shared;
    NodeId& twin = twins.nodes.try_emplace(Identify(node), id).first->second;
    if (m_IsDead[twin])
        twin = id;
    if (twin == id)
        return false;
    for (std::size_t k = 0; k < node.outputs.size(); ++k)
        Redirect(node.outputs[k], m_Nodes[twin].outputs[k]);
    Inherit(m_Nodes[twin], node);
    Drop(id);
    return true;
}

void Rewriter::Sweep(Span<Span<Rule>> tables, const Patcher& first)
{
    std::vector<SmallVector<const Rule*, 8>> rulesByKind;
    for (const Span<Rule> table : tables)
    {
        for (const Rule& rule : table)
        {
            const auto kind = static_cast<std::size_t>(rule.kind);
            rulesByKind.resize(std::max(rulesByKind.size(), kind + 1));
            rulesByKind[kind].push_back(&rule);
        }
    }
    Twins twins;
    twins.waiting.assign(std::bit_ceil(8 * m_Order.size() + 1), NoNode);
    std::vector<NodeId> pending;
    for (const NodeId original : std::exchange(m_Order, {}))
    {
        std::size_t allowance = PatchesPerPort * (m_Nodes[original].inputs.size() + 1);
        for (pending = {original}; !pending.empty();)
        {
            const NodeId id = pending.back();
            pending.pop_back();
            if (m_IsDead[id])
                continue;
            const auto kind = static_cast<std::size_t>(m_Nodes[id].Kind());
            const Span<const Rule*> rules = kind < rulesByKind.size() ? rulesByKind[kind] : Span<const Rule*>();
            const bool isOpen = m_Nodes[id].outputs.size() == 1 && allowance > 0;
            if (const Patch patch =
                    isOpen ? FindPatch(m_Nodes[id], rules, first.apply && id == original ? &first : nullptr) : Patch())
            {
                --allowance;
                std::ranges::reverse_copy(ApplyPatch(id, *patch), std::back_inserter(pending));
            }
            else if (!MergeWithTwin(id, twins))
                m_Order.push_back(id);
        }
    }
}

SymGraph Rewriter::Finish() &&
{
    for (const NodeId id : m_Order)
    {
        if (!m_IsDead[id])
            m_Graph.nodes.push_back(std::move(m_Nodes[id]));
    }
    // An output that has become an input, a constant or another output gets a copy here.
    const std::size_t made = m_Graph.nodes.size();
    const std::vector<ValueId> outputs = std::exchange(m_Graph.outputs, {});
    SymGraph graph = static_cast<GraphRecorder&&>(*this).Finish(outputs);
    for (std::size_t place = 0, copy = made; place < outputs.size(); ++place)
    {
        graph.values[graph.outputs[place]].name = std::move(m_OutputNames[place]);
        if (graph.outputs[place] != outputs[place])
            graph.nodes[copy++].origins = {m_OutputOrigins[place]};
    }
    return graph;
}

} // namespace ulna::rewrites
