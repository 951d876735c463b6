// The archive is read here, and only inflating is left to a library, because libulna links to nothing but the C and C++
// runtimes and Debian 12 has no header-only ZIP reader.
#include "readers/metadata/PackedFiles.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"

// Of this library, only the inflater is compiled.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_ZLIB
#define STBI_SUPPORT_ZLIB
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_FAILURE_STRINGS
#define STBI_ASSERT(condition)
#include <stb/stb_image.h>

#include <climits>
#include <cstring>

namespace ulna
{
namespace
{

// The signature, the size and the field offsets of each of ZIP's three records. Numbers are little-endian.
// clang-format off
namespace end_record { constexpr std::string_view Mark = "PK\5\6";
                       enum { Bytes = 22, DirectorySize = 12, DirectoryOffset = 16, CommentSize = 20 }; }
namespace entry { constexpr std::string_view Mark = "PK\1\2";
                  enum { Bytes = 46, Flags = 8, Method = 10, PackedSize = 20, Size = 24, NameSize = 28, ExtraSize = 30,
                         CommentSize = 32, Header = 42 }; }
namespace header { constexpr std::string_view Mark = "PK\3\4";
                   enum { Bytes = 30, NameSize = 26, ExtraSize = 28 }; }
enum Method { Stored = 0, Deflated = 8 };
// clang-format on

void RequireIntact(bool isIntact)
{
    if (!isIntact)
        throw ParseException("the ZIP archive of its packed files is damaged, or in the ZIP64 form");
}

template <typename Number>
Number Field(std::string_view record, std::size_t offset)
{
    Number number = 0;
    std::memcpy(&number, &record[offset], sizeof number);
    return number;
}

/// The end record is the last thing in an archive, but for a comment whose size it gives.
std::size_t FindEndRecord(std::string_view tail)
{
    for (std::size_t at = tail.find(end_record::Mark); at != tail.npos; at = tail.find(end_record::Mark, at + 1))
    {
        const std::string_view rest = tail.substr(at);
        if (rest.size() >= end_record::Bytes &&
            rest.size() - end_record::Bytes == Field<std::uint16_t>(rest, end_record::CommentSize))
            return at;
    }
    return tail.npos;
}

} // namespace

PackedFiles::PackedFiles(const platform::Bytes& file) : m_File(file)
{
    const std::uint64_t tailSize = std::min<std::uint64_t>(file.size, end_record::Bytes + UINT16_MAX);
    const std::string tail = Copy({file.size - tailSize, tailSize});
    const std::size_t at = FindEndRecord(tail);
    if (at == tail.npos)
        return;
    const std::uint64_t end = file.size - tailSize + at;
    const std::uint64_t size = Field<std::uint32_t>(tail, at + end_record::DirectorySize);
    const std::uint64_t offset = Field<std::uint32_t>(tail, at + end_record::DirectoryOffset);
    RequireIntact(offset + size <= end);
    // Offsets count from the start of the file, or from that of an archive that was simply appended.
    const std::uint64_t origin = end - size - offset;

    const std::string directory = Copy({end - size, size});
    for (std::string_view rest = directory; !rest.empty();)
    {
        RequireIntact(rest.size() >= entry::Bytes && rest.starts_with(entry::Mark));
        const std::size_t nameSize = Field<std::uint16_t>(rest, entry::NameSize);
        const std::size_t recordSize = entry::Bytes + nameSize + Field<std::uint16_t>(rest, entry::ExtraSize) +
                                       Field<std::uint16_t>(rest, entry::CommentSize);
        RequireIntact(recordSize <= rest.size());
        // A member that was added again replaces the first.
        m_Members[std::string(rest.substr(entry::Bytes, nameSize))] = {
            .header = origin + Field<std::uint32_t>(rest, entry::Header),
            .packedSize = Field<std::uint32_t>(rest, entry::PackedSize),
            .size = Field<std::uint32_t>(rest, entry::Size),
            .method = Field<std::uint16_t>(rest, entry::Method),
            .isEncrypted = (Field<std::uint16_t>(rest, entry::Flags) & 1) != 0};
        rest.remove_prefix(recordSize);
    }
}

std::vector<std::string> PackedFiles::ListNames() const
{
    std::vector<std::string> names;
    for (const auto& [name, member] : m_Members)
        names.push_back(name);
    return names;
}

std::optional<std::uint64_t> PackedFiles::FindSize(std::string_view name) const
{
    const auto found = m_Members.find(name);
    return found == m_Members.end() ? std::nullopt : std::optional<std::uint64_t>(found->second.size);
}

std::optional<std::string> PackedFiles::Read(std::string_view name) const
{
    const auto found = m_Members.find(name);
    if (found == m_Members.end())
        return std::nullopt;
    const Member& member = found->second;
    if (member.isEncrypted || (member.method != Stored && member.method != Deflated))
        Throw<ParseException>("the packed file '{}' is encrypted, or compressed by a method other than deflate", name);

    const std::string local = Copy({member.header, header::Bytes});
    RequireIntact(local.starts_with(header::Mark));
    const std::uint64_t start = member.header + header::Bytes + Field<std::uint16_t>(local, header::NameSize) +
                                Field<std::uint16_t>(local, header::ExtraSize);
    if (member.method == Stored)
    {
        RequireIntact(member.size == member.packedSize);
        return Copy({start, member.size});
    }
    // The inflater reads ahead, so it is also given the first bytes of the record that must follow.
    constexpr std::uint64_t lookAhead = 8;
    constexpr std::uint64_t bestRatio = 1032; // Deflate packs no better than this.
    const std::string packed = Copy({start, member.packedSize + lookAhead});
    RequireIntact(packed.size() <= INT_MAX && member.size <= INT_MAX && member.size <= packed.size() * bestRatio);
    budget::CheckProgramBytes(member.size);
    budget::CheckMemory(member.size);
    std::string content(member.size, '\0');
    const int size = static_cast<int>(member.size);
    RequireIntact(
        stbi_zlib_decode_noheader_buffer(content.data(), size, packed.data(), static_cast<int>(packed.size())) == size);
    return content;
}

std::string PackedFiles::Copy(platform::ByteRange range) const
{
    RequireIntact(range.offset <= m_File.size && range.size <= m_File.size - range.offset);
    std::string bytes(range.size, '\0');
    platform::CopyBytes(m_File, range, bytes.data());
    return bytes;
}

} // namespace ulna
