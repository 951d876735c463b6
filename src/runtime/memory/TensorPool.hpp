#pragma once

#include "runtime/memory/Buffer.hpp"

#include <vector>

namespace ulna
{

/// Where a tensor lies in a block that has spare rows along one axis. See GrowingBuffer.hpp.
struct Growth
{
    TensorShape shape;
    unsigned axis;
    unsigned first; ///< The block's row that is the tensor's first.
    unsigned capacity;
};

/// A buffer, with a reference that keeps its memory from being reused. A caller's buffer has no owner.
struct HeldBuffer
{
    Buffer buffer;
    std::shared_ptr<void> owner = {};
    /// With this, the buffer is dense only if no axis outside the growing one is longer than 1.
    std::optional<Growth> growth = {};
};

/// Memory outside the arenas, for state and for the tensors that pass between stages. A block is free again once
/// nothing holds it, so a variable that changes in every run ends up alternating between two blocks.
class TensorPool
{
public:
    struct Block
    {
        std::shared_ptr<void> memory;
        std::uint64_t bytes;
    };

    /// Dense and not initialised. It allocates only if no free block suits.
    HeldBuffer Take(const TensorInfo& info);
    /// Returns a block of at least that size. A large block is at most twice that size.
    Block TakeBlock(std::uint64_t least);
    /// Lets go of a buffer that its tensor has outgrown, and frees its block if that is large and unshared.
    void Discard(HeldBuffer held);

    /// Whether the memory is a pool's, and nothing else holds it.
    static bool IsUnshared(const HeldBuffer& held) { return held.owner.use_count() == 2; }

private:
    std::vector<Block> m_Blocks; ///< The smallest first.
};

} // namespace ulna
