#pragma once

#include <cstddef>
#include <vector>

namespace ulna
{

/// The bytes of the state that a run has overwritten in place, so that a run that fails can put them back. It keeps its
/// capacity, so a steady run allocates nothing.
class UndoLog
{
public:
    /// Call it before the bytes change. They must stay allocated until RollBack() or Clear().
    void Save(std::byte* address, std::size_t size);
    /// Restores all that was saved, and clears the log.
    void RollBack() noexcept;
    void Clear() noexcept;

private:
    struct Record
    {
        std::byte* address;
        std::size_t offset; ///< In m_Bytes.
        std::size_t size;
    };

    std::vector<Record> m_Records;
    std::vector<std::byte> m_Bytes;
};

} // namespace ulna
