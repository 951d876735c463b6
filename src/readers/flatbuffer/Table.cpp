#include "readers/flatbuffer/Table.hpp"

#include "base/Format.hpp"

#include <flatbuffers/flatbuffers.h>

namespace ulna::flatbuffer
{
namespace
{

constexpr std::size_t OffsetSize = sizeof(flatbuffers::uoffset_t);

void Check(bool verified, std::size_t size)
{
    if (!verified)
        Throw<ParseException>("the file is truncated or damaged: it refers to data outside its {} bytes", size);
}

} // namespace

Table Table::Root(const std::byte* file, std::uint64_t size)
{
    Table whole;
    whole.m_File = reinterpret_cast<const std::uint8_t*>(file);
    // A larger model keeps its weights after the flatbuffer, whose own offsets stay below this.
    whole.m_Size = std::min<std::uint64_t>(size, FLATBUFFERS_MAX_BUFFER_SIZE - 1);
    return whole.At(whole.Follow(whole.m_File));
}

const std::uint8_t* Table::Follow(const std::uint8_t* offset) const
{
    const auto distance = flatbuffers::Verifier(m_File, m_Size).VerifyOffset(static_cast<std::size_t>(offset - m_File));
    Check(distance != 0, m_Size);
    return offset + distance;
}

Table Table::At(const std::uint8_t* table) const
{
    Check(flatbuffers::Verifier(m_File, m_Size).VerifyTableStart(table), m_Size);
    Table child = *this;
    child.m_Table = table;
    return child;
}

const std::uint8_t* Table::Locate(int field, std::size_t size) const
{
    if (!m_Table)
        return nullptr;
    const auto slot = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
    const std::size_t offset = reinterpret_cast<const flatbuffers::Table*>(m_Table)->GetOptionalFieldOffset(slot);
    if (offset == 0)
        return nullptr;
    Check(flatbuffers::Verifier(m_File, m_Size).Verify(static_cast<std::size_t>(m_Table - m_File) + offset, size),
          m_Size);
    return m_Table + offset;
}

std::string_view Table::Bytes(int field, std::size_t elementSize) const
{
    const std::uint8_t* offset = Locate(field, OffsetSize);
    if (!offset)
        return {};
    const std::uint8_t* vector = Follow(offset);
    Check(flatbuffers::Verifier(m_File, m_Size).VerifyVectorOrString(vector, elementSize), m_Size);
    return {reinterpret_cast<const char*>(vector + OffsetSize),
            flatbuffers::ReadScalar<flatbuffers::uoffset_t>(vector) * elementSize};
}

Table Table::Child(int field) const
{
    const std::uint8_t* offset = Locate(field, OffsetSize);
    return offset ? At(Follow(offset)) : Table();
}

std::vector<Table> Table::Children(int field) const
{
    const std::string_view offsets = Bytes(field, OffsetSize);
    std::vector<Table> children;
    for (std::size_t at = 0; at < offsets.size(); at += OffsetSize)
        children.push_back(At(Follow(reinterpret_cast<const std::uint8_t*>(offsets.data()) + at)));
    return children;
}

} // namespace ulna::flatbuffer
