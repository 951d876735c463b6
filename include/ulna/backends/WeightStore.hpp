#pragma once

#include <ulna/Export.hpp>
#include <ulna/Span.hpp>
#include <ulna/backends/Constant.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace ulna
{

/// One model's packed weights, shared by all its plans and engines. An entry lives as long as a workload holds it,
/// so weights that depend on an input's shape die with their plan. Any thread may use the store.
class ULNA_API WeightStore
{
public:
    using Packed = std::shared_ptr<const void>;

    /// Names the format of a blob. The same sources in the same layout must always give the same bytes.
    struct Layout
    {
        BackendId backend;
        std::string name;          ///< It must include all else that the bytes depend on, such as a tile's width.
        std::uint32_t version = 1; ///< Raise it whenever a release of the backend packs other bytes under this name.
    };

    struct Blob
    {
        ConstantId key; ///< Of the sources, the layout and the size. It is the same in every process.
        Packed data;
        std::uint64_t size;
    };

    WeightStore();
    ~WeightStore();
    WeightStore(const WeightStore&) = delete;
    WeightStore& operator=(const WeightStore&) = delete;

    /// Returns `size` bytes, aligned to 64. Unless they are there already, it allocates them and calls `fill`. They
    /// must hold no pointers. Sources may be null.
    ///
    ///     m_Packed = store.GetBlob({weights, bias}, {"MyBackend", "panels of 16"}, size, [&](void* to) { Pack(to); });
    Packed GetBlob(Span<ConstantPtr> sources, const Layout& layout, std::uint64_t size,
                   const std::function<void(void*)>& fill);
    /// Sets where GetBlob() looks before it packs. `find` returns the blob of that key and size, or null. An engine
    /// with a cache folder sets this.
    void SetSavedBlobs(std::function<Packed(const ConstantId& key, std::uint64_t size)> find);
    /// The blobs that workloads hold now, in the order of their keys.
    std::vector<Blob> ListBlobs() const;
    /// The total size of those blobs. It takes no lock, so a running workload may ask.
    std::uint64_t GetBlobBytes() const;

    /// For what is not plain bytes in host memory, such as a device's buffer. Calls `pack` unless the result is there
    /// already. `packing` must name all else that the result depends on. Sources may be null.
    Packed Get(Span<ConstantPtr> sources, const BackendId& backend, const std::string& packing,
               const std::function<Packed()>& pack);

    /// How many times anything has been packed.
    std::size_t GetPackCount() const;

private:
    struct ULNA_LOCAL Impl;
    std::unique_ptr<Impl> m_Impl;
};

} // namespace ulna
