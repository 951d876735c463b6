#pragma once

#include <armnn/backends/IMemoryManager.hpp>
#include <armnn/backends/ITensorHandle.hpp>
#include <ulna/backends/ITensorHandleFactory.hpp>

namespace armnn
{

using ulna::Capability;
using ulna::CapabilityClass;
using ulna::EdgeStrategy;

class IConnectableLayer;

/// The members mean what those of ulna::ITensorHandleFactory do.
class ULNA_API ITensorHandleFactory
{
public:
    using FactoryId = std::string;
    static const FactoryId LegacyFactoryId;
    static const FactoryId DeferredFactoryId;

    virtual ~ITensorHandleFactory() = default;

    virtual const FactoryId& GetId() const = 0;

    virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info) const = 0;
    virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout) const = 0;
    virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, bool /*isMemoryManaged*/) const
    {
        return CreateTensorHandle(info);
    }
    virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                              bool /*isMemoryManaged*/) const
    {
        return CreateTensorHandle(info, layout);
    }

    virtual bool SupportsSubTensors() const = 0;
    virtual std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                                 const unsigned* origin) const = 0;

    virtual bool SupportsInPlaceComputation() const { return false; }
    virtual bool SupportsMapUnmap() const { return true; }
    virtual MemorySourceFlags GetImportFlags() const { return 0; }
    virtual MemorySourceFlags GetExportFlags() const { return 0; }

    /// About the edge between two layers.
    virtual std::vector<Capability> GetCapabilities(const IConnectableLayer* /*layer*/,
                                                    const IConnectableLayer* /*connectedLayer*/,
                                                    CapabilityClass /*capabilityClass*/)
    {
        return {};
    }
};

} // namespace armnn
