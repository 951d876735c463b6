// Finds the large vectors of a FlatBuffer before it is parsed. Table cannot, because it needs the bytes in memory.
#pragma once

#include "base/File.hpp"

#include <algorithm>
#include <cstring>

namespace ulna::flatbuffer
{

/// Follows a FlatBuffer's offsets, and loads each page that it reads. Whatever lies outside the file reads as 0, and is
/// left for the parser to refuse.
class Skimmer
{
public:
    explicit Skimmer(platform::FileImage& file) : m_File(file) {}

    template <typename T>
    T Read(std::uint64_t place) const
    {
        T value = 0;
        if (place < m_File.GetSize() && sizeof value <= m_File.GetSize() - place)
        {
            m_File.Load({place, sizeof value});
            std::memcpy(&value, m_File.GetData() + place, sizeof value);
        }
        return value;
    }

    std::uint64_t Follow(std::uint64_t place) const { return place + Read<std::uint32_t>(place); }

    /// The place of a table's field, or the file's end if it is absent.
    std::uint64_t Locate(std::uint64_t table, std::uint64_t field) const
    {
        const std::uint64_t vtable = table - static_cast<std::uint64_t>(std::int64_t{Read<std::int32_t>(table)});
        const std::uint64_t slot = 4 + 2 * field;
        const std::uint16_t offset = slot < Read<std::uint16_t>(vtable) ? Read<std::uint16_t>(vtable + slot) : 0;
        return offset == 0 ? m_File.GetSize() : table + offset;
    }

    /// The table or vector that a table's field refers to.
    std::uint64_t Child(std::uint64_t table, std::uint64_t field) const { return Follow(Locate(table, field)); }

    /// Calls visit(table) for each table of a vector.
    template <typename Visit>
    void ForEachChild(std::uint64_t vector, const Visit& visit) const
    {
        const platform::ByteRange offsets = Elements(vector, Word);
        const std::uint64_t end = std::min(offsets.offset + offsets.size, m_File.GetSize());
        for (std::uint64_t entry = offsets.offset; entry < end; entry += Word)
            visit(Follow(entry));
    }

    platform::ByteRange Elements(std::uint64_t vector, std::uint64_t elementSize) const
    {
        return {vector + Word, Read<std::uint32_t>(vector) * elementSize};
    }

private:
    static constexpr std::uint64_t Word = sizeof(std::uint32_t);

    platform::FileImage& m_File;
};

} // namespace ulna::flatbuffer
