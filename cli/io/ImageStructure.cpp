#include "io/ImageStructure.hpp"

#include <array>
#include <cstdint>
#include <vector>

namespace ulna::cli
{
namespace
{

/// Gives 0 past the end.
std::size_t ReadNumber(std::string_view bytes, std::size_t at, std::size_t size, bool isBigEndian = true)
{
    std::size_t number = 0;
    for (std::size_t k = 0; k < size && at + size <= bytes.size(); ++k)
        number = number << 8 | static_cast<unsigned char>(bytes[at + (isBigEndian ? k : size - 1 - k)]);
    return number;
}

/// The content of each segment of one kind. A segment is 0xFF, its kind, a length that counts itself, and its content.
std::vector<std::string_view> FindSegments(std::string_view jpeg, std::size_t wanted)
{
    constexpr std::size_t endOfImage = 0xD9;
    std::vector<std::string_view> found;
    for (std::size_t at = 0; (at = jpeg.find('\xFF', at)) != jpeg.npos && at + 4 <= jpeg.size();)
    {
        const std::size_t kind = ReadNumber(jpeg, at + 1, 1);
        if (kind == endOfImage)
            break;
        // The others are padding, a 0xFF among the pixels' codes, a restart or the start of the image.
        const bool hasLength = kind >= 0xC0 && kind != 0xFF && (kind < 0xD0 || kind > 0xD8);
        const std::size_t length = ReadNumber(jpeg, at + 2, 2);
        if (kind == wanted)
            found.push_back(jpeg.substr(at + 4, length - 2));
        at += hasLength ? 2 + length : 1;
    }
    return found;
}

/// EXIF data is a TIFF file, whose first directory has the orientation.
unsigned ReadTiffOrientation(std::string_view tiff)
{
    constexpr std::size_t orientationTag = 0x0112;
    constexpr std::size_t entryBytes = 12;
    const auto read = [&](std::size_t at, std::size_t size) {
        return ReadNumber(tiff, at, size, tiff.starts_with("MM"));
    };
    const std::size_t directory = read(4, 4);
    for (std::size_t k = 0; k < read(directory, 2); ++k)
    {
        const std::size_t entry = directory + 2 + k * entryBytes;
        if (const std::size_t value = read(entry + 8, 2); read(entry, 2) == orientationTag && value >= 1 && value <= 8)
            return static_cast<unsigned>(value);
    }
    return 1;
}

std::uint32_t ComputeCrc32(std::string_view bytes)
{
    static constexpr auto remainders = [] {
        std::array<std::uint32_t, 256> table = {};
        for (std::uint32_t byte = 0; byte < table.size(); ++byte)
        {
            table[byte] = byte;
            for (int bit = 0; bit < 8; ++bit)
                table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xEDB88320 : 0);
        }
        return table;
    }();
    std::uint32_t crc = ~0U;
    for (const char byte : bytes)
        crc = crc >> 8 ^ remainders[(crc ^ static_cast<unsigned char>(byte)) & 0xFF];
    return ~crc;
}

} // namespace

unsigned ReadOrientation(std::string_view jpeg)
{
    constexpr std::size_t application1 = 0xE1;
    constexpr std::string_view name("Exif\0\0", 6);
    for (const std::string_view segment : FindSegments(jpeg, application1))
    {
        if (segment.starts_with(name))
            return ReadTiffOrientation(segment.substr(name.size()));
    }
    return 1;
}

bool HasSoundTables(std::string_view jpeg)
{
    constexpr std::size_t huffmanTables = 0xC4;
    const std::vector<std::string_view> segments = FindSegments(jpeg, huffmanTables);
    for (std::string_view rest : segments)
    {
        // A table is its number, the count of codes of each of 16 lengths, and a byte for each code.
        constexpr std::size_t headerBytes = 17;
        while (!rest.empty())
        {
            std::size_t codes = 0;
            for (std::size_t length = 1; length < headerBytes; ++length)
                codes += ReadNumber(rest, length, 1);
            if (codes > 256 || headerBytes + codes > rest.size())
                return false;
            rest.remove_prefix(headerBytes + codes);
        }
    }
    return !segments.empty();
}

bool HasSoundChunks(std::string_view png)
{
    // After the signature, a chunk is its length, its name, its content, and a checksum of those two.
    for (std::size_t at = 8; at + 12 + ReadNumber(png, at, 4) <= png.size();)
    {
        const std::string_view chunk = png.substr(at + 4, 4 + ReadNumber(png, at, 4));
        const bool isCritical = chunk[0] >= 'A' && chunk[0] <= 'Z';
        if (isCritical && ComputeCrc32(chunk) != ReadNumber(png, at + 4 + chunk.size(), 4))
            return false;
        if (chunk.starts_with("IEND"))
            return true;
        at += chunk.size() + 8;
    }
    return false;
}

} // namespace ulna::cli
