#include "runtime/memory/TensorPool.hpp"

#include "base/Platform.hpp"
#include "base/Rounding.hpp"

#include <ulna/Exceptions.hpp>

#include <algorithm>
#include <bit>
#include <functional>

namespace ulna
{
namespace
{

/// An internal block up to this size may be reused for a tensor of any smaller size.
constexpr std::uint64_t SmallBlockBytes = std::uint64_t{1} << 20;
constexpr std::uint64_t RunsToKeep = 16;

/// Rounds up to 4, 5, 6 or 7 times a power of two.
std::uint64_t RoundUpToSizeClass(std::uint64_t bytes)
{
    const std::uint64_t step = std::max(std::bit_floor(bytes) / 4, platform::MemoryAlignment);
    return std::max(bytes, RoundUp(bytes, step)); // Rounding up may wrap.
}

} // namespace

TensorPool::Slots::iterator TensorPool::FindFirstFit(std::uint64_t least)
{
    return std::ranges::lower_bound(m_Slots, least, {}, &Slot::bytes);
}

/// Returns the smallest free block that suits, or the end.
TensorPool::Slots::iterator TensorPool::FindFree(std::uint64_t least)
{
    auto found = FindFirstFit(least);
    // A decoder takes dozens of equal blocks in a row. Going on from the last one saves passing over them all again.
    if (found != m_Slots.end() && m_NextSlot < m_Slots.size() && m_Slots[m_NextSlot].bytes == found->bytes &&
        m_Slots[m_NextSlot].IsFree())
        found = m_Slots.begin() + static_cast<std::ptrdiff_t>(m_NextSlot);
    // Do not put a small tensor in a large block, or the next large tensor would need a second large block.
    const std::uint64_t servesAnyUpTo = m_Use == Use::Internal ? SmallBlockBytes : 0;
    for (; found != m_Slots.end() && (found->bytes <= servesAnyUpTo || found->bytes / 2 <= least); ++found)
    {
        if (found->IsFree())
            return found;
    }
    return m_Slots.end();
}

/// Releases the largest free block that is too small, and returns whether there was one. Otherwise a tensor that grows
/// in each iteration would leave a block of every size behind.
bool TensorPool::ReleaseOutgrown(std::uint64_t least)
{
    const auto smaller =
        std::find_if(std::make_reverse_iterator(FindFirstFit(least)), m_Slots.rend(), std::mem_fn(&Slot::IsFree));
    // A much smaller output could not use the new block, so it keeps its own.
    if (smaller == m_Slots.rend() || (m_Use == Use::Outputs && smaller->bytes < least / 2))
        return false;
    m_Slots.erase(std::next(smaller).base());
    return true;
}

TensorPool::Slots::iterator TensorPool::Add(std::uint64_t bytes)
{
    // A large output gets a mapping of its own, so that releasing it gives its pages back to the system. An internal
    // block does not, because that would make the spare rows of a growing tensor resident.
    std::shared_ptr<void> memory = m_Use == Use::Outputs ? platform::AllocatePages(bytes) : platform::Allocate(bytes);
    return m_Slots.insert(FindFirstFit(bytes), {{std::move(memory), bytes}, m_Run});
}

TensorPool::Block TensorPool::TakeBlock(std::uint64_t least)
{
    auto slot = FindFree(least);
    if (slot == m_Slots.end())
    {
        try
        {
            slot = Add(ReleaseOutgrown(least) ? RoundUpToSizeClass(least) : least);
        }
        catch (const LimitExceededException&)
        {
            std::erase_if(m_Slots, std::mem_fn(&Slot::IsFree));
            slot = Add(least);
        }
    }
    // Another thread may have just dropped the block, and use_count() orders nothing. Dropping a reference of our own
    // does: after it, that thread's last reads cannot see our writes.
    std::shared_ptr<void>(slot->memory).reset();
    slot->lastRun = m_Run;
    m_NextSlot = static_cast<std::size_t>(slot - m_Slots.begin()) + 1;
    return {slot->memory, slot->bytes};
}

HeldBuffer TensorPool::Take(const TensorInfo& info)
{
    const std::uint64_t bytes = info.GetNumBytes();
    HeldBuffer held;
    held.buffer.isEngines = true;
    held.buffer.span = bytes;
    if (bytes == 0)
        return held;
    held.owner = TakeBlock(bytes).memory;
    held.buffer.memory = held.owner.get();
    return held;
}

void TensorPool::Discard(HeldBuffer held)
{
    if (IsUnshared(held))
        std::erase_if(m_Slots,
                      [&](const Slot& slot) { return slot.memory == held.owner && slot.bytes > SmallBlockBytes; });
}

void TensorPool::EndRun() noexcept
{
    std::erase_if(m_Slots, [this](const Slot& slot) {
        // An internal block that is held must stay, since IsUnshared() counts the pool's reference.
        return m_Run - slot.lastRun >= RunsToKeep && (slot.IsFree() || m_Use == Use::Outputs);
    });
    m_NextSlot = 0;
    ++m_Run;
}

} // namespace ulna
