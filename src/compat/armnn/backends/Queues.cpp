#include "compat/armnn/backends/Queues.hpp"

#include "compat/armnn/HostConstants.hpp"
#include "compat/armnn/Precompile.hpp"

namespace armnn
{
namespace
{

using namespace layers;

/// Builds the descriptor of a Concat or a Splitter whose view origins are given in the queue descriptor.
LayerSpec DescribeViews(const QueuedLayer& queued, const WorkloadInfo& info)
{
    const bool splits = queued.type == LayerType::Splitter;
    const std::vector<TensorInfo>& parts = splits ? info.m_OutputTensorInfos : info.m_InputTensorInfos;
    Require(parts.size() == queued.origins.size(), "workload '{}' has {} views, but {} origins", info.m_Name,
            parts.size(), queued.origins.size());
    const unsigned rank = parts[0].GetNumDimensions();
    ViewsDescriptor views(static_cast<std::uint32_t>(parts.size()), rank);
    for (unsigned view = 0; view < parts.size(); ++view)
    {
        const std::vector<unsigned>& origin = queued.origins[view].m_Origin;
        Require(origin.size() == rank && parts[view].GetNumDimensions() == rank,
                "workload '{}': view {} and its origin must have {} dimensions", info.m_Name, view, rank);
        for (unsigned axis = 0; axis < rank; ++axis)
        {
            views.SetViewOriginCoord(view, axis, origin[axis]);
            views.SetViewSize(view, axis, parts[view].GetShape()[axis]);
        }
    }
    return splits ? LayerSpec(queued.type, views, info.m_Name)
                  : LayerSpec(queued.type, views.GetOrigins(), info.m_Name);
}

void RequireHandles(const std::vector<ITensorHandle*>& handles, const std::vector<TensorInfo>& infos, const char* side,
                    const std::string& workload)
{
    if (handles.size() != infos.size())
        Throw<InvalidArgumentException>("workload '{}' has {} {} handles, but {} infos", workload, handles.size(), side,
                                        infos.size());
    for (std::size_t k = 0; k < handles.size(); ++k)
    {
        if (!handles[k])
            Throw<InvalidArgumentException>("{} handle {} of workload '{}' is null", side, k, workload);
        if (handles[k]->GetShape().GetNumElements() != infos[k].GetNumElements())
            Throw<InvalidArgumentException>("{} handle {} of workload '{}' has the shape {}, but its info is {}", side,
                                            k, workload, handles[k]->GetShape(), infos[k]);
    }
}

// Each of these fills in the further members of one kind of queue descriptor.

const ConstTensorHandle* FindConstant(const NetworkLayer& layer, std::size_t index)
{
    return index < layer.tensors.size() ? layer.tensors[index].get() : nullptr;
}

void Fill(queued::Nothing& /*queue*/, const NetworkLayer& /*layer*/) {}
void Fill(queued::Anchors& queue, const NetworkLayer& layer) { queue.m_Anchors = FindConstant(layer, 0); }
void Fill(queued::Constant& queue, const NetworkLayer& layer) { queue.m_LayerOutput = FindConstant(layer, 0); }
void Fill(queued::Object& queue, const NetworkLayer& layer) { queue.m_PreCompiledObject = layer.spec.object.get(); }

/// Backends from before release 22.05 look for the weights here, and later ones among the inputs.
void Fill(queued::Weights& queue, const NetworkLayer& layer)
{
    const auto find = [&](std::size_t index) {
        const OutputSlot* source = index + 1 < layer.inputs.size() ? layer.inputs[index + 1].source : nullptr;
        return source && source->owner.spec.type == LayerType::Constant ? FindConstant(source->owner, 0)
                                                                        : FindConstant(layer, index);
    };
    queue = {find(0), find(1)};
}

void Fill(queued::Statistics& queue, const NetworkLayer& layer)
{
    queue = {FindConstant(layer, 0), FindConstant(layer, 1), FindConstant(layer, 2), FindConstant(layer, 3)};
}

void Fill(queued::Views& queue, const NetworkLayer& layer)
{
    const OriginsDescriptor& origins = layer.spec.type == LayerType::Concat
                                           ? layer.spec.Get<OriginsDescriptor>()
                                           : layer.spec.Get<ViewsDescriptor>().GetOrigins();
    for (unsigned view = 0; view < origins.GetNumViews(); ++view)
        queue.m_ViewOrigins.emplace_back(
            std::vector(origins.GetViewOrigin(view), origins.GetViewOrigin(view) + origins.GetNumDimensions()));
}

template <template <typename> class Tensors>
void Fill(queued::Lstm<Tensors>& queue, const NetworkLayer& layer)
{
    std::vector<const ConstTensorHandle*> all;
    for (const std::shared_ptr<ConstTensorHandle>& tensor : layer.tensors)
        all.push_back(tensor.get());
    queue.SetAll(all);
}

template <typename Queue>
std::unique_ptr<QueueDescriptor> MakeTypedQueue(const NetworkLayer& layer)
{
    auto queue = std::make_unique<Queue>();
    queue->m_Parameters = layer.spec.Get<decltype(queue->m_Parameters)>();
    Fill(*queue, layer);
    return queue;
}

} // namespace

SingleLayer DescribeQueue(const QueueDescriptor& descriptor, const WorkloadInfo& info)
{
    RequireHandles(descriptor.m_Inputs, info.m_InputTensorInfos, "input", info.m_Name);
    RequireHandles(descriptor.m_Outputs, info.m_OutputTensorInfos, "output", info.m_Name);
    QueuedLayer queued = descriptor.GetLayer();
    const bool isProduct = queued.constants.size() == 2;
    if (isProduct && descriptor.m_Inputs.size() > 1)
        queued.constants.clear();
    LayerSpec spec =
        queued.origins.empty() ? LayerSpec(queued.type, *queued.parameters, info.m_Name) : DescribeViews(queued, info);
    for (const ConstTensorHandle* handle : queued.constants)
        spec.constants.push_back(ShareConstant({std::shared_ptr<void>(), handle}, 0, spec.constants.size()));
    spec.precompiled = FindPrecompiled(queued.object);
    return {
        std::move(spec), info.m_InputTensorInfos, {info.m_OutputTensorInfos.begin(), info.m_OutputTensorInfos.end()}};
}

std::unique_ptr<QueueDescriptor> MakeQueue(const NetworkLayer& layer)
{
#define X(Name) &MakeTypedQueue<Name##QueueDescriptor>,
    return Pick<LayerType, std::unique_ptr<QueueDescriptor> (*)(const NetworkLayer&)>(layer.spec.type,
                                                                                      {LIST_OF_LAYER_TYPE})(layer);
#undef X
}

QueuedLayer QueueDescriptor::GetLayer() const
{
    throw InvalidArgumentException("the queue descriptor is not that of any layer");
}

void QueueDescriptor::ValidateLayer(const WorkloadInfo& info) const
{
    const SingleLayer layer = DescribeQueue(*this, info);
    // Only its backend can tell what such an object computes.
    if (layer.spec.type != LayerType::PreCompiled || layer.spec.precompiled)
        layer.Validate();
}

void QueueDescriptor::ValidateInputsOutputs(const std::string& name, unsigned inputs, unsigned outputs) const
{
    Require(m_Inputs.size() == inputs && m_Outputs.size() == outputs,
            "{} needs {} inputs and {} outputs, but has {} and {}", name, inputs, outputs, m_Inputs.size(),
            m_Outputs.size());
    Require(std::ranges::count(m_Inputs, nullptr) + std::ranges::count(m_Outputs, nullptr) == 0, "{} has a null handle",
            name);
}

void QueueDescriptor::ValidateTensorNumDimensions(const TensorInfo& tensor, const std::string& name, unsigned rank,
                                                  const std::string& tensorName) const
{
    const auto ones = static_cast<unsigned>(std::ranges::count(tensor.GetShape(), 1U));
    const unsigned given = tensor.GetNumDimensions();
    Require(given == rank || (m_AllowExpandedDims && given > rank && given - ones <= rank),
            "the {} of {} needs {} dimensions, but is {}", tensorName, name, rank, tensor);
}

} // namespace armnn
