#include "runtime/TensorPool.hpp"

#include "tensor/Platform.hpp"

#include <algorithm>

namespace ulna
{

HeldBuffer TensorPool::Take(const TensorInfo& info)
{
    const std::uint64_t bytes = info.GetNumBytes();
    HeldBuffer held;
    held.buffer.isEngines = true;
    held.buffer.span = bytes;
    if (bytes == 0)
        return held;

    const auto isFree = [](const Block& block) { return block.memory.use_count() == 1; };
    const auto firstFit = [&] { return std::ranges::lower_bound(m_Blocks, bytes, {}, &Block::bytes); };
    auto found = std::find_if(firstFit(), m_Blocks.end(), isFree);
    if (found == m_Blocks.end())
    {
        // The new block replaces a smaller one, or a tensor that grows on each trip would leave all its sizes behind.
        const auto smaller = std::find_if(m_Blocks.rbegin(), m_Blocks.rend(), isFree);
        if (smaller != m_Blocks.rend())
            m_Blocks.erase(std::next(smaller).base());
        found = m_Blocks.insert(firstFit(), {platform::Allocate(bytes), bytes});
    }
    held.owner = found->memory;
    held.buffer.memory = held.owner.get();
    return held;
}

} // namespace ulna
