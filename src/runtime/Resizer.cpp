#include "runtime/Resizer.hpp"

#include "base/Platform.hpp"
#include "graph/sizes/ConvertSizes.hpp"
#include "tensor/Strides.hpp"

#include <ulna/backends/HostMemory.hpp>

#include <cassert>

namespace ulna
{
namespace
{

void Prefetch(const void* object, std::size_t bytes)
{
    for (std::size_t offset = 0; offset < bytes; offset += platform::MemoryAlignment)
        __builtin_prefetch(static_cast<const std::byte*>(object) + offset);
}

/// Like std::ranges::all_of(), but calls prefetch(item) some items ahead. A run's weights push the whole plan out of
/// the caches, so a resize would otherwise spend most of its time waiting for one object after another.
template <typename Item, typename Fetch, typename Visit>
bool VisitAhead(std::vector<Item>& items, const Fetch& prefetch, const Visit& visit)
{
    constexpr std::size_t distance = 6;
    for (std::size_t k = 0; k < items.size() + distance; ++k)
    {
        if (k < items.size())
            prefetch(items[k]);
        if (k >= distance && !visit(items[k - distance]))
            return false;
    }
    return true;
}

/// Each descriptor that this is used on was made for one plan, and is not itself const.
template <typename Descriptor>
Descriptor* Edit(const Operation& operation)
{
    return const_cast<Descriptor*>(operation.As<Descriptor>());
}

void SetSizes(const Operation& operation, const SymOperation& source, const SizeValues& sizes)
{
    if (auto* convolution = Edit<WeightOnlyConvolutionDescriptor>(operation))
        return ConvertSizes(*source.As<SymConvolution>(), convolution->layer, sizes);
    if (auto* transposed = Edit<WeightOnlyTransposedConvolutionDescriptor>(operation))
        return ConvertSizes(*source.As<SymTransposedConvolution>(), transposed->layer, sizes);
#define ULNA_CASE(Name)                                                                                                \
    if (const auto* symbolic = source.As<Sym##Name>())                                                                 \
        return ConvertSizes(*symbolic, *Edit<Name##Descriptor>(operation), sizes);
    ULNA_SIZED_PRIMITIVES(ULNA_CASE)
#undef ULNA_CASE
}

/// Whether the layer's outputs have the shapes that its rule infers, which only a missing guard can prevent.
[[maybe_unused]] bool KeepsToRule(const Layer& layer)
{
    std::vector<TensorInfo> inputs;
    for (const Port& port : layer.GetInputs())
        inputs.push_back(port.info);
    const auto agree = [](const TensorInfo& inferred, const Port& port) {
        return inferred.GetShape() == port.info.GetShape();
    };
    return std::ranges::equal(layer.GetOperation().InferOutputs(inputs), layer.GetOutputs(), agree) &&
           std::ranges::all_of(layer.GetParts(), KeepsToRule);
}

/// Marks the values whose shape, strides or place within their parent may change. If one value of a tree of views may,
/// all are taken to.
std::vector<bool> FindVarying(const Schedule& schedule, Span<ValueId> roots, const Resizer::IoBindings& ioBindings)
{
    const Graph& graph = schedule.graph;
    std::vector<bool> varies(graph.values.size());
    for (ValueId value = 0; value < graph.values.size(); ++value)
    {
        if (graph.values[value].openShape && schedule.storage[value].source)
            varies[roots[value]] = true;
    }
    for (const Node& node : graph.nodes)
    {
        if (node.placement.isView && !node.openOperations.empty())
            varies[roots[node.outputs[0]]] = true;
    }
    for (const auto& [value, ioBinding] : ioBindings)
        varies[value] = varies[value] || !ioBinding->IsBufferDense();
    for (ValueId value = 0; value < graph.values.size(); ++value)
        varies[value] = varies[roots[value]];
    return varies;
}

} // namespace

Resizer::Resizer(Schedule& schedule, HandleTable& handles, Span<ValueId> roots,
                 Span<std::unique_ptr<IWorkload>> workloads, const IoBindings& ioBindings)
    : m_Schedule(schedule), m_Shapes(schedule.graph.openShapes.size())
{
    const Graph& graph = schedule.graph;
    const std::vector<bool> varies = FindVarying(schedule, roots, ioBindings);
    ListTensors(varies, handles, roots, ioBindings);
    const auto isVarying = [&](ValueId value) { return varies[value]; };
    const auto hasOpenShape = [&](const Layer& part) {
        return std::ranges::any_of(part.GetOutputs(),
                                   [&](const Port& port) { return graph.values[port.value].openShape.has_value(); });
    };
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        const Node& node = graph.nodes[id];
        if (node.openOperations.empty() && std::ranges::none_of(node.inputs, isVarying) &&
            std::ranges::none_of(node.outputs, isVarying) && std::ranges::none_of(node.parts, hasOpenShape))
            continue;
        if (workloads[id])
            m_Nodes.push_back(id);
        else if (node.Kind() == LayerKind::Concat || (node.Kind() == LayerKind::Slice && !node.openOperations.empty()))
            m_Views.push_back(id);
    }
    m_Steps.reserve(m_Nodes.size()); // The lists below point into the steps.
    for (const NodeId id : m_Nodes)
    {
        Step& step = m_Steps.emplace_back(Step{workloads[id].get(), schedule.MakeLayer(graph.nodes[id])});
        ListCopies(step.layer);
        const std::vector<Layer>& parts = step.layer.GetParts();
        for (const OpenOperation& open : graph.nodes[id].openOperations)
            m_Operations.emplace_back(&(parts.empty() ? step.layer : parts[open.part]).GetOperation(), &open.operation);
    }
}

std::size_t Resizer::ListLayout(const Value& value)
{
    const auto suits = [&](const Layout& layout) {
        return layout.openShape == value.openShape && layout.info.GetShape() == value.info.GetShape() &&
               layout.info.GetDataType() == value.info.GetDataType();
    };
    // A model's blocks repeat, so looking back a little finds most matches, and keeps the search linear.
    constexpr std::size_t lookBack = 32;
    for (std::size_t k = m_Layouts.size(); k-- > 0 && m_Layouts.size() - k <= lookBack;)
    {
        if (suits(m_Layouts[k]))
            return k;
    }
    m_Layouts.push_back({value.info, value.openShape});
    return m_Layouts.size() - 1;
}

void Resizer::ListTensors(const std::vector<bool>& varies, HandleTable& handles, Span<ValueId> roots,
                          const IoBindings& ioBindings)
{
    std::vector<std::optional<std::size_t>> places(varies.size());
    std::vector<ValueId> path;
    for (ValueId value = 0; value < varies.size(); ++value)
    {
        if (Value& own = m_Schedule.graph.values[value]; own.openShape)
            m_ShapeCopies.push_back({&own.info.GetShape(), *own.openShape});
        for (ValueId next = value; varies[next] && !places[next]; next = m_Schedule.storage[next].parent)
        {
            path.push_back(next);
            if (next == roots[next])
                break;
        }
        for (; !path.empty(); path.pop_back())
        {
            const ValueId next = path.back();
            const auto found = ioBindings.find(roots[next]);
            const Storage& storage = m_Schedule.storage[next];
            places[next] = m_Tensors.size();
            Tensor& tensor =
                m_Tensors.emplace_back(Tensor{.value = next,
                                              .alias = storage.alias,
                                              .parent = places[storage.parent].value_or(0),
                                              .layout = ListLayout(m_Schedule.graph.values[next]),
                                              .handle = &handles[next],
                                              .ioBinding = found == ioBindings.end() ? nullptr : found->second});
            if (tensor.ioBinding)
                tensor.imported = tensor.ioBinding->GetImportedHandle(next);
            m_HasPadding = m_HasPadding || storage.isPadded;
            if (storage.alias == Alias::Import)
                m_Imports.emplace_back(storage.parent, &handles[storage.parent]);
            if (next == roots[next] && tensor.ioBinding)
                m_IoBindings.push_back(tensor.ioBinding);
            else if (next == roots[next] && storage.alias == Alias::None)
                m_Roots.push_back(next);
        }
    }
}

void Resizer::ListCopies(Layer& layer)
{
    const auto list = [&](TensorInfo& info, ValueId value) {
        if (const std::optional<std::uint32_t> source = m_Schedule.graph.values[value].openShape)
            m_ShapeCopies.push_back({&info.GetShape(), *source});
    };
    for (Port& port : layer.GetInputs())
        list(port.info, port.value);
    auto* fused = Edit<FusedDescriptor>(layer.GetOperation());
    auto* compiled = Edit<PreCompiledDescriptor>(layer.GetOperation());
    for (std::size_t slot = 0; slot < layer.GetOutputs().size(); ++slot)
    {
        Port& port = layer.GetOutputs()[slot];
        list(port.info, port.value);
        if (fused || compiled)
            list((fused ? fused->outputs : compiled->outputs)[slot], port.value);
    }
    for (Layer& part : layer.GetParts())
        ListCopies(part);
}

const Layer* Resizer::FindLayer(NodeId node) const
{
    const auto found = std::ranges::lower_bound(m_Nodes, node);
    return found != m_Nodes.end() && *found == node ? &m_Steps[static_cast<std::size_t>(found - m_Nodes.begin())].layer
                                                    : nullptr;
}

void Resizer::MoveViews(const SizeValues& sizes)
{
    const Graph& graph = m_Schedule.graph;
    for (const NodeId id : m_Views)
    {
        const Node& node = graph.nodes[id];
        const auto* concat = node.operation.As<ConcatDescriptor>();
        if (!concat)
        {
            ConvertSizes(node.openOperations[0].operation.As<SymSlice>()->begin,
                         m_Schedule.storage[node.outputs[0]].origin, sizes);
            continue;
        }
        unsigned offset = 0;
        for (const ValueId part : node.inputs)
        {
            const TensorShape& shape = graph.values[part].info.GetShape();
            if (shape.GetNumElements() > 0)
                m_Schedule.storage[part].origin[concat->axis] = offset;
            offset += shape[concat->axis];
        }
    }
}

bool Resizer::ResizeTensor(Tensor& tensor)
{
    const Layout& layout = m_Layouts[tensor.layout];
    const Tensor& parent = m_Tensors[tensor.parent];
    const Layout& parentLayout = m_Layouts[parent.layout];
    Storage& storage = m_Schedule.storage[tensor.value];
    tensor.strides = &layout.denseStrides;
    if (tensor.alias == Alias::SubTensor)
        tensor.strides = parent.strides;
    else if (tensor.alias == Alias::Transposed)
        tensor.strides = &(storage.strides = PermuteStrides(*parent.strides, storage.origin));
    else if (tensor.alias == Alias::Strided)
    {
        // A layer that runs in place may have had an output of its input's size by chance.
        if (layout.elements != parentLayout.elements)
            return false;
        if (parent.strides != &parentLayout.denseStrides)
        {
            const auto strides = ReshapeStrides(parentLayout.info, *parent.strides, layout.info.GetShape());
            if (!strides)
                return false;
            tensor.strides = &(storage.strides = *strides);
        }
    }
    else if (tensor.ioBinding && !tensor.ioBinding->IsBufferDense())
        tensor.strides = &(storage.strides = tensor.ioBinding->GetHandleStrides());
    const unsigned* origin = tensor.alias == Alias::SubTensor ? storage.origin.data() : nullptr;
    tensor.handle->Resize(layout.info.GetShape(), *tensor.strides, origin);
    if (tensor.imported)
        tensor.imported->Resize(layout.info.GetShape(), *tensor.strides, origin);
    return true;
}

bool Resizer::Resize(const SizeValues& sizes, const BufferStrides& buffers)
{
    if (m_HasPadding)
        return false;
    const Graph& graph = m_Schedule.graph;
    for (std::size_t k = 0; k < m_Shapes.size(); ++k)
        m_Shapes[k] = sizes(graph.openShapes[k]);
    for (Layout& layout : m_Layouts)
    {
        if (layout.openShape)
            layout.info.SetShape(m_Shapes[*layout.openShape]);
        layout.denseStrides = DenseStrides(layout.info);
        layout.elements = layout.info.GetNumElements();
    }
    VisitAhead(
        m_ShapeCopies, [](const ShapeCopy& copy) { Prefetch(copy.shape, 2 * sizeof(TensorShape)); },
        [this](const ShapeCopy& copy) {
            *copy.shape = m_Shapes[copy.source];
            return true;
        });
    for (const auto& [operation, source] : m_Operations)
        SetSizes(*operation, *source, sizes);
    MoveViews(sizes);
    assert(std::ranges::all_of(m_Steps, KeepsToRule, &Step::layer));
    for (IoBinding* ioBinding : m_IoBindings)
        ioBinding->Resize(buffers);

    // The interfaces do not tell their objects' sizes. These are those of the CPU backends.
    constexpr std::size_t handleBytes = sizeof(HostTensorHandle);
    constexpr std::size_t workloadBytes = 1024;
    const auto fetchTensor = [](const Tensor& tensor) {
        Prefetch(tensor.handle, handleBytes);
        Prefetch(tensor.imported, tensor.imported ? handleBytes : 0);
    };
    const auto isDense = [&](const auto& entry) {
        return IsDense(graph.values[entry.first].info, StridesOf(*entry.second));
    };
    return VisitAhead(m_Tensors, fetchTensor, [this](Tensor& tensor) { return ResizeTensor(tensor); }) &&
           std::ranges::all_of(m_Imports, isDense) &&
           VisitAhead(
               m_Steps, [](const Step& step) { Prefetch(step.workload, workloadBytes); },
               [](const Step& step) { return step.workload->Resize(step.layer); });
}

} // namespace ulna
