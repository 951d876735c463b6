#include <ulna/backends/HostMemory.hpp>

namespace ulna
{

HostTensorHandleFactory::HostTensorHandleFactory(FactoryId id, std::weak_ptr<HostMemoryManager> manager)
    : m_Id(std::move(id)), m_Manager(std::move(manager))
{}

std::unique_ptr<ITensorHandle> HostTensorHandleFactory::CreateTensorHandle(const TensorInfo& info) const
{
    return CreateTensorHandle(info, DataLayout::NHWC, true);
}

std::unique_ptr<ITensorHandle> HostTensorHandleFactory::CreateTensorHandle(const TensorInfo& info,
                                                                           DataLayout layout) const
{
    return CreateTensorHandle(info, layout, true);
}

std::unique_ptr<ITensorHandle> HostTensorHandleFactory::CreateTensorHandle(const TensorInfo& info,
                                                                           bool isMemoryManaged) const
{
    return CreateTensorHandle(info, DataLayout::NHWC, isMemoryManaged);
}

std::unique_ptr<ITensorHandle> HostTensorHandleFactory::CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                                           bool isMemoryManaged) const
{
    if (isMemoryManaged)
        return std::make_unique<HostTensorHandle>(info, layout, m_Manager, 0);
    return std::make_unique<HostTensorHandle>(info, layout, std::weak_ptr<HostMemoryManager>(),
                                              GetImportFlags() | GetExportFlags());
}

std::unique_ptr<ITensorHandle> HostTensorHandleFactory::CreateSubTensorHandle(ITensorHandle& parent,
                                                                              const TensorShape& shape,
                                                                              const unsigned* origin) const
{
    auto* host = dynamic_cast<HostTensorHandle*>(&parent);
    const TensorShape whole = parent.GetShape();
    if (!host || !origin || shape.GetNumDimensions() != whole.GetNumDimensions())
        return nullptr;
    for (unsigned axis = 0; axis < whole.GetNumDimensions(); ++axis)
    {
        if (std::uint64_t{origin[axis]} + shape[axis] > whole[axis])
            return nullptr;
    }
    return std::make_unique<HostTensorHandle>(*host, shape, origin);
}

std::unique_ptr<ITensorHandle> HostTensorHandleFactory::CreateStridedHandle(ITensorHandle* parent,
                                                                            const TensorInfo& info,
                                                                            const ByteStrides& strides) const
{
    auto* host = dynamic_cast<HostTensorHandle*>(parent);
    if (parent && !host)
        return nullptr;
    return std::make_unique<HostTensorHandle>(host, info, strides, GetImportFlags() | GetExportFlags());
}

RefTensorHandleFactory::RefTensorHandleFactory(std::weak_ptr<HostMemoryManager> manager)
    : HostTensorHandleFactory(GetIdStatic(), std::move(manager))
{}

const ITensorHandleFactory::FactoryId& RefTensorHandleFactory::GetIdStatic()
{
    static const FactoryId id = "Ulna/CpuRef/TensorHandleFactory";
    return id;
}

CpuAccTensorHandleFactory::CpuAccTensorHandleFactory(std::weak_ptr<HostMemoryManager> manager)
    : HostTensorHandleFactory(GetIdStatic(), std::move(manager))
{}

const ITensorHandleFactory::FactoryId& CpuAccTensorHandleFactory::GetIdStatic()
{
    static const FactoryId id = "Ulna/CpuAcc/TensorHandleFactory";
    return id;
}

} // namespace ulna
