#include "Fuzzing.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>
#include <vector>

using namespace ulna::fuzz;

namespace
{

using Wire = protozero::pbf_wire_type;

struct Field
{
    protozero::pbf_tag_type tag;
    Wire wire;
    std::int64_t number = 0;
    std::string bytes = {};
};

/// Empty unless the bytes pass for a message. No schema is needed, at the price of taking a rare string for one.
std::vector<Field> ParseFields(const std::string& message)
try
{
    std::vector<Field> fields;
    for (protozero::pbf_reader reader(message); reader.next();)
    {
        Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
        if (field.wire == Wire::varint)
            field.number = reader.get_int64();
        else if (field.wire == Wire::fixed32)
            field.number = reader.get_sfixed32();
        else if (field.wire == Wire::length_delimited)
            field.bytes = reader.get_string();
        else
            return {};
    }
    return fields;
}
catch (const protozero::exception&)
{
    return {};
}

std::string WriteFields(const std::vector<Field>& fields)
{
    std::string message;
    protozero::pbf_writer writer(message);
    for (const Field& field : fields)
    {
        if (field.wire == Wire::varint)
            writer.add_int64(field.tag, field.number);
        else if (field.wire == Wire::fixed32)
            writer.add_sfixed32(field.tag, static_cast<std::int32_t>(field.number));
        else
            writer.add_string(field.tag, field.bytes);
    }
    return message;
}

/// Changes one field of a file, and writes the lengths around it anew, which libFuzzer's own mutations cannot.
class Mutator
{
public:
    void Seed(unsigned seed) { m_Random.seed(seed); }

    /// `path` stands for the tags that lead to the message, and so for its type.
    void Change(std::string& message, std::uint64_t path = 0)
    {
        std::vector<Field> fields = ParseFields(message);
        if (fields.empty())
            return ChangeBytes(message);
        auto field = fields.begin() + Below(fields.size());
        // A changed name only breaks an edge, so a field that is no text gets more draws. The graph is one of them.
        for (unsigned draws = 0; draws < 3 && IsName(*field); ++draws)
            field = fields.begin() + Below(fields.size());
        if (path == 0 && Below(8) != 0)
            field = std::ranges::max_element(fields, {}, [](const Field& each) { return each.bytes.size(); });

        Field& spare = Exchange(path, fields);
        const std::ptrdiff_t action = Below(path == 0 ? 200 : IsName(*field) ? 6 : 32);
        if (action == 0)
            fields.erase(field);
        else if (action == 1)
            fields.insert(field, Field(*field));
        else if (action <= 4 && spare.tag != 0)
        {
            const auto same = std::ranges::find(fields, spare.tag, &Field::tag);
            if (same == fields.end() || action == 2)
                fields.push_back(spare);
            else
                (field->tag == spare.tag ? *field : *same) = spare;
        }
        else if (field->wire == Wire::length_delimited)
            Change(field->bytes, path * 31 + field->tag);
        else
            field->number = field->wire == Wire::varint ? OtherInteger(m_Random, field->number) : OtherFloat();
        message = WriteFields(fields);
    }

private:
    std::ptrdiff_t Below(std::size_t limit) { return static_cast<std::ptrdiff_t>(m_Random() % limit); }

    static bool IsName(const Field& field)
    {
        return field.wire == Wire::length_delimited && (field.bytes.empty() || field.bytes[0] >= 'A');
    }

    std::int32_t OtherFloat()
    {
        const auto whole = static_cast<float>(OtherInteger(m_Random, 1));
        return std::bit_cast<std::int32_t>(Below(2) ? whole : whole / static_cast<float>(OtherInteger(m_Random, 0)));
    }

    /// Leaves one of the fields for later files, and gives one that an earlier message of this type has left. That is
    /// how a node gets another operator, or an attribute that it never had.
    Field& Exchange(std::uint64_t path, const std::vector<Field>& fields)
    {
        std::array<Field, 64>& spares = m_Spares[path % m_Spares.size()];
        if (Below(16) == 0)
            spares[Below(spares.size())] = fields[Below(fields.size())];
        return spares[Below(spares.size())];
    }

    /// They may be text, or a tensor's elements.
    void ChangeBytes(std::string& bytes)
    {
        const std::size_t size = bytes.size();
        if (size >= 4 && size % 4 == 0 && Below(4) != 0)
        {
            const std::size_t width = size % 8 == 0 && Below(4) != 0 ? 8 : 4;
            char* place = bytes.data() + Below(size / width) * width;
            std::int64_t element = 0;
            std::memcpy(&element, place, width);
            element = width == 4 && Below(2) ? OtherFloat() : OtherInteger(m_Random, element);
            std::memcpy(place, &element, width);
            return;
        }
        bytes.resize(size + 8);
        bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
    }

    Random m_Random;
    std::array<std::array<Field, 64>, 251> m_Spares = {};
};

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size)
{
    RunModel(data, size);
    return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t maxSize, unsigned seed)
{
    if (seed % 16 == 0)
        return LLVMFuzzerMutate(data, size, maxSize);
    static Mutator mutator;
    mutator.Seed(seed);
    std::string file(reinterpret_cast<const char*>(data), size);
    mutator.Change(file);
    return file.copy(reinterpret_cast<char*>(data), maxSize);
}
