#include "readers/onnx/file/Message.hpp"

#include "base/Format.hpp"

#include <protozero/pbf_reader.hpp>

#include <cstring>

namespace ulna::onnx
{
namespace
{

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

/// `read` must consume the reader's present field.
template <typename Read>
void ForEach(std::string_view bytes, Message::Field field, const Read& read)
{
    try
    {
        for (pbf_reader reader(bytes.data(), bytes.size()); reader.next(field);)
            read(reader);
    }
    catch (const protozero::end_of_buffer_exception&)
    {
        throw ParseException("the file is truncated or damaged: a part of it runs past the end");
    }
    catch (const protozero::exception&)
    {
        throw ParseException("the file is damaged: it is not a valid protocol buffer");
    }
}

void Expect(const pbf_reader& reader, Wire wire)
{
    if (reader.wire_type() != wire)
        Throw<ParseException>("the file is damaged: field {} of a message is of the wrong kind", reader.tag());
}

std::string_view ReadText(pbf_reader& reader)
{
    Expect(reader, Wire::length_delimited);
    const protozero::data_view view = reader.get_view();
    return {view.data(), view.size()};
}

} // namespace

bool Message::Has(Field field) const
{
    bool found = false;
    ForEach(m_Bytes, field, [&](pbf_reader& reader) {
        found = true;
        reader.skip();
    });
    return found;
}

std::int64_t Message::Integer(Field field) const
{
    std::int64_t value = 0;
    ForEach(m_Bytes, field, [&](pbf_reader& reader) {
        Expect(reader, Wire::varint);
        value = reader.get_int64();
    });
    return value;
}

std::string_view Message::Text(Field field) const
{
    std::string_view text;
    ForEach(m_Bytes, field, [&](pbf_reader& reader) { text = ReadText(reader); });
    return text;
}

std::vector<std::int64_t> Message::Integers(Field field) const
{
    std::vector<std::int64_t> values;
    ForEach(m_Bytes, field, [&](pbf_reader& reader) {
        if (reader.wire_type() == Wire::varint)
            return values.push_back(reader.get_int64());
        const std::string_view packed = ReadText(reader);
        const char* const end = packed.data() + packed.size();
        for (const char* next = packed.data(); next != end;)
            values.push_back(static_cast<std::int64_t>(protozero::decode_varint(&next, end)));
    });
    return values;
}

std::vector<float> Message::Floats(Field field) const
{
    std::vector<float> values;
    for (const std::string_view run : FixedRuns(field, sizeof(float)))
    {
        for (std::size_t at = 0; at < run.size(); at += sizeof(float))
            std::memcpy(&values.emplace_back(), &run[at], sizeof(float));
    }
    return values;
}

std::vector<std::string_view> Message::Texts(Field field) const
{
    std::vector<std::string_view> texts;
    ForEach(m_Bytes, field, [&](pbf_reader& reader) { texts.push_back(ReadText(reader)); });
    return texts;
}

std::vector<Message> Message::Children(Field field) const
{
    const std::vector<std::string_view> texts = Texts(field);
    return {texts.begin(), texts.end()};
}

std::vector<std::string_view> Message::FixedRuns(Field field, std::size_t width) const
{
    std::vector<std::string_view> runs;
    ForEach(m_Bytes, field, [&](pbf_reader& reader) {
        if (reader.wire_type() != (width == 4 ? Wire::fixed32 : Wire::fixed64))
        {
            if (runs.emplace_back(ReadText(reader)).size() % width != 0)
                throw ParseException("the file is damaged: a list of numbers ends within one");
            return;
        }
        const char* const first = reader.data().data();
        reader.skip();
        runs.emplace_back(first, width);
    });
    return runs;
}

} // namespace ulna::onnx
