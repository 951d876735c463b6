#pragma once

#include <memory_resource>
#include <unordered_map>

namespace ulna
{

/// A hash map for an entry to each layer, whose memory goes back all at once. An ordinary one frees its nodes in no
/// order, so that what is allocated next is strewn over the heap, and each later pass over a long graph misses the
/// cache.
template <typename Key, typename Mapped, typename Hash = std::hash<Key>>
class PooledMap : private std::pmr::monotonic_buffer_resource, public std::pmr::unordered_map<Key, Mapped, Hash>
{
public:
    PooledMap()
        : std::pmr::monotonic_buffer_resource(std::pmr::new_delete_resource()),
          std::pmr::unordered_map<Key, Mapped, Hash>(static_cast<std::pmr::memory_resource*>(this))
    {}
};

} // namespace ulna
