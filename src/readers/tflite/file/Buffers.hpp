// Where the bytes of a TFLite file's buffers lie.
#pragma once

#include "base/File.hpp"
#include "readers/flatbuffer/Table.hpp"

namespace ulna::tflite
{

struct BufferPlace
{
    const platform::Bytes& holder;
    platform::ByteRange range;
};

/// `buffer` is a table of `file`. Its data lies within the flatbuffer, or else at an offset in `weights`, which is
/// usually the same file. Throws ParseException, which names `owner`, if the data ends past its holder.
BufferPlace LocateBuffer(const flatbuffer::Table& buffer, const platform::Bytes& file, const platform::Bytes& weights,
                         std::string_view owner);

} // namespace ulna::tflite
