#include <ulna/backends/WeightStore.hpp>

#include "base/Budget.hpp"
#include "base/Slabs.hpp"
#include "graph/ir/Fingerprint.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

namespace ulna
{
namespace
{

Fingerprint StartKey(Span<ConstantPtr> sources, const BackendId& backend, const std::string& name)
{
    Fingerprint key;
    for (const ConstantPtr& source : sources)
        key.Add(source ? source->GetIdentity() : ConstantId{});
    for (const std::string* text : {&backend.Get(), &name})
        key.Add(text->size()).AddBytes(text->data(), text->size());
    return key;
}

using ByteCount = std::atomic<std::uint64_t>;

/// A blob's memory, which is in the count for as long as it lives. It may outlive the store.
class CountedBlob
{
public:
    CountedBlob(WeightStore::Packed memory, std::uint64_t size, std::shared_ptr<ByteCount> count)
        : m_Memory(std::move(memory)), m_Size(size), m_Count(std::move(count))
    {
        *m_Count += m_Size;
    }
    ~CountedBlob() { *m_Count -= m_Size; }
    CountedBlob(const CountedBlob&) = delete;
    CountedBlob& operator=(const CountedBlob&) = delete;

private:
    WeightStore::Packed m_Memory;
    std::uint64_t m_Size;
    std::shared_ptr<ByteCount> m_Count;
};

} // namespace

struct WeightStore::Impl
{
    struct Entry
    {
        std::weak_ptr<const void> data;
        std::optional<std::uint64_t> size; ///< Only a blob has one.
    };

    Packed Get(const ConstantId& key, std::optional<std::uint64_t> size, const std::function<Packed()>& pack)
    {
        const std::scoped_lock lock(mutex);
        if (Packed known = entries[key].data.lock())
            return known;
        Packed packed = size ? FindSaved(key, *size) : nullptr;
        if (!packed)
        {
            packed = pack();
            ++packCount;
        }
        entries[key] = {packed, size};
        if (entries.size() > sweepAt)
        {
            std::erase_if(entries, [](const auto& entry) { return entry.second.data.expired(); });
            sweepAt = 2 * entries.size();
        }
        return packed;
    }

    /// A saved blob counts against the memory limit as a packed one does, so a cache changes no verdict.
    Packed FindSaved(const ConstantId& key, std::uint64_t size) const
    {
        const Packed saved = findSaved ? findSaved(key, size) : nullptr;
        if (!saved)
            return nullptr;
        const auto refund = [saved, charge = std::make_shared<budget::Charge>(size)](const void*) { charge->Refund(); };
        return {std::make_shared<CountedBlob>(Packed(saved.get(), refund), size, blobBytes), saved.get()};
    }

    std::function<Packed(const ConstantId&, std::uint64_t)> findSaved;
    platform::Slabs slabs;
    const std::shared_ptr<ByteCount> blobBytes = std::make_shared<ByteCount>(0);
    std::recursive_mutex mutex; ///< Held while packing, which may itself ask for an entry.
    std::map<ConstantId, Entry> entries;
    std::size_t sweepAt = 0;
    std::size_t packCount = 0;
};

WeightStore::WeightStore() : m_Impl(std::make_unique<Impl>()) {}
WeightStore::~WeightStore() = default;

WeightStore::Packed WeightStore::GetBlob(Span<ConstantPtr> sources, const Layout& layout, std::uint64_t size,
                                         const std::function<void(void*)>& fill)
{
    const auto pack = [&] {
        const std::shared_ptr<void> memory = m_Impl->slabs.Allocate(size);
        fill(memory.get());
        return Packed(std::make_shared<CountedBlob>(memory, size, m_Impl->blobBytes), memory.get());
    };
    return m_Impl->Get(StartKey(sources, layout.backend, layout.name).Add(layout.version).Add(size).Get(), size, pack);
}

void WeightStore::SetSavedBlobs(std::function<Packed(const ConstantId&, std::uint64_t)> find)
{
    const std::scoped_lock lock(m_Impl->mutex);
    m_Impl->findSaved = std::move(find);
}

std::vector<WeightStore::Blob> WeightStore::ListBlobs() const
{
    const std::scoped_lock lock(m_Impl->mutex);
    std::vector<Blob> blobs;
    for (const auto& [key, entry] : m_Impl->entries)
    {
        if (Packed data = entry.data.lock(); data && entry.size)
            blobs.push_back({key, std::move(data), *entry.size});
    }
    return blobs;
}

std::uint64_t WeightStore::GetBlobBytes() const { return m_Impl->blobBytes->load(std::memory_order_relaxed); }

WeightStore::Packed WeightStore::Get(Span<ConstantPtr> sources, const BackendId& backend, const std::string& packing,
                                     const std::function<Packed()>& pack)
{
    return m_Impl->Get(StartKey(sources, backend, packing).Get(), std::nullopt, pack);
}

std::size_t WeightStore::GetPackCount() const
{
    const std::scoped_lock lock(m_Impl->mutex);
    return m_Impl->packCount;
}

} // namespace ulna
