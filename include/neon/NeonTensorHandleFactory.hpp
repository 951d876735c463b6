// CpuAcc's handles and memory under Arm NN's names, on any CPU.
#pragma once

#include <armnn/backends/ITensorHandleFactory.hpp>

namespace armnn
{

/// The memory of managed handles. Each has its own from Allocate() on, so there is nothing to acquire.
class ULNA_API NeonMemoryManager : public IMemoryManager
{
public:
    void Acquire() override {}
    void Release() override {}
};

constexpr const char* NeonTensorHandleFactoryId() { return "Ulna/CpuAcc/TensorHandleFactory"; }

/// Makes the handles that ulna::CpuAccTensorHandleFactory does.
class ULNA_API NeonTensorHandleFactory : public ITensorHandleFactory
{
public:
    NeonTensorHandleFactory(const std::weak_ptr<NeonMemoryManager>& memory);

    static const FactoryId& GetIdStatic();
    const FactoryId& GetId() const override { return GetIdStatic(); }

    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info) const override
    {
        return CreateTensorHandle(info, DataLayout::NHWC, true);
    }
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout) const override
    {
        return CreateTensorHandle(info, layout, true);
    }
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, bool isMemoryManaged) const override
    {
        return CreateTensorHandle(info, DataLayout::NHWC, isMemoryManaged);
    }
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                      bool isMemoryManaged) const override
    {
        return m_Handles->CreateTensorHandle(info, layout, isMemoryManaged);
    }

    bool SupportsSubTensors() const override { return true; }
    std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                         const unsigned* origin) const override
    {
        return m_Handles->CreateSubTensorHandle(parent, shape, origin);
    }

    bool SupportsInPlaceComputation() const override { return true; }
    MemorySourceFlags GetImportFlags() const override { return m_Handles->GetImportFlags(); }
    MemorySourceFlags GetExportFlags() const override { return m_Handles->GetExportFlags(); }

private:
    std::shared_ptr<const ulna::ITensorHandleFactory> m_Handles;
};

} // namespace armnn
