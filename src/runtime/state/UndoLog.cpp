#include "runtime/state/UndoLog.hpp"

#include <algorithm>

namespace ulna
{

void UndoLog::Save(std::byte* address, std::size_t size)
{
    const std::size_t offset = m_Bytes.size();
    m_Bytes.insert(m_Bytes.end(), address, address + size);
    m_Records.push_back({address, offset, size});
}

void UndoLog::RollBack() noexcept
{
    // Last first, because a place may have been written twice.
    for (auto record = m_Records.rbegin(); record != m_Records.rend(); ++record)
        std::copy_n(m_Bytes.data() + record->offset, record->size, record->address);
    Clear();
}

void UndoLog::Clear() noexcept
{
    m_Records.clear();
    m_Bytes.clear();
}

} // namespace ulna
