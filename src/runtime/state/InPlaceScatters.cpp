#include "runtime/state/InPlaceScatters.hpp"

#include "backends/common/Picker.hpp"
#include "tensor/Strides.hpp"

namespace ulna
{

InPlaceScatters::InPlaceScatters(const Schedule& schedule) : m_Graph(schedule.graph)
{
    if (schedule.updates.empty())
        return;
    const Uses uses(m_Graph);
    for (const InPlaceUpdate& update : schedule.updates)
    {
        for (NodeId id = uses.Producer(m_Graph.outputs[update.output]);
             id != NoNode && m_Graph.nodes[id].Kind() != LayerKind::Concat;
             id = uses.Producer(m_Graph.nodes[id].inputs[0]))
        {
            if (m_Graph.nodes[id].Kind() == LayerKind::Scatter)
                m_Scatters[id] = {update};
        }
    }
}

void InPlaceScatters::SaveSlices(NodeId node, const ITensorHandle& indices, Span<Buffer> outputs, UndoLog& log)
{
    const Node& layer = m_Graph.nodes[node];
    if (m_Graph.values[layer.inputs[2]].info.GetNumElements() == 0)
        return;
    Scatter& scatter = m_Scatters.at(node);
    const Value& tuples = m_Graph.values[layer.inputs[1]];
    if (!tuples.constant)
    {
        m_Indices.resize(tuples.info.GetNumBytes());
        indices.CopyOutTo(m_Indices.data());
    }
    else if (!scatter.indices)
        scatter.indices = tuples.constant->Read();

    const TensorInfo& data = m_Graph.values[layer.inputs[0]].info;
    const Buffer& state = outputs[scatter.update.output];
    const ByteStrides strides = state.strides.value_or(DenseStrides(data));
    const auto isAppended = [&, axis = scatter.update.axis](std::int64_t offset) {
        if (!axis)
            return false;
        const unsigned rows = m_Graph.values[m_Graph.inputs[scatter.update.input]].info.GetShape()[*axis];
        return (*axis > 0 ? offset % strides[*axis - 1] : offset) >= rows * strides[*axis];
    };
    const Picker picker(layer.operation.As<ScatterDescriptor>()->addressing, data.GetShape(), tuples.info);
    const auto sliceBytes = static_cast<std::size_t>(picker.Inner()) * GetDataTypeSize(data.GetDataType());
    auto* const memory = static_cast<std::byte*>(const_cast<void*>(state.memory));
    picker.ForEachSlice(tuples.constant ? scatter.indices.get() : m_Indices.data(), strides,
                        [&](std::int64_t offset, std::int64_t /*slice*/) {
                            if (!isAppended(offset))
                                log.Save(memory + offset, sliceBytes);
                        });
}

} // namespace ulna
