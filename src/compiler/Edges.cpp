// Chooses a tensor handle factory for each value so that the fewest bytes are copied between backends, and inserts the
// copies and imports that remain. A value gets one for each target, however many layers read it there.
#include "base/Format.hpp"
#include "compiler/Schedule.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>
#include <map>

namespace ulna
{
namespace
{

using Readers = SmallVector<std::pair<std::size_t, NodeIds>, 1>; ///< By backend, in order.

/// The readers of one value that share a handle.
struct Route
{
    const HandleSource* source;
    EdgeStrategy strategy;
    bool isPadded;
    NodeIds readers;
    const char* copyReason = nullptr; ///< Why the value has to be copied instead of imported.
};

struct Choice
{
    SmallVector<Route, 1> routes; ///< The first is the value's own handle.
    std::size_t copies = 0;       ///< Each moves the same bytes, so their count is the cost.
    NodeId unreachable = NoNode;

    auto Cost() const { return std::tuple(unreachable != NoNode, copies, routes.size()); }
};

class EdgeResolver
{
public:
    EdgeResolver(Graph graph, const Targets& targets)
        : m_Targets(targets), m_Uses(graph), m_Schedule{std::move(graph), {}, {}}, m_Graph(m_Schedule.graph),
          m_Transfers(m_Graph.nodes.size() + 1)
    {
        m_Schedule.storage.reserve(m_Graph.values.size());
        for (const Value& value : m_Graph.values)
            m_Schedule.storage.push_back({.strides = DenseStrides(value.info)});
    }

    Schedule Run() &&
    {
        for (ValueId value = 0, count = static_cast<ValueId>(m_Graph.values.size()); value < count; ++value)
        {
            if (m_Graph.values[value].constant)
                ShareConstant(value);
            else if (m_Uses.Producer(value) != NoNode || !m_Uses.Consumers(value).empty())
                Apply(value, Choose(value));
        }
        if (m_Redirects.empty())
            return std::move(m_Schedule);
        std::vector<Node> nodes;
        for (NodeId id = 0; id < m_Graph.nodes.size(); ++id)
        {
            for (ValueId& input : m_Graph.nodes[id].inputs)
            {
                if (const auto redirect = m_Redirects.find({id, input}); redirect != m_Redirects.end())
                    input = redirect->second;
            }
            std::ranges::move(m_Transfers[id], std::back_inserter(nodes));
            nodes.push_back(std::move(m_Graph.nodes[id]));
        }
        m_Graph.nodes = std::move(nodes);
        return std::move(m_Schedule);
    }

private:
    const Target& TargetOf(NodeId id) const { return m_Targets[m_Graph.nodes[id].placement.backend.value()]; }

    bool Has(const HandleSource* source, CapabilityClass kind, NodeId layer, NodeId connected) const
    {
        const auto layerAt = [this](NodeId id) {
            return id == NoNode ? nullptr : m_Graph.nodes[id].placement.layer.get();
        };
        return std::ranges::any_of(source->factory->GetCapabilities(layerAt(layer), layerAt(connected), kind),
                                   [&](const Capability& c) { return c.m_CapabilityClass == kind && c.m_Value; });
    }

    bool AnyReaderHas(const HandleSource* source, CapabilityClass kind, Span<NodeId> readers, NodeId producer) const
    {
        return std::ranges::any_of(readers, [&](NodeId reader) { return Has(source, kind, reader, producer); });
    }

    Readers ReadersByBackend(ValueId value) const
    {
        Readers readers;
        for (const NodeId reader : m_Uses.Consumers(value))
        {
            const std::size_t backend = m_Graph.nodes[reader].placement.backend.value();
            const auto find = [&] {
                return std::ranges::lower_bound(readers, backend, {}, &Readers::value_type::first);
            };
            if (const auto* place = find(); place == readers.end() || place->first != backend)
                readers.insert(place, {backend, {}});
            find()->second.push_back(reader);
        }
        return readers;
    }

    /// Works out how `readers` could get the value from `own` into a handle of the factory `to`.
    Route Bridge(const Route& own, NodeId producer, const HandleSource* to, const NodeIds& readers) const
    {
        const ITensorHandleFactory& exporter = *own.source->factory;
        Route route = {to, EdgeStrategy::CopyToTarget,
                       AnyReaderHas(to, CapabilityClass::PaddingRequired, readers, producer), readers};
        // An import passes the mapped address, so both factories must support MemorySource::Malloc.
        if (!CheckFlag(exporter.GetExportFlags(), MemorySource::Malloc) || !exporter.SupportsExportToTarget())
            route.copyReason = "the first cannot export its memory";
        else if (!CheckFlag(to->factory->GetImportFlags(), MemorySource::Malloc))
            route.copyReason = "the second cannot import memory";
        else if (own.isPadded || route.isPadded)
            route.copyReason = "one of them needs padding";
        else if (Has(own.source, CapabilityClass::FallbackImportDisabled, producer, readers.front()) ||
                 AnyReaderHas(to, CapabilityClass::FallbackImportDisabled, readers, producer))
            route.copyReason = "one of them has fallback import disabled";
        else
            route.strategy = EdgeStrategy::ExportToTarget;
        if (route.copyReason && !(exporter.SupportsMapUnmap() && to->factory->SupportsMapUnmap()))
            route.strategy = EdgeStrategy::Undefined;
        return route;
    }

    /// Adds a route for the readers on one backend. An import is best, then sharing an existing copy, then a new copy.
    void Reach(Choice& choice, NodeId producer, const Readers& all, std::size_t backend, const NodeIds& readers) const
    {
        // If the strategies are equal, prefer the handle that the most backends could share.
        const auto cost = [&](const Route& route) {
            const auto lacks = [&](const auto& entry) {
                return !m_Targets[entry.first].Accepts(route.source) &&
                       !m_Targets[entry.first].Accepts(choice.routes.front().source);
            };
            return std::pair(route.strategy, std::ranges::count_if(all, lacks));
        };
        std::optional<Route> best;
        for (const HandleSource* to : m_Targets[backend].accepted)
        {
            Route route = Bridge(choice.routes.front(), producer, to, readers);
            Route* const same = std::ranges::find_if(choice.routes, [&](const Route& other) {
                return other.source == to && other.strategy == route.strategy;
            });
            if (same != choice.routes.end())
            {
                same->isPadded |= route.isPadded;
                same->readers.Append(readers.begin(), readers.end());
                return;
            }
            if (route.strategy != EdgeStrategy::Undefined && (!best || cost(route) < cost(*best)))
                best = std::move(route);
        }
        if (!best)
        {
            choice.unreachable = readers.front();
            return;
        }
        choice.copies += best->strategy == EdgeStrategy::CopyToTarget;
        choice.routes.push_back(std::move(*best));
    }

    Choice Evaluate(ValueId value, const HandleSource* source) const
    {
        const NodeId producer = m_Uses.Producer(value);
        const auto readers = ReadersByBackend(value);
        Route own = {source, EdgeStrategy::DirectCompatibility, false, {}};
        for (const auto& [backend, group] : readers)
        {
            if (m_Targets[backend].Accepts(source))
                own.readers.Append(group.begin(), group.end());
        }
        const auto producerPads = [&](NodeId reader) {
            return producer != NoNode && Has(source, CapabilityClass::PaddingRequired, producer, reader);
        };
        own.isPadded = AnyReaderHas(source, CapabilityClass::PaddingRequired, own.readers, producer) ||
                       std::ranges::any_of(m_Uses.Consumers(value), producerPads) ||
                       (m_Uses.IsOutput(value) && producerPads(NoNode));

        Choice choice;
        if (producer == NoNode || m_Uses.IsOutput(value))
        {
            const ITensorHandleFactory& factory = *source->factory;
            const MemorySourceFlags flags = producer == NoNode ? factory.GetImportFlags() : factory.GetExportFlags();
            choice.copies += own.isPadded || !CheckFlag(flags, MemorySource::Malloc);
        }
        choice.routes.push_back(std::move(own));
        for (const auto& [backend, group] : readers)
        {
            if (!m_Targets[backend].Accepts(source))
                Reach(choice, producer, readers, backend, group);
        }
        return choice;
    }

    Choice Choose(ValueId value) const
    {
        const NodeId producer = m_Uses.Producer(value);
        // An input has no producer, so any factory that one of its readers takes will do.
        SmallVector<const HandleSource*, 4> candidates;
        if (producer != NoNode)
            std::ranges::copy(TargetOf(producer).accepted, std::back_inserter(candidates));
        else
        {
            for (const auto& [backend, group] : ReadersByBackend(value))
                std::ranges::copy(m_Targets[backend].accepted, std::back_inserter(candidates));
        }
        Choice best = Evaluate(value, candidates.front());
        for (std::size_t k = 1; k < candidates.size(); ++k)
        {
            if (Choice choice = Evaluate(value, candidates[k]); choice.Cost() < best.Cost())
                best = std::move(choice);
        }
        if (best.unreachable != NoNode)
            Throw<UnimplementedException>(
                "'{}' cannot get from {} to {} on {}: their tensor handles can be neither imported nor both mapped",
                m_Graph.values[value].name.Get(),
                producer == NoNode ? "the caller"
                                   : Format("{} on {}", m_Graph.nodes[producer].Describe(), TargetOf(producer).Name()),
                m_Graph.nodes[best.unreachable].Describe(), TargetOf(best.unreachable).Name());
        return best;
    }

    void Redirect(ValueId from, ValueId to, Span<NodeId> readers)
    {
        m_Schedule.standsFor[to] = from;
        for (const NodeId reader : readers)
            m_Redirects[{reader, from}] = to;
    }

    void Apply(ValueId value, const Choice& choice)
    {
        const Route& own = choice.routes.front();
        m_Schedule.storage[value].source = own.source;
        m_Schedule.storage[value].isPadded = own.isPadded;
        const NodeId producer = m_Uses.Producer(value);
        for (std::size_t k = 1; k < choice.routes.size(); ++k)
        {
            const Route& route = choice.routes[k];
            const ValueId moved = m_Schedule.AddValueLike(value, route.source, route.isPadded);
            Redirect(value, moved, route.readers);
            const NodeId first = std::ranges::min(route.readers);
            Node transfer = {MemImportDescriptor{}, {value}, {moved}, {m_Graph.nodes[first].origins.front()}};
            if (route.strategy == EdgeStrategy::ExportToTarget)
            {
                m_Schedule.storage[moved].alias = Alias::Import;
                m_Schedule.storage[moved].parent = value;
            }
            else
            {
                transfer.operation = MemCopyDescriptor{};
                const NodeId holder = producer != NoNode ? producer : own.readers.front();
                m_Schedule.RecordCopy(value, Format("it goes from {} to {}, and {}", TargetOf(holder).Name(),
                                                    TargetOf(first).Name(), route.copyReason));
            }
            m_Transfers[first].push_back(std::move(transfer));
        }
    }

    /// A constant is never copied between backends at run time. Each backend gets its own value, which is filled once.
    void ShareConstant(ValueId value)
    {
        for (const auto& [backend, readers] : ReadersByBackend(value))
        {
            const HandleSource* source = m_Targets[backend].accepted.front();
            const ValueId own =
                m_Schedule.storage[value].source ? m_Schedule.AddValueLike(value, source, false) : value;
            m_Schedule.storage[own].source = source;
            m_Schedule.storage[own].isPadded = AnyReaderHas(source, CapabilityClass::PaddingRequired, readers, NoNode);
            if (own != value)
                Redirect(value, own, readers);
        }
    }

    const Targets& m_Targets;
    const Uses m_Uses;
    Schedule m_Schedule;
    Graph& m_Graph;
    /// For each node, the copies and imports that run just before it.
    std::vector<std::vector<Node>> m_Transfers;
    /// Maps a node and one of its inputs to the value that it will read instead. All are applied in one pass at the
    /// end, because a node may have thousands of inputs.
    std::map<std::pair<NodeId, ValueId>, ValueId> m_Redirects;
};

} // namespace

Schedule ResolveEdges(Graph graph, const Targets& targets) { return EdgeResolver(std::move(graph), targets).Run(); }

} // namespace ulna
