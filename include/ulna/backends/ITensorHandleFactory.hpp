#pragma once

#include <ulna/Export.hpp>
#include <ulna/backends/ITensorHandle.hpp>

#include <memory>
#include <string>
#include <vector>

namespace ulna
{

class IMemoryManager;
class Layer;

enum class CapabilityClass
{
    PaddingRequired = 1,        ///< The tensor will not be dense, so it is never imported, exported or viewed.
    FallbackImportDisabled = 2, ///< Copy between backends, even where the flags would allow an import.
};

struct Capability
{
    Capability(CapabilityClass capabilityClass, bool value) : m_CapabilityClass(capabilityClass), m_Value(value) {}

    CapabilityClass m_CapabilityClass;
    bool m_Value;
};

/// How a tensor gets from the layer that makes it to one that reads it.
enum class EdgeStrategy
{
    Undefined,           ///< It cannot.
    DirectCompatibility, ///< The reader takes the same handle.
    ExportToTarget,      ///< A MemImport layer gives the reader a handle on the same memory.
    CopyToTarget,        ///< A MemCopy layer copies it.
};

/// Creates the tensor handles for one kind of memory. Each concrete factory also has `static const FactoryId&
/// GetIdStatic()`.
///
///     const auto whole = factory.CreateTensorHandle({{4, 8}, ulna::DataType::Float32});
///     const unsigned origin[] = {2, 0};
///     const auto lastRows = factory.CreateSubTensorHandle(*whole, {2, 8}, origin);
class ULNA_API ITensorHandleFactory
{
public:
    using FactoryId = std::string;
    /// Stands for a backend that has no handle factory, whose workload factory makes the handles.
    static const FactoryId LegacyFactoryId;
    /// Stands for a choice that is made at run time, as it is for a network's outputs.
    static const FactoryId DeferredFactoryId;

    virtual ~ITensorHandleFactory() = default;

    virtual const FactoryId& GetId() const = 0;

    /// A handle that can live in the arena.
    virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info) const = 0;
    virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout) const = 0;
    /// With `isMemoryManaged` false, a handle that takes no arena memory: it is for Import() or Allocate().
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
    /// A view of a box within `parent`, which must outlive it. Null if the box does not fit.
    virtual std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                                 const unsigned* origin) const = 0;

    /// Needed for a reshape to be a view, for running in place, and for importing a buffer that is not dense.
    virtual bool SupportsStridedHandles() const { return false; }
    /// With a parent, creates a view that starts at the parent's first element. Without one, creates a handle for
    /// Import() or Allocate().
    virtual std::unique_ptr<ITensorHandle> CreateStridedHandle(ITensorHandle* /*parent*/, const TensorInfo& /*info*/,
                                                               const ByteStrides& /*strides*/) const
    {
        return nullptr;
    }

    /// Whether a layer's output may share the memory of an input that nothing reads afterwards.
    virtual bool SupportsInPlaceComputation() const { return false; }
    virtual bool SupportsMapUnmap() const { return true; }
    /// Whether a MemImport may take a handle's address from Map(), provided that the export flags include Malloc. The
    /// address must then remain valid after Unmap().
    virtual bool SupportsExportToTarget() const { return SupportsMapUnmap(); }

    /// If this factory's handles live in a different memory space from the backend's own, returns that space's manager.
    virtual std::shared_ptr<IMemoryManager> GetOwnMemoryManager() const { return nullptr; }

    /// If a factory can import, workloads must ask its handles for their address in every Execute().
    virtual MemorySourceFlags GetImportFlags() const { return 0; }
    virtual MemorySourceFlags GetExportFlags() const { return 0; }

    /// Asked about one end of an edge. `connectedLayer` is the other end. Either is null if that end is the caller's
    /// buffer.
    virtual std::vector<Capability> GetCapabilities(const Layer* /*layer*/, const Layer* /*connectedLayer*/,
                                                    CapabilityClass /*capabilityClass*/)
    {
        return {};
    }
};

} // namespace ulna
