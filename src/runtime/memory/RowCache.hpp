#pragma once

#include "graph/ir/Constants.hpp"

namespace ulna
{

/// A table in a model's file, of which only the rows in recent use are in memory. Each is at its own place in the dense
/// table, so a Gather reads it as it would the whole. It serves one plan, and is not thread-safe.
///
/// The file may hold the table's transpose, as it does where a matrix product's weights [depth, words] are also the
/// embedding. A row is then a column of the file, and takes one read for each element.
class RowCache
{
public:
    /// Null unless the table, or the matrix that it is the transpose of, lies in a file and has rows of whole bytes.
    static std::shared_ptr<RowCache> Open(const Constant& table);

    /// `elementBytes` is 0 unless the file has the transpose.
    RowCache(FilePlace place, std::uint64_t rows, std::uint64_t elementBytes);

    const std::byte* GetData() const { return m_Memory.Get(); }

    /// Asks the next Load() for a row.
    void Want(std::uint64_t row);
    void WantAll();
    /// It allocates nothing, and throws as File::Read() does.
    void Load();
    /// Forgets every row if they take more than a small share of the table's size. Nothing may be reading them.
    void Trim();

private:
    enum class RowState : std::uint8_t
    {
        Absent,
        Wanted,
        Present,
    };

    std::uint64_t LoadRun(std::uint64_t first);
    std::uint64_t LoadColumns(std::uint64_t first);

    FilePlace m_Place;
    std::uint64_t m_RowBytes;
    std::uint64_t m_ElementBytes;
    platform::SparsePages m_Memory;
    std::vector<RowState> m_States;
    std::vector<std::byte> m_Columns; ///< Pieces of the file's rows, on their way to being transposed.
    std::uint64_t m_FirstWanted;      ///< No row is wanted outside [m_FirstWanted, m_EndOfWanted).
    std::uint64_t m_EndOfWanted = 0;
    std::uint64_t m_HeldBytes = 0; ///< Estimated, since rows may share pages.
};

} // namespace ulna
