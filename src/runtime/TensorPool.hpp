#pragma once

#include "runtime/Buffer.hpp"

#include <vector>

namespace ulna
{

/// A buffer, and what keeps its memory from being used again. A caller's has no such owner.
struct HeldBuffer
{
    Buffer buffer;
    std::shared_ptr<void> owner = {};
};

/// Memory, outside the arenas, for state and for the tensors that pass from stage to stage. A block is free again when
/// nothing holds it, so a variable that each run changes comes to alternate between two.
class TensorPool
{
public:
    /// Dense and not initialised. It allocates only if no free block is large enough.
    HeldBuffer Take(const TensorInfo& info);

private:
    struct Block
    {
        std::shared_ptr<void> memory;
        std::uint64_t bytes;
    };

    std::vector<Block> m_Blocks; ///< The smallest first.
};

} // namespace ulna
