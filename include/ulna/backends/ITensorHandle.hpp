#pragma once

#include <ulna/Exceptions.hpp>
#include <ulna/Export.hpp>
#include <ulna/TensorInfo.hpp>

namespace ulna
{

/// A tensor's memory, wherever a backend keeps it. A handle gets its memory in one of four ways: from the arena
/// (Manage(), then IMemoryManager::Bind()), by allocating its own (Allocate()), from someone else (Import()), or from
/// its parent.
///
///     handle.Allocate();
///     auto* elements = static_cast<float*>(handle.Map());
///     elements[0] = 1;
///     handle.Unmap();
class ULNA_API ITensorHandle
{
public:
    virtual ~ITensorHandle() = default;

    /// Says that the memory manager will bind this handle to a place in its arena.
    virtual void Manage() = 0;
    /// Gives the handle memory of its own, unless it has some already.
    virtual void Allocate() = 0;

    /// The handle that this one is a view of, or null.
    virtual ITensorHandle* GetParent() const = 0;

    /// The first element, in the CPU's address space, until Unmap().
    virtual const void* Map(bool blocking = true) const = 0;
    void* Map(bool blocking = true)
    {
        return const_cast<void*>(static_cast<const ITensorHandle*>(this)->Map(blocking));
    }
    virtual void Unmap() const = 0;

    virtual TensorShape GetShape() const = 0;
    /// The bytes between elements along each axis of the mapped memory, outermost first.
    virtual TensorShape GetStrides() const = 0;

    /// Gives the handle another shape of the same rank, with these strides. See IWorkloadFactory::SupportsResizing().
    /// A view starts at `origin` within its parent, or at the parent's first element if that is null, and must be
    /// resized after each resize of its parent. The contents are lost. A handle keeps its place in the arena, so bind
    /// it again if it has outgrown that, and call Allocate() again if it has memory of its own.
    virtual void Resize(const TensorShape& /*shape*/, const ByteStrides& /*strides*/, const unsigned* /*origin*/)
    {
        throw UnimplementedException("this tensor handle cannot be resized");
    }

    /// `memory` is dense, whatever the handle's own layout.
    virtual void CopyInFrom(const void* memory) = 0;
    virtual void CopyOutTo(void* memory) const = 0;

    virtual MemorySourceFlags GetImportFlags() const { return 0; }
    virtual bool CanBeImported(void* /*memory*/, MemorySource /*source*/) { return false; }
    /// Uses `memory`, which must have the handle's layout, instead of any other memory until Unimport() or the next
    /// Import(). To refuse, return false or throw MemoryImportException with the reason.
    virtual bool Import(void* /*memory*/, MemorySource /*source*/) { return false; }
    virtual void Unimport() {}
};

} // namespace ulna
