#include "runtime/memory/RowCache.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ulna
{
namespace
{

/// Between runs, the rows take at most this fraction of the table's size.
constexpr std::uint64_t ShareOfTable = 16;
/// Copying this many bytes from a file costs about as much as one more system call. So two columns that are closer are
/// read together with all that lies between them.
constexpr std::uint64_t LongestGapBytes = 4096;
constexpr std::uint64_t ColumnBufferBytes = std::uint64_t{64} * 1024;

} // namespace

std::shared_ptr<RowCache> RowCache::Open(const Constant& table)
{
    const TensorInfo& info = table.GetInfo();
    // A quantized table is its stored integers under another type of the same width.
    const LazyOp* lazyOp = GetLazyOp(table);
    const bool isCast = lazyOp && lazyOp->operation.GetKind() == LayerKind::Bitcast &&
                        lazyOp->operands[0]->GetInfo().GetShape() == info.GetShape();
    const ConstantPtr transposed = FindTransposedMatrix(isCast ? *lazyOp->operands[0] : table);
    std::optional<FilePlace> place = FindInFile(transposed ? *transposed : table);
    const std::uint64_t rows = info.GetShape()[0];
    const bool splitsBytes =
        info.GetDataType() == DataType::QSymmS4 && (transposed || info.GetNumElements() / rows % 2 != 0);
    if (!place || splitsBytes)
        return nullptr;
    return std::make_shared<RowCache>(std::move(*place), rows, transposed ? GetDataTypeSize(info.GetDataType()) : 0);
}

RowCache::RowCache(FilePlace place, std::uint64_t rows, std::uint64_t elementBytes)
    : m_Place(std::move(place)), m_RowBytes(m_Place.range.size / rows), m_ElementBytes(elementBytes),
      m_Memory(m_Place.range.size), m_States(rows), m_Columns(elementBytes > 0 ? ColumnBufferBytes : 0),
      m_FirstWanted(rows)
{}

void RowCache::Want(std::uint64_t row)
{
    if (m_States[row] == RowState::Present)
        return;
    m_States[row] = RowState::Wanted;
    m_FirstWanted = std::min(m_FirstWanted, row);
    m_EndOfWanted = std::max(m_EndOfWanted, row + 1);
}

void RowCache::WantAll()
{
    for (std::uint64_t row = 0; row < m_States.size(); ++row)
        Want(row);
}

/// Loads consecutive wanted rows, and returns their end.
std::uint64_t RowCache::LoadRun(std::uint64_t first)
{
    std::uint64_t end = first;
    while (end < m_EndOfWanted && m_States[end] == RowState::Wanted)
        ++end;
    const std::uint64_t offset = first * m_RowBytes;
    m_Place.file->Read({m_Place.range.offset + offset, (end - first) * m_RowBytes}, m_Memory.Get() + offset);
    return end;
}

/// Loads the wanted rows from `first` on that are near one another in a transposed file, and returns their end.
std::uint64_t RowCache::LoadColumns(std::uint64_t first)
{
    const std::uint64_t last = std::min(m_EndOfWanted, first + ColumnBufferBytes / m_ElementBytes);
    std::uint64_t end = first + 1;
    for (std::uint64_t row = end; row < last && (row - end) * m_ElementBytes <= LongestGapBytes; ++row)
        end = m_States[row] == RowState::Wanted ? row + 1 : end;
    const std::uint64_t pieceBytes = (end - first) * m_ElementBytes;
    const std::uint64_t stride = m_States.size() * m_ElementBytes;
    const std::uint64_t depth = m_RowBytes / m_ElementBytes;
    for (std::uint64_t done = 0; done < depth;)
    {
        const std::uint64_t count = std::min(ColumnBufferBytes / pieceBytes, depth - done);
        m_Place.file->ReadStrided({m_Place.range.offset + done * stride + first * m_ElementBytes, pieceBytes}, stride,
                                  count, m_Columns.data());
        for (std::uint64_t row = first; row < end; ++row)
        {
            for (std::uint64_t k = 0; k < count && m_States[row] == RowState::Wanted; ++k)
                std::memcpy(m_Memory.Get() + row * m_RowBytes + (done + k) * m_ElementBytes,
                            &m_Columns[k * pieceBytes + (row - first) * m_ElementBytes], m_ElementBytes);
        }
        done += count;
    }
    return end;
}

void RowCache::Load()
{
    for (std::uint64_t row = m_FirstWanted; row < m_EndOfWanted;)
    {
        if (m_States[row] != RowState::Wanted)
        {
            ++row;
            continue;
        }
        // A read that throws leaves its rows wanted, so what it wrote is never used.
        for (const std::uint64_t end = m_ElementBytes > 0 ? LoadColumns(row) : LoadRun(row); row < end; ++row)
        {
            if (m_States[row] != RowState::Wanted)
                continue;
            m_States[row] = RowState::Present;
            m_HeldBytes += m_RowBytes + platform::FileImage::PageBytes;
        }
    }
    m_FirstWanted = m_States.size();
    m_EndOfWanted = 0;
}

void RowCache::Trim()
{
    if (m_HeldBytes <= m_Place.range.size / ShareOfTable)
        return;
    m_Memory.Clear();
    std::ranges::fill(m_States, RowState::Absent);
    m_HeldBytes = 0;
}

} // namespace ulna
