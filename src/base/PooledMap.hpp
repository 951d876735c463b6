#pragma once

#include <memory_resource>
#include <unordered_map>

namespace ulna
{

/// A hash map that allocates from a pool and frees everything at once, for maps with one entry per layer.
///
/// An ordinary map frees its nodes in random order. That fragments the heap, so later allocations are scattered and
/// each later pass over a long graph misses the cache.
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
