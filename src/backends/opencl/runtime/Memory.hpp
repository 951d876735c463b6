// GpuAcc's two kinds of tensor: those in the device's memory, and those in the host's that the device borrows.
#pragma once

#include "runtime/Queue.hpp"

#include <ulna/backends/HostMemory.hpp>

namespace ulna::opencl
{

/// Rounds to nearest even.
void NarrowToHalves(const void* floats, std::uint64_t count, void* halves);

/// What a workload needs of either kind of handle.
class KernelTensor
{
public:
    virtual ~KernelTensor() = default;

    /// Throws InvalidArgumentException for a handle that is not GpuAcc's.
    static const KernelTensor& Of(const ITensorHandle& handle);

    /// As the device has it: the type is Float16 where that stands in for Float32.
    virtual DataType GetStoredType() const = 0;
    virtual ByteStrides GetStoredStrides() const = 0;

    /// As Queue::MakeRoom() and Queue::Borrow(). The place is the first element's.
    virtual void MakeRoom(bool /*isWritten*/) const {}
    virtual Place Locate(bool isWritten) const = 0;
};

/// The memory space "opencl", which is one device buffer. It also holds the engine's command queue, because it is the
/// only object that both the workload factory and the handle factories are given.
class ClMemoryManager final : public IMemoryManager
{
public:
    /// The first call makes the queue, with its settings.
    const std::shared_ptr<Queue>& Open(const Settings& settings = {});

    std::string GetMemorySpace() const override { return "opencl"; }
    MemoryRequirements GetRequirements(const ITensorHandle& handle) const override;
    void Reserve(std::uint64_t bytes) override;
    void Acquire() override;
    void Release() override;
    void Bind(ITensorHandle& handle, std::uint64_t offset) override;
    /// IWorkload::SetScratch() gets a pointer to a Place, to copy.
    void BindScratch(IWorkload& workload, std::uint64_t offset) override;

    /// Null unless acquired.
    cl_mem GetArena() const { return m_Arena.get(); }

private:
    Place GetRange(std::uint64_t offset, std::uint64_t bytes) const;

    std::shared_ptr<Queue> m_Queue;
    Owned<cl_mem> m_Arena;
    std::uint64_t m_Reserved = 0;
    std::uint64_t m_Acquired = 0;
};

/// Handles in the device's memory. A map is a copy, which Unmap() writes back.
class ClTensorHandleFactory final : public ITensorHandleFactory
{
public:
    explicit ClTensorHandleFactory(std::shared_ptr<ClMemoryManager> manager) : m_Manager(std::move(manager)) {}

    static const FactoryId& GetIdStatic();
    const FactoryId& GetId() const override { return GetIdStatic(); }

    using ITensorHandleFactory::CreateTensorHandle;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info) const override;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout) const override;

    bool SupportsSubTensors() const override { return true; }
    std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                         const unsigned* origin) const override;
    bool SupportsStridedHandles() const override { return true; }
    std::unique_ptr<ITensorHandle> CreateStridedHandle(ITensorHandle* parent, const TensorInfo& info,
                                                       const ByteStrides& strides) const override;

private:
    std::shared_ptr<ClMemoryManager> m_Manager;
};

/// Handles in host memory that kernels use in place: the caller's buffers, tensors from the CPU backends, and tensors
/// on their way to those backends. The last kind has its own arena, "opencl-shared".
class ClImportTensorHandleFactory final : public HostTensorHandleFactory
{
public:
    explicit ClImportTensorHandleFactory(std::shared_ptr<Queue> queue);

    static const FactoryId& GetIdStatic();

    using HostTensorHandleFactory::CreateTensorHandle;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                      bool isMemoryManaged) const override;
    std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                         const unsigned* origin) const override;
    std::unique_ptr<ITensorHandle> CreateStridedHandle(ITensorHandle* parent, const TensorInfo& info,
                                                       const ByteStrides& strides) const override;

    /// It takes no part in copies between backends, where the device's own memory serves better.
    bool SupportsMapUnmap() const override { return false; }
    bool SupportsExportToTarget() const override { return true; }
    std::shared_ptr<IMemoryManager> GetOwnMemoryManager() const override { return m_Manager; }

private:
    std::shared_ptr<Queue> m_Queue;
    std::shared_ptr<HostMemoryManager> m_Manager;
};

/// Whether a sub-tensor of that shape and origin lies within `whole`.
bool IsBoxWithin(const TensorShape& whole, const TensorShape& shape, const unsigned* origin);

} // namespace ulna::opencl
