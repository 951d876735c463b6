// Finds the large buffers of a TFLite file before it is parsed. The Table class cannot do this, because it needs the
// bytes in memory.
#include "readers/tflite/Reader.hpp"

#include <cstring>

namespace ulna::tflite
{
namespace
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

private:
    platform::FileImage& m_File;
};

} // namespace

std::vector<platform::ByteRange> FindWeights(platform::FileImage& file)
{
    // Fields of Model and of Buffer. A buffer has its data within the FlatBuffer, or an offset and a size after it.
    constexpr unsigned buffersField = 4, dataField = 0, offsetField = 1, sizeField = 2;
    constexpr std::uint64_t word = sizeof(std::uint32_t);
    const Skimmer skimmer(file);
    const std::uint64_t buffers = skimmer.Follow(skimmer.Locate(skimmer.Follow(0), buffersField));
    const std::uint64_t end = std::min(buffers + word + word * skimmer.Read<std::uint32_t>(buffers), file.GetSize());
    std::vector<platform::ByteRange> weights;
    for (std::uint64_t entry = buffers + word; entry < end; entry += word)
    {
        const std::uint64_t buffer = skimmer.Follow(entry);
        platform::ByteRange range = {skimmer.Read<std::uint64_t>(skimmer.Locate(buffer, offsetField)),
                                     skimmer.Read<std::uint64_t>(skimmer.Locate(buffer, sizeField))};
        if (range.offset <= 1)
        {
            const std::uint64_t data = skimmer.Follow(skimmer.Locate(buffer, dataField));
            range = {data + word, skimmer.Read<std::uint32_t>(data)};
        }
        if (range.size >= platform::FileImage::PageBytes)
            weights.push_back(range);
    }
    return weights;
}

} // namespace ulna::tflite
