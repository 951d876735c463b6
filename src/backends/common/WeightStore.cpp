#include <ulna/backends/WeightStore.hpp>

#include "graph/ir/Fingerprint.hpp"

#include <map>
#include <mutex>

namespace ulna
{

struct WeightStore::Impl
{
    std::recursive_mutex mutex; ///< Held while packing, which may itself ask for an entry.
    std::map<ConstantId, std::weak_ptr<const void>> entries;
    std::size_t sweepAt = 0;
    std::size_t packCount = 0;
};

WeightStore::WeightStore() : m_Impl(std::make_unique<Impl>()) {}
WeightStore::~WeightStore() = default;

WeightStore::Packed WeightStore::Get(Span<ConstantPtr> sources, const BackendId& backend, const std::string& packing,
                                     const std::function<Packed()>& pack)
{
    Fingerprint key;
    for (const ConstantPtr& source : sources)
        key.Add(source ? source->GetIdentity() : ConstantId{});
    for (const std::string* text : {&backend.Get(), &packing})
        key.Add(text->size()).AddBytes(text->data(), text->size());

    const std::scoped_lock lock(m_Impl->mutex);
    if (Packed known = m_Impl->entries[key.Get()].lock())
        return known;
    Packed packed = pack();
    ++m_Impl->packCount;
    m_Impl->entries[key.Get()] = packed;
    if (m_Impl->entries.size() > m_Impl->sweepAt)
    {
        std::erase_if(m_Impl->entries, [](const auto& entry) { return entry.second.expired(); });
        m_Impl->sweepAt = 2 * m_Impl->entries.size();
    }
    return packed;
}

std::size_t WeightStore::GetPackCount() const
{
    const std::scoped_lock lock(m_Impl->mutex);
    return m_Impl->packCount;
}

} // namespace ulna
