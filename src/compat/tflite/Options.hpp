// The interpreter gives a delegate each node's options as a C struct, and Ulna's reader wants the table of a file.
#pragma once

#include "compat/TableWriter.hpp"

namespace armnnDelegate
{

/// The options of one builtin operator, as the fields of their table.
class BuiltinOptions
{
public:
    /// `parsed` is the operator's struct, and may be null. Throws UnimplementedException if the interpreter may be too
    /// old to have one of its members.
    BuiltinOptions(std::int32_t code, int version, const void* parsed);

    /// Their member of the schema's BuiltinOptions, or 0 if lowering reads none.
    std::uint8_t GetMember() const { return m_Member; }
    void Write(ulna::flatbuffer::TableWriter& table) const;

private:
    std::uint8_t m_Member = 0;
    std::vector<std::pair<int, std::uint8_t>> m_Bytes;
    std::vector<std::pair<int, std::uint32_t>> m_Words; ///< Integers, or the bits of floats.
    /// The same, for field 0.
    std::vector<std::uint32_t> m_List;
};

} // namespace armnnDelegate
