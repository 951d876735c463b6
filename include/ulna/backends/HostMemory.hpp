// Tensor handles, their factory and their arena in ordinary memory. This is all the memory management that a backend on
// the CPU needs:
//
//     const auto memory = std::make_shared<ulna::HostMemoryManager>();
//     const ulna::HostTensorHandleFactory factory("Vendor/Mine/Handles", memory);
//     const auto handle = factory.CreateTensorHandle(info, false);
//     handle->Allocate();
//     handle->CopyInFrom(elements.data());
#pragma once

#include <ulna/Export.hpp>
#include <ulna/backends/IMemoryManager.hpp>
#include <ulna/backends/ITensorHandleFactory.hpp>
#include <ulna/compute/ITensorInfo.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

namespace ulna
{

namespace platform
{
class DmaBufMapping;
}

/// The memory space "host". It takes HostTensorHandles only.
class ULNA_API HostMemoryManager : public IMemoryManager
{
public:
    /// As EngineOptions::hostAllocator.
    using Allocator = std::function<std::shared_ptr<void>(std::uint64_t bytes)>;
    /// Sets the allocator for arenas that are acquired from now on. An empty function selects the default.
    void SetAllocator(Allocator allocator) { m_Allocator = std::move(allocator); }

    std::string GetMemorySpace() const override { return "host"; }
    MemoryRequirements GetRequirements(const ITensorHandle& handle) const override;
    void Reserve(std::uint64_t bytes) override;
    void Acquire() override;
    void Release() override;
    void Bind(ITensorHandle& handle, std::uint64_t offset) override;
    void BindScratch(IWorkload& workload, std::uint64_t offset) override;

    /// Null unless acquired.
    std::byte* GetArena() const { return static_cast<std::byte*>(m_Arena.get()); }
    std::uint64_t GetArenaBytes() const { return m_Acquired; }

private:
    std::byte* GetRange(std::uint64_t offset, std::uint64_t bytes) const;

    Allocator m_Allocator;
    std::shared_ptr<void> m_Arena;
    std::uint64_t m_Reserved = 0;
    std::uint64_t m_Acquired = 0;
};

class ULNA_API HostTensorHandle : public ITensorHandle
{
public:
    /// A dense handle. Without a manager, it cannot live in the arena.
    HostTensorHandle(const TensorInfo& info, DataLayout layout, std::weak_ptr<HostMemoryManager> manager,
                     MemorySourceFlags importFlags);
    /// A strided handle, with its padding locked. If there is a `parent`, it is a view that starts at the parent's
    /// first element.
    HostTensorHandle(HostTensorHandle* parent, const TensorInfo& info, const ByteStrides& strides,
                     MemorySourceFlags importFlags);
    /// A box that fits within `parent`.
    HostTensorHandle(HostTensorHandle& parent, const TensorShape& shape, const unsigned* origin);

    /// Its padding may be extended until the handle has memory or is resized. A resize invalidates the reference.
    compute::ITensorInfo& GetLayout() { return UpdateLayout(); }
    const compute::ITensorInfo& GetLayout() const { return UpdateLayout(); }
    /// The layout's strides, outermost first.
    ByteStrides GetByteStrides() const;
    /// Whether its last resize has left it dense. It is a shortcut for IWorkload::Resize(), and false tells nothing.
    bool IsKnownDense() const { return m_IsKnownDense; }

    void Manage() override;
    void Allocate() override;
    ITensorHandle* GetParent() const override { return m_Parent; }

    using ITensorHandle::Map;
    /// Throws RuntimeException if the handle has no memory. For a DmaBuf, the CPU's access lasts until Unmap().
    const void* Map(bool blocking = true) const override;
    void Unmap() const override;

    TensorShape GetShape() const override { return m_Info.GetShape(); }
    TensorShape GetStrides() const override;
    void Resize(const TensorShape& shape, const ByteStrides& strides, const unsigned* origin) override;
    void CopyInFrom(const void* memory) override;
    void CopyOutTo(void* memory) const override;

    MemorySourceFlags GetImportFlags() const override { return m_ImportFlags; }
    /// Memory must be aligned to the size of an element, and a DmaBuf must be a mappable file that is large enough.
    bool CanBeImported(void* memory, MemorySource source) override;
    bool Import(void* memory, MemorySource source) override;
    void Unimport() override;

    ~HostTensorHandle() override;

private:
    friend class HostMemoryManager;
    const char* WhyNotImportable(const void* memory, MemorySource source) const;
    std::byte* GetFirstElement() const;
    compute::ITensorInfo& UpdateLayout() const;
    std::uint64_t GetOffset() const;
    std::uint64_t GetRootBytes() const;
    void FixPadding();

    /// What a resize sets, and a strided handle starts with. Building a layout would take longer than all the rest of
    /// it.
    struct Geometry
    {
        ByteStrides strides;
        std::uint64_t offset; ///< Of the first element, from the start of the root's memory.
        std::uint64_t rootBytes;
    };

    TensorInfo m_Info;
    std::optional<Geometry> m_Geometry; ///< Once set, this is the truth, and m_Layout is made from it on request.
    /// With neither this nor a geometry, the handle is dense. Most handles are never asked for a layout.
    mutable std::unique_ptr<compute::ITensorInfo> m_Layout;
    // For the layout, when it is made.
    DataLayout m_Order = DataLayout::NHWC;
    bool m_IsPaddingFixed = false;
    bool m_IsPaddingLocked = false;
    bool m_IsKnownDense = false;
    HostTensorHandle* m_Parent = nullptr;
    /// The handle that owns the memory. The layout's offsets count from its start.
    HostTensorHandle* m_Root = this;
    HostTensorHandle* m_Frame = this; ///< The nearest ancestor, or this handle, that is not a sub-tensor.
    MemorySourceFlags m_ImportFlags = 0;

    // The possible sources of memory, in order of precedence.
    std::byte* m_Imported = nullptr;
    std::unique_ptr<platform::DmaBufMapping> m_Mapping; ///< If m_Imported is a DmaBuf's.
    std::shared_ptr<const HostMemoryManager> m_BoundTo;
    std::uint64_t m_ArenaOffset = 0;
    std::shared_ptr<void> m_Own;
    std::uint64_t m_OwnBytes = 0;

    std::weak_ptr<HostMemoryManager> m_Manager;
};

/// Supports sub-tensors and strided handles, and imports and exports Malloc and DmaBuf memory.
class ULNA_API HostTensorHandleFactory : public ITensorHandleFactory
{
public:
    HostTensorHandleFactory(FactoryId id, std::weak_ptr<HostMemoryManager> manager);

    const FactoryId& GetId() const override { return m_Id; }

    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info) const override;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout) const override;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, bool isMemoryManaged) const override;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                      bool isMemoryManaged) const override;

    bool SupportsSubTensors() const override { return true; }
    std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                         const unsigned* origin) const override;
    bool SupportsStridedHandles() const override { return true; }
    std::unique_ptr<ITensorHandle> CreateStridedHandle(ITensorHandle* parent, const TensorInfo& info,
                                                       const ByteStrides& strides) const override;

    MemorySourceFlags GetImportFlags() const override { return Combine(MemorySource::Malloc, MemorySource::DmaBuf); }
    MemorySourceFlags GetExportFlags() const override { return GetImportFlags(); }

private:
    FactoryId m_Id;
    std::weak_ptr<HostMemoryManager> m_Manager;
};

class ULNA_API RefTensorHandleFactory : public HostTensorHandleFactory
{
public:
    explicit RefTensorHandleFactory(std::weak_ptr<HostMemoryManager> manager);
    static const FactoryId& GetIdStatic();
};

class ULNA_API CpuAccTensorHandleFactory : public HostTensorHandleFactory
{
public:
    explicit CpuAccTensorHandleFactory(std::weak_ptr<HostMemoryManager> manager);
    static const FactoryId& GetIdStatic();
    bool SupportsInPlaceComputation() const override { return true; }
};

} // namespace ulna
