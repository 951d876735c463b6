#include "readers/tflite/file/FlexMap.hpp"

#include "base/Format.hpp"

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>

namespace ulna::tflite
{
namespace
{

// The format's type codes. A packed type is one of them times 4, plus the logarithm of a width.
// clang-format off
namespace flex { enum { Int = 1, UInt = 2, Float = 3, Map = 9, Bool = 26 }; }
// clang-format on

void CheckMap(bool condition)
{
    if (!condition)
        throw ParseException("its custom options are damaged, or are not a FlexBuffers map");
}

/// Checks each access, and needs no alignment. FlatBuffers' own reader of this format needs its compiled library.
struct Bytes
{
    std::string_view all;

    std::uint64_t Unsigned(std::uint64_t at, std::uint64_t width) const
    {
        CheckMap((width == 1 || width == 2 || width == 4 || width == 8) && at < all.size() && width <= all.size() - at);
        std::uint64_t value = 0;
        std::memcpy(&value, all.data() + at, width);
        return value;
    }

    /// Offsets point backwards.
    std::uint64_t Follow(std::uint64_t at, std::uint64_t width) const
    {
        const std::uint64_t distance = Unsigned(at, width);
        CheckMap(distance <= at);
        return at - distance;
    }

    std::optional<double> Number(std::uint64_t at, std::uint64_t width, std::uint64_t type) const
    {
        const std::uint64_t bits = Unsigned(at, width);
        const std::uint64_t unused = 64 - 8 * width;
        switch (type)
        {
            case flex::Int: return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
            case flex::UInt:
            case flex::Bool: return static_cast<double>(bits);
            case flex::Float:
                CheckMap(width >= sizeof(float));
                return width == sizeof(float) ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                              : std::bit_cast<double>(bits);
            default: return std::nullopt;
        }
    }
};

} // namespace

FlexMap::FlexMap(std::string_view bytes)
{
    // The buffer ends with the root's offset, packed type and width. A position that wraps around fails its check.
    const Bytes buffer = {bytes};
    const std::uint64_t rootWidth = buffer.Unsigned(bytes.size() - 1, 1);
    const std::uint64_t rootType = buffer.Unsigned(bytes.size() - 2, 1);
    CheckMap(rootType / 4 == flex::Map);
    const std::uint64_t values = buffer.Follow(bytes.size() - 2 - rootWidth, rootWidth);

    // Before a map's values lie its keys' offset, their width and its size. After them lie their packed types.
    const std::uint64_t width = std::uint64_t{1} << (rootType % 4);
    const std::uint64_t keys = buffer.Follow(values - 3 * width, width);
    const std::uint64_t keyWidth = buffer.Unsigned(values - 2 * width, width);
    const std::uint64_t count = buffer.Unsigned(values - width, width);
    CheckMap(count <= bytes.size());
    for (std::uint64_t k = 0; k < count; ++k)
    {
        // No option has a longer name, and the limit keeps a damaged map from taking quadratic time and memory.
        constexpr std::size_t longestKey = 64;
        const std::string_view key = bytes.substr(buffer.Follow(keys + k * keyWidth, keyWidth), longestKey);
        const std::uint64_t type = buffer.Unsigned(values + count * width + k, 1) / 4;
        if (const std::optional<double> number = buffer.Number(values + k * width, width, type))
            m_Numbers.emplace(key.substr(0, key.find('\0')), *number);
    }
}

double FlexMap::Find(const std::string& key) const
{
    const auto found = m_Numbers.find(key);
    if (found == m_Numbers.end())
        Throw<ParseException>("its custom options have no number '{}'", key);
    return found->second;
}

float FlexMap::Real(const std::string& key) const { return static_cast<float>(Find(key)); }

unsigned FlexMap::Count(const std::string& key, std::optional<unsigned> otherwise) const
{
    if (otherwise && !m_Numbers.contains(key))
        return *otherwise;
    const double number = Find(key);
    if (!(number >= 0 && number <= std::numeric_limits<std::int32_t>::max()))
        Throw<ParseException>("its option '{}' cannot be {}", key, number);
    return static_cast<unsigned>(number);
}

} // namespace ulna::tflite
