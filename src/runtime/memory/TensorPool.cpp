#include "runtime/memory/TensorPool.hpp"

#include "base/Platform.hpp"

#include <ulna/Exceptions.hpp>

#include <algorithm>

namespace ulna
{
namespace
{

/// A block up to this size may be reused for a tensor of any smaller size.
constexpr std::uint64_t SmallBlockBytes = std::uint64_t{1} << 20;

bool IsFreeBlock(const TensorPool::Block& block) { return block.memory.use_count() == 1; }

} // namespace

TensorPool::Block TensorPool::TakeBlock(std::uint64_t least)
{
    const auto firstFit = [&] { return std::ranges::lower_bound(m_Blocks, least, {}, &Block::bytes); };
    const auto found = std::find_if(firstFit(), m_Blocks.end(), IsFreeBlock);
    // Do not put a small tensor in a large block, or the next large tensor would need a second large block.
    if (found != m_Blocks.end() && (found->bytes <= SmallBlockBytes || found->bytes / 2 <= least))
        return *found;

    // The new block replaces a smaller free one. Otherwise a tensor that grows in each iteration would leave a block of
    // every size behind.
    const auto smaller = std::find_if(std::make_reverse_iterator(firstFit()), m_Blocks.rend(), IsFreeBlock);
    if (smaller != m_Blocks.rend())
        m_Blocks.erase(std::next(smaller).base());
    std::shared_ptr<void> memory;
    try
    {
        memory = platform::Allocate(least);
    }
    catch (const LimitExceededException&)
    {
        std::erase_if(m_Blocks, IsFreeBlock);
        memory = platform::Allocate(least);
    }
    return *m_Blocks.insert(firstFit(), {std::move(memory), least});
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
        std::erase_if(m_Blocks,
                      [&](const Block& block) { return block.memory == held.owner && block.bytes > SmallBlockBytes; });
}

} // namespace ulna
