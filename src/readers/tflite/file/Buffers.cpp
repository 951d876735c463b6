#include "readers/tflite/file/Buffers.hpp"

#include "base/Format.hpp"

namespace ulna::tflite
{
namespace
{

// Field numbers in the schema.
// clang-format off
namespace field { enum { Data, Offset, Size }; }
// clang-format on

} // namespace

BufferPlace LocateBuffer(const flatbuffer::Table& buffer, const platform::Bytes& file, const platform::Bytes& weights,
                         std::string_view owner)
{
    const std::string_view inside = buffer.Bytes(field::Data);
    platform::ByteRange range = {buffer.Scalar<std::uint64_t>(field::Offset),
                                 buffer.Scalar<std::uint64_t>(field::Size)};
    // The writer puts 1 as the offset of a buffer that it has not placed after the flatbuffer.
    const bool isInside = range.offset <= 1;
    if (isInside)
    {
        const auto* start = inside.empty() ? file.data.get() : reinterpret_cast<const std::byte*>(inside.data());
        range = {static_cast<std::uint64_t>(start - file.data.get()), inside.size()};
    }
    const platform::Bytes& holder = isInside ? file : weights;
    if (range.offset > holder.size || range.size > holder.size - range.offset)
        Throw<ParseException>("the file is truncated: '{}' lies past its {} bytes", owner, holder.size);
    return {holder, range};
}

} // namespace ulna::tflite
