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

/// Recycles memory outside the arenas. A block is free again once nothing but the pool holds it, so a variable that
/// changes in every run, or a decoder's cache that the caller feeds back, ends up alternating between two blocks.
///
///     TensorPool pool(TensorPool::Use::Outputs);
///     OwnedTensor output(info, pool.TakeBlock(info.GetNumBytes()).memory);
///     pool.EndRun();
///     output = {}; // On any thread, and even after the pool is gone.
///
/// Giving a block back is only a decrement of its reference count. There is no lock for a forked child to inherit, and
/// the pool itself is touched by one thread at a time.
///
/// Three rules keep the pool in proportion to what recent runs needed, however the sizes change:
/// - A tensor that has outgrown a free block replaces it. The new block is rounded up to one of four size classes for
///   each doubling, so steady growth allocates a logarithmic number of times. Other blocks have their exact size.
/// - A tensor gets a block of at most twice its size.
/// - A free block that none of the last 16 runs took is released.
class TensorPool
{
public:
    enum class Use
    {
        /// State, and tensors between stages. As an exception, a block of up to 1 MiB serves any smaller tensor.
        Internal,
        /// The caller may keep these for ever. The pool forgets a block that is still held after 16 runs, which is
        /// then released as soon as it is dropped.
        Outputs,
    };

    struct Block
    {
        std::shared_ptr<void> memory;
        std::uint64_t bytes;
    };

    explicit TensorPool(Use use = Use::Internal) : m_Use(use) {}

    /// Dense and not initialised. It allocates only if no free block suits.
    HeldBuffer Take(const TensorInfo& info);
    /// Returns a block of at least that size.
    Block TakeBlock(std::uint64_t least);
    /// Lets go of a buffer that its tensor has outgrown, and frees its block if that is large and unshared.
    void Discard(HeldBuffer held);
    /// Counts a run, and lets go of the blocks that have not been taken for too long.
    void EndRun() noexcept;

    /// Whether the memory is a pool's, and nothing else holds it.
    static bool IsUnshared(const HeldBuffer& held) { return held.owner.use_count() == 2; }

private:
    struct Slot : Block
    {
        std::uint64_t lastRun; ///< The last one that took it.

        bool IsFree() const { return memory.use_count() == 1; }
    };
    using Slots = std::vector<Slot>;

    Slots::iterator FindFirstFit(std::uint64_t least);
    Slots::iterator FindFree(std::uint64_t least);
    bool ReleaseOutgrown(std::uint64_t least);
    Slots::iterator Add(std::uint64_t bytes);

    Use m_Use;
    Slots m_Slots;              ///< The smallest first.
    std::size_t m_NextSlot = 0; ///< The one after the last that this run took.
    std::uint64_t m_Run = 0;
};

} // namespace ulna
