#include <ulna/backends/IWorkloadFactory.hpp>

#include "base/Format.hpp"

#include <ulna/backends/HostMemory.hpp>

namespace ulna
{
namespace
{

std::vector<Port> Retype(std::vector<Port> ports, DataType type)
{
    for (Port& port : ports)
    {
        if (IsFloatType(port.info.GetDataType()))
            port.info.SetDataType(type);
    }
    return ports;
}

const HostTensorHandleFactory& LegacyHandles()
{
    static const HostTensorHandleFactory factory(ITensorHandleFactory::LegacyFactoryId, {});
    return factory;
}

} // namespace

const ITensorHandleFactory::FactoryId ITensorHandleFactory::LegacyFactoryId = "armnn_legacy_factory";
const ITensorHandleFactory::FactoryId ITensorHandleFactory::DeferredFactoryId = "armnn_deferred_factory";

bool IWorkloadFactory::IsLayerSupported(const Layer& layer, std::optional<DataType> dataType,
                                        std::string& reasonIfUnsupported) const
{
    Selection selection = dataType
                              ? Select({layer.GetOperation(), layer.GetName(), Retype(layer.GetInputs(), *dataType),
                                        Retype(layer.GetOutputs(), *dataType), layer.GetParts()})
                              : Select(layer);
    if (!selection.make)
        reasonIfUnsupported = std::move(selection.reason);
    return selection.make != nullptr;
}

std::unique_ptr<IWorkload> IWorkloadFactory::CreateWorkload(const Layer& layer, const QueueDescriptor& descriptor,
                                                            const WorkloadInfo& info) const
{
    const Selection selection = Select(layer);
    if (!selection.make)
        Throw<UnimplementedException>("{} cannot run '{}': {}", GetBackendId(), layer.GetName(), selection.reason);
    return selection.make(descriptor, info);
}

std::unique_ptr<ITensorHandle> IWorkloadFactory::CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                                       const unsigned* origin) const
{
    return SupportsSubTensors() ? LegacyHandles().CreateSubTensorHandle(parent, shape, origin) : nullptr;
}

std::unique_ptr<ITensorHandle> IWorkloadFactory::CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                                    bool isMemoryManaged) const
{
    return LegacyHandles().CreateTensorHandle(info, layout, isMemoryManaged);
}

} // namespace ulna
