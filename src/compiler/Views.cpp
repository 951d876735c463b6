// Turns concat, slice and reshape into views, and runs layers in place, wherever the kernels on both sides allow.
//
// A backward pass places values inside their destinations: the parts of a concat, and the input of a reshape whose
// output is already placed. A forward pass then places values inside their sources. In that order a value gets its
// parent before it has any children, so strides are settled once, and each choice looks at one value's users only.
// State that is updated in place comes before both: see InPlaceUpdates.hpp.
#include "base/Format.hpp"
#include "compiler/Schedule.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>
#include <map>

namespace ulna
{
namespace
{

/// Why a value cannot be a view. Empty if it can.
using UnsupportedReason = std::string;

/// A port at which a node reads or writes some value.
struct Touch
{
    NodeId node;
    PortSide side;
    unsigned slot;
};

class ViewChooser
{
public:
    ViewChooser(Schedule& schedule, const Targets& targets)
        : m_Schedule(schedule), m_Graph(schedule.graph), m_Storage(schedule.storage), m_Targets(targets),
          m_Uses(m_Graph), m_Touches(m_Graph.values.size()), m_IsOverwritten(m_Graph.values.size())
    {
        for (NodeId id = 0; id < m_Graph.nodes.size(); ++id)
        {
            const Node& node = m_Graph.nodes[id];
            for (unsigned slot = 0; slot < node.inputs.size(); ++slot)
                m_Touches[node.inputs[slot]].push_back({id, PortSide::Input, slot});
            for (unsigned slot = 0; slot < node.outputs.size(); ++slot)
                m_Touches[node.outputs[slot]].push_back({id, PortSide::Output, slot});
        }
    }

    void Run(const BufferStrides& buffers, Span<InPlaceUpdate> updates)
    {
        AdoptStrides(m_Graph.inputs, buffers.inputs);
        AdoptStrides(m_Graph.outputs, buffers.outputs);
        std::ranges::copy_if(updates, std::back_inserter(m_Schedule.updates),
                             [this](const InPlaceUpdate& update) { return PlaceUpdate(update); });
        for (NodeId id = m_Graph.nodes.size(); id-- > 0;)
        {
            if (const auto* concat = m_Graph.nodes[id].operation.As<ConcatDescriptor>())
                PlaceParts(id, concat->axis);
            else if (KeepsBytes(m_Graph.nodes[id]))
                PlaceReshapeInput(id);
        }
        FindRoots();
        for (NodeId id = 0; id < m_Graph.nodes.size(); ++id)
            PlaceOutput(id);
        CopyRemainingParts();
    }

private:
    const TensorInfo& Info(ValueId value) const { return m_Graph.values[value].info; }
    const ITensorHandleFactory& Factory(ValueId value) const { return *m_Storage[value].source->factory; }
    const Target& TargetOf(NodeId id) const { return m_Targets[m_Graph.nodes[id].placement.backend.value()]; }

    /// A Bitcast between types of the same width leaves the bytes where they are, just as a reshape does.
    bool KeepsBytes(const Node& node) const
    {
        return node.Kind() == LayerKind::Reshape ||
               (node.Kind() == LayerKind::Bitcast &&
                Info(node.inputs[0]).GetShape() == Info(node.outputs[0]).GetShape());
    }

    const Layer& LayerOf(NodeId id) const { return *m_Graph.nodes[id].placement.layer; }

    /// Checks that every node that reads or writes the value accepts these strides. `view`, the node that would become
    /// a view, is not asked.
    UnsupportedReason CheckStrides(ValueId value, const ByteStrides& strides, NodeId view)
    {
        if (IsDense(Info(value), strides))
            return {};
        for (const auto& [id, side, slot] : m_Touches[value])
        {
            const Node& node = m_Graph.nodes[id];
            const bool takes =
                id == view ||
                (node.placement.backend ? TargetOf(id).workloads->SupportsStrides(LayerOf(id), side, slot, strides)
                                        : node.Kind() == LayerKind::MemCopy);
            if (!takes)
                return Format("{} cannot {} it as a strided view", node.Describe(),
                              side == PortSide::Input ? "read" : "write");
        }
        return {};
    }

    /// Whether the value could use a handle from that factory instead of its current one.
    bool CanMoveTo(ValueId value, const HandleSource* source)
    {
        return std::ranges::all_of(m_Touches[value], [&](const Touch& touch) {
            return m_Graph.nodes[touch.node].placement.backend && TargetOf(touch.node).Accepts(source) &&
                   std::ranges::none_of(source->factory->GetCapabilities(&LayerOf(touch.node), nullptr,
                                                                         CapabilityClass::PaddingRequired),
                                        &Capability::m_Value);
        });
    }

    const char* WhyFixed(ValueId value) const
    {
        if (m_Graph.values[value].constant)
            return "it is a constant";
        if (m_Uses.Producer(value) == NoNode && value != m_UpdatedInput)
            return "it is an input, and lies in the caller's buffer";
        if (m_Uses.IsOutput(value))
            return "it is an output, and lies in the caller's buffer";
        if (m_Storage[value].alias == Alias::Import)
            return "it lies in another backend's memory";
        if (m_Storage[value].alias != Alias::None)
            return "it already lies within another tensor";
        return nullptr;
    }

    UnsupportedReason Attach(ValueId child, const Storage& wanted, NodeId view)
    {
        const Storage& parent = m_Storage[wanted.parent];
        const ITensorHandleFactory& factory = Factory(wanted.parent);
        Storage& storage = m_Storage[child];
        if (const char* reason = WhyFixed(child))
            return reason;
        if (m_Graph.values[wanted.parent].constant)
            return "it comes from a constant";
        if (storage.source != parent.source && !CanMoveTo(child, parent.source))
            return "the two tensors come from different handle factories";
        if (storage.isPadded || parent.isPadded)
            return "the backend pads its tensors";
        if (!(wanted.alias == Alias::SubTensor ? factory.SupportsSubTensors() : factory.SupportsStridedHandles()))
            return Format("the handle factory {} has no such views", factory.GetId());
        if (UnsupportedReason reason = CheckStrides(child, wanted.strides, view); !reason.empty())
            return reason;
        storage = wanted;
        storage.source = parent.source;
        return {};
    }

    Storage BoxIn(ValueId parent, const PerAxis<unsigned>& origin) const
    {
        return {m_Storage[parent].source, false, Alias::SubTensor, parent, origin, m_Storage[parent].strides};
    }

    UnsupportedReason AttachReshaped(ValueId child, ValueId parent, NodeId view)
    {
        const auto strides = ReshapeStrides(Info(parent), m_Storage[parent].strides, Info(child).GetShape());
        if (!strides)
            return "the tensor is strided, and no strides give it its new shape";
        return Attach(child, {.alias = Alias::Strided, .parent = parent, .strides = *strides}, view);
    }

    void AdoptStrides(const std::vector<ValueId>& values, const std::vector<std::optional<ByteStrides>>& buffers)
    {
        for (std::size_t k = 0; k < std::min(values.size(), buffers.size()); ++k)
        {
            Storage& storage = m_Storage[values[k]];
            const std::optional<ByteStrides>& strides = buffers[k];
            if (strides && storage.source && !storage.isPadded && Factory(values[k]).SupportsStridedHandles() &&
                CheckStrides(values[k], *strides, NoNode).empty())
                storage.strides = *strides;
        }
    }

    /// Places each value of the update's chain in the next, from the output back. Returns whether it reached the input.
    bool PlaceUpdate(const InPlaceUpdate& update)
    {
        const ValueId input = m_Graph.inputs[update.input];
        m_UpdatedInput = input;
        ValueId value = m_Graph.outputs[update.output];
        while (value != input && PlaceUpdateStep(m_Uses.Producer(value)))
            value = m_Graph.nodes[m_Uses.Producer(value)].inputs[0];
        m_UpdatedInput.reset();
        return value == input;
    }

    /// A backend may have fused the layer, or a copy between backends may have come before it.
    bool PlaceUpdateStep(NodeId id)
    {
        Node& node = m_Graph.nodes[id];
        const ValueId data = node.inputs[0];
        const ValueId result = node.outputs[0];
        if (node.Kind() == LayerKind::Scatter)
        {
            return m_IsOverwritten[data] = Factory(result).SupportsInPlaceComputation() &&
                                           TargetOf(id).workloads->SupportsInPlace(LayerOf(id), 0) &&
                                           AttachReshaped(data, result, NoNode).empty();
        }
        node.placement.isView = node.Kind() == LayerKind::Concat
                                    ? Attach(data, BoxIn(result, {}), id).empty()
                                    : node.Kind() == LayerKind::Reshape && AttachReshaped(data, result, id).empty();
        m_IsOverwritten[data] = node.placement.isView && m_IsOverwritten[result];
        return node.placement.isView;
    }

    UnsupportedReason PlacePart(NodeId id, std::size_t slot, const Storage& box)
    {
        const Node& node = m_Graph.nodes[id];
        if (slot == 0 && node.placement.isView)
            return {}; // PlaceUpdate() has placed it.
        // A part that lay in the result would be overwritten while other layers may still need it.
        return m_IsOverwritten[node.outputs[0]] ? "that is updated in place" : Attach(node.inputs[slot], box, id);
    }

    void PlaceParts(NodeId id, unsigned axis)
    {
        Node& node = m_Graph.nodes[id];
        std::vector<std::pair<std::size_t, Storage>> copied;
        PerAxis<unsigned> origin = {};
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot)
        {
            const ValueId part = node.inputs[slot];
            if (Info(part).GetNumElements() == 0)
                continue;
            const Storage box = BoxIn(node.outputs[0], origin);
            if (const UnsupportedReason reason = PlacePart(id, slot, box); reason.empty())
                node.placement.isView = true;
            else
            {
                m_Schedule.RecordCopy(part, Format("it is a part of '{}', but {}", node.Name(), reason));
                copied.emplace_back(slot, box);
            }
            origin[axis] += Info(part).GetShape()[axis];
        }
        // If no part could be placed inside the result, the backend's own concat kernel copies them all.
        if (node.placement.isView && !copied.empty())
            m_CopiedParts[id] = std::move(copied);
    }

    void PlaceReshapeInput(NodeId id)
    {
        Node& node = m_Graph.nodes[id];
        // If the output has a different factory from the input, one of its readers needs that factory.
        const bool isBound =
            WhyFixed(node.outputs[0]) || m_Storage[node.outputs[0]].source != m_Storage[node.inputs[0]].source;
        if (isBound && AttachReshaped(node.inputs[0], node.outputs[0], id).empty())
            node.placement.isView = true;
    }

    NodeId LastUse(ValueId value) const
    {
        if (m_Uses.Producer(value) == NoNode || m_Uses.IsOutput(value))
            return NoNode; // Never free: the memory is the caller's, or a constant's.
        return m_Uses.Consumers(value).empty() ? 0 : m_Uses.Consumers(value).back();
    }

    void JoinRoot(ValueId value)
    {
        m_Roots[value] = m_Roots[m_Storage[value].parent];
        m_LastUse[m_Roots[value]] = std::max(m_LastUse[m_Roots[value]], LastUse(value));
    }

    /// Finds the root of each tree of views that the backward pass built. There a parent is produced after its
    /// children, so the nodes are walked in reverse.
    void FindRoots()
    {
        for (ValueId value = 0; value < m_Graph.values.size(); ++value)
        {
            m_Roots.push_back(value);
            m_LastUse.push_back(LastUse(value));
        }
        for (auto node = m_Graph.nodes.rbegin(); node != m_Graph.nodes.rend(); ++node)
        {
            for (const ValueId output : node->outputs)
            {
                if (m_Storage[output].alias != Alias::None && m_Storage[output].alias != Alias::Import)
                    JoinRoot(output);
            }
        }
        for (const InPlaceUpdate& update : m_Schedule.updates)
            JoinRoot(m_Graph.inputs[update.input]);
    }

    UnsupportedReason AttachSlice(NodeId id, const SliceDescriptor& slice)
    {
        for (unsigned axis = 0; axis < slice.shape.GetNumDimensions(); ++axis)
        {
            if (slice.step[axis] != 1 && slice.shape[axis] > 1)
                return "it steps over, repeats or reverses elements";
        }
        const Node& node = m_Graph.nodes[id];
        return Attach(node.outputs[0], BoxIn(node.inputs[0], slice.begin), id);
    }

    /// Attention takes its heads and positions in any order in memory, so it reads a cache where it lies. Other kernels
    /// may assume that strides grow from the innermost axis outwards, or be slow otherwise.
    bool AttachTransposed(NodeId id, const TransposeDescriptor& transpose)
    {
        const Node& node = m_Graph.nodes[id];
        const auto attends = [&](NodeId reader) {
            const LayerKind kind = m_Graph.nodes[reader].Kind();
            return kind == LayerKind::Attention || kind == LayerKind::DecoderAttention;
        };
        const Storage view = {.alias = Alias::Transposed,
                              .parent = node.inputs[0],
                              .origin = transpose.from,
                              .strides = PermuteStrides(m_Storage[node.inputs[0]].strides, transpose.from)};
        return Info(node.outputs[0]).GetNumElements() > 0 &&
               std::ranges::all_of(m_Uses.Consumers(node.outputs[0]), attends) &&
               Attach(node.outputs[0], view, id).empty();
    }

    bool AttachInPlace(NodeId id)
    {
        const Node& node = m_Graph.nodes[id];
        if (!node.placement.backend || node.outputs.size() != 1 ||
            !Factory(node.outputs[0]).SupportsInPlaceComputation())
            return false;
        const TensorInfo& output = Info(node.outputs[0]);
        for (unsigned slot = 0; slot < node.inputs.size(); ++slot)
        {
            const ValueId input = node.inputs[slot];
            const ValueId root = m_Roots[input];
            const auto otherView = [&](ValueId other) { return other != input && m_Roots[other] == root; };
            // Overwriting a part of a larger tensor would keep all of that alive.
            if (m_LastUse[root] == id && Factory(input).SupportsInPlaceComputation() &&
                Info(input).GetShape() == output.GetShape() && Info(input).GetNumBytes() == output.GetNumBytes() &&
                Info(root).GetNumBytes() == output.GetNumBytes() &&
                TargetOf(id).workloads->SupportsInPlace(LayerOf(id), slot) &&
                std::ranges::none_of(node.inputs, otherView) && AttachReshaped(node.outputs[0], input, NoNode).empty())
                return true;
        }
        return false;
    }

    void PlaceOutput(NodeId id)
    {
        Node& node = m_Graph.nodes[id];
        if (node.placement.isView || node.Kind() == LayerKind::Concat)
            return;
        const auto* slice = node.operation.As<SliceDescriptor>();
        if (slice || KeepsBytes(node))
        {
            const UnsupportedReason reason =
                slice ? AttachSlice(id, *slice) : AttachReshaped(node.outputs[0], node.inputs[0], id);
            node.placement.isView = reason.empty();
            if (!node.placement.isView)
                m_Schedule.RecordCopy(node.outputs[0], Format("it is a {} of '{}', but {}", slice ? "slice" : "reshape",
                                                              m_Graph.values[node.inputs[0]].name.Get(), reason));
        }
        else if (const auto* transpose = node.operation.As<TransposeDescriptor>())
            node.placement.isView = AttachTransposed(id, *transpose);
        if (node.placement.isView || node.Kind() == LayerKind::MemImport || AttachInPlace(id))
            JoinRoot(node.outputs[0]);
        else if (node.Kind() == LayerKind::Scatter && !m_IsOverwritten[node.inputs[0]] &&
                 !m_Graph.values[node.inputs[0]].constant)
            m_Schedule.RecordCopy(node.inputs[0],
                                  Format("'{}' changes a part of it, but cannot do so in place", node.Name()));
    }

    /// Makes the node that copies one part into a concat's result. The concat's backend does the copy if it can, and
    /// otherwise the engine does it through Map().
    Node CopyPart(Node& concat, std::size_t slot, const Storage& box)
    {
        const ValueId part = concat.inputs[slot];
        const ValueId placed = m_Schedule.AddValueLike(part, box.source, false);
        m_Graph.values[placed].constant = nullptr;
        m_Graph.values[placed].info.SetConstant(false);
        m_Storage[placed] = box;
        concat.inputs[slot] = placed;

        Node copy = {MemCopyDescriptor{}, {part}, {placed}, {concat.origins.front()}};
        copy.placement.layer = std::make_shared<Layer>(m_Schedule.MakeLayer(copy));
        const Layer& layer = *copy.placement.layer;
        const IWorkloadFactory& workloads = *m_Targets[concat.placement.backend.value()].workloads;
        const auto takes = [&](PortSide side, ValueId value) {
            const ByteStrides& strides = m_Storage[value].strides;
            return IsDense(Info(value), strides) || workloads.SupportsStrides(layer, side, 0, strides);
        };
        std::string reason;
        if (workloads.IsLayerSupported(layer, std::nullopt, reason) && takes(PortSide::Input, part) &&
            takes(PortSide::Output, placed))
            copy.placement.backend = concat.placement.backend;
        return copy;
    }

    void CopyRemainingParts()
    {
        if (m_CopiedParts.empty())
            return;
        std::vector<Node> nodes;
        nodes.reserve(m_Graph.nodes.size() + 2 * m_CopiedParts.size());
        for (NodeId id = 0; id < m_Graph.nodes.size(); ++id)
        {
            if (const auto parts = m_CopiedParts.find(id); parts != m_CopiedParts.end())
            {
                for (const auto& [slot, box] : parts->second)
                    nodes.push_back(CopyPart(m_Graph.nodes[id], slot, box));
            }
            nodes.push_back(std::move(m_Graph.nodes[id]));
        }
        m_Graph.nodes = std::move(nodes);
    }

    Schedule& m_Schedule;
    Graph& m_Graph;
    std::vector<Storage>& m_Storage;
    const Targets& m_Targets;
    const Uses m_Uses;
    std::vector<SmallVector<Touch, 3>> m_Touches; ///< For each value, in running order.
    std::vector<bool> m_IsOverwritten;            ///< For each value, whether an update's Scatter writes to its memory.
    std::optional<ValueId> m_UpdatedInput;        ///< The graph input that PlaceUpdate() is placing.
    std::map<NodeId, std::vector<std::pair<std::size_t, Storage>>> m_CopiedParts;
    std::vector<ValueId> m_Roots;
    /// For each root, the last use of any value that has been placed in its memory so far.
    std::vector<NodeId> m_LastUse;
};

} // namespace

void ChooseViews(Schedule& schedule, const Targets& targets, const BufferStrides& buffers, Span<InPlaceUpdate> updates)
{
    ViewChooser(schedule, targets).Run(buffers, updates);
}

} // namespace ulna
