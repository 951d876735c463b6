// A program's own way to place tensors in memory. Ulna accepts one, but always plans its arena itself.
#pragma once

#include <armnn/Types.hpp>

#include <string>
#include <vector>

namespace armnn
{

struct MemBlock
{
    MemBlock(unsigned startOfLife, unsigned endOfLife, std::size_t size, std::size_t offset, unsigned index)
        : m_StartOfLife(startOfLife), m_EndOfLife(endOfLife), m_MemSize(size), m_Offset(offset), m_Index(index)
    {}

    unsigned m_StartOfLife;
    unsigned m_EndOfLife;
    std::size_t m_MemSize;
    std::size_t m_Offset;
    unsigned m_Index;
};

struct MemBin
{
    std::vector<MemBlock> m_MemBlocks;
    std::size_t m_MemSize;
};

class ULNA_API IMemoryOptimizerStrategy
{
public:
    virtual ~IMemoryOptimizerStrategy() = default;
    virtual std::string GetName() const = 0;
    virtual MemBlockStrategyType GetMemBlockStrategyType() const = 0;
    virtual std::vector<MemBin> Optimize(std::vector<MemBlock>& blocks) = 0;
};

} // namespace armnn
