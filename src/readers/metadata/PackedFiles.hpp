#pragma once

#include "base/File.hpp"

#include <map>

namespace ulna
{

/// The ZIP archive that follows a TFLite model in its file, and holds its labels and vocabularies. Members are stored
/// or deflated. Every call throws ParseException if the archive is damaged.
class PackedFiles
{
public:
    /// Reads the directory, which is empty if the file ends in no archive. `file` must outlive this object.
    explicit PackedFiles(const platform::Bytes& file);

    std::vector<std::string> ListNames() const;
    /// The member's size once it is unpacked, or nothing if there is no such member.
    std::optional<std::uint64_t> FindSize(std::string_view name) const;
    std::optional<std::string> Read(std::string_view name) const;

private:
    struct Member
    {
        std::uint64_t header; ///< The offset of its local header in the whole file.
        std::uint32_t packedSize;
        std::uint32_t size;
        std::uint16_t method;
        bool isEncrypted;
    };

    std::string Copy(platform::ByteRange range) const;

    const platform::Bytes& m_File;
    std::map<std::string, Member, std::less<>> m_Members;
};

} // namespace ulna
