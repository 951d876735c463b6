// Dense tensors in plain memory, in which layers and queue descriptors keep their weights.
#pragma once

#include <armnn/TypesUtils.hpp>
#include <armnn/backends/ITensorHandle.hpp>
#include <armnn/utility/Assert.hpp>
#include <armnnUtils/CompatibleTypes.hpp>
#include <ulna/Export.hpp>

namespace armnn
{

/// In bytes.
ULNA_API TensorShape GetUnpaddedTensorStrides(const TensorInfo& info);

class ULNA_API ConstTensorHandle : public ITensorHandle
{
public:
    const TensorInfo& GetTensorInfo() const { return m_Tensor.GetInfo(); }
    template <typename T>
    const T* GetConstTensor() const
    {
        return static_cast<const T*>(m_Tensor.GetMemoryArea());
    }

    void Manage() override {}
    void Allocate() override {}
    ITensorHandle* GetParent() const override { return nullptr; }
    using ITensorHandle::Map;
    const void* Map(bool /*blocking*/ = true) const override { return m_Tensor.GetMemoryArea(); }
    void Unmap() const override {}
    TensorShape GetShape() const override { return m_Tensor.GetShape(); }
    TensorShape GetStrides() const override { return GetUnpaddedTensorStrides(GetTensorInfo()); }
    /// Throws InvalidArgumentException.
    void CopyInFrom(const void* memory) override;
    void CopyOutTo(void* memory) const override;

protected:
    ConstTensorHandle(const TensorInfo& info, const void* memory) : m_Tensor(info, memory) {}

    ConstTensor m_Tensor;
};

class ULNA_API TensorHandle : public ConstTensorHandle
{
public:
    template <typename T>
    T* GetTensor() const
    {
        return const_cast<T*>(GetConstTensor<T>());
    }
    void CopyInFrom(const void* memory) override;

protected:
    TensorHandle(const TensorInfo& info, void* memory) : ConstTensorHandle(info, memory) {}
};

/// Owns its memory, and copies the elements of what it is made from.
class ULNA_API ScopedTensorHandle : public TensorHandle
{
public:
    /// It has no memory until Allocate().
    explicit ScopedTensorHandle(const TensorInfo& info) : TensorHandle(info, nullptr) {}
    explicit ScopedTensorHandle(const ConstTensor& tensor);
    explicit ScopedTensorHandle(const ConstTensorHandle& other)
        : ScopedTensorHandle(ConstTensor(other.GetTensorInfo(), other.Map()))
    {}
    ScopedTensorHandle(const ScopedTensorHandle& other)
        : ScopedTensorHandle(static_cast<const ConstTensorHandle&>(other))
    {}
    ScopedTensorHandle& operator=(const ScopedTensorHandle& other) { return *this = ScopedTensorHandle(other); }
    ScopedTensorHandle& operator=(ScopedTensorHandle&&) = default;

    void Allocate() override;

private:
    ulna::OwnedTensor m_Owner;
};

/// These two use the caller's memory.
class ULNA_API PassthroughTensorHandle : public TensorHandle
{
public:
    PassthroughTensorHandle(const TensorInfo& info, void* memory) : TensorHandle(info, memory) {}
};

class ULNA_API ConstPassthroughTensorHandle : public ConstTensorHandle
{
public:
    ConstPassthroughTensorHandle(const TensorInfo& info, const void* memory) : ConstTensorHandle(info, memory) {}
};

/// Maps a handle, and unmaps it when it is destroyed.
class ManagedConstTensorHandle
{
public:
    explicit ManagedConstTensorHandle(std::shared_ptr<ConstTensorHandle> handle) : m_Handle(std::move(handle)) {}
    ManagedConstTensorHandle(const ManagedConstTensorHandle&) = delete;
    ManagedConstTensorHandle& operator=(const ManagedConstTensorHandle&) = delete;
    ~ManagedConstTensorHandle() { Unmap(); }

    const void* Map(bool blocking = true)
    {
        ConditionalThrow<NullPointerException>(m_Handle != nullptr, "cannot map a null tensor handle");
        m_IsMapped = true;
        return m_Handle->Map(blocking);
    }
    void Unmap()
    {
        if (std::exchange(m_IsMapped, false))
            m_Handle->Unmap();
    }
    bool IsMapped() const { return m_IsMapped; }
    const TensorInfo& GetTensorInfo() const { return m_Handle->GetTensorInfo(); }

private:
    std::shared_ptr<ConstTensorHandle> m_Handle;
    bool m_IsMapped = false;
};

// Their names before release 21.05.
using ConstCpuTensorHandle = ConstTensorHandle;
using CpuTensorHandle = TensorHandle;
using ScopedCpuTensorHandle = ScopedTensorHandle;
using PassthroughCpuTensorHandle = PassthroughTensorHandle;
using ConstPassthroughCpuTensorHandle = ConstPassthroughTensorHandle;

} // namespace armnn

// For calls without a namespace, whose arguments have types that are Ulna's own.
namespace ulna
{
using armnn::GetUnpaddedTensorStrides;
} // namespace ulna
