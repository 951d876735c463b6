#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ulna::onnx
{

/// A protocol buffer, read by field number straight from its bytes, which it does not own. Each call goes over all
/// the fields, and throws ParseException if they are cut short or the wanted one is of another kind.
class Message
{
public:
    using Field = std::uint32_t;

    explicit Message(std::string_view bytes = {}) : m_Bytes(bytes) {}

    bool Has(Field field) const;

    /// Of a field that is given twice, the last counts. One that is absent is 0 or empty.
    std::int64_t Integer(Field field) const;
    std::string_view Text(Field field) const;
    Message Child(Field field) const { return Message(Text(field)); }

    /// Numbers may be packed or not.
    std::vector<std::int64_t> Integers(Field field) const;
    std::vector<float> Floats(Field field) const;
    std::vector<std::string_view> Texts(Field field) const;
    std::vector<Message> Children(Field field) const;
    /// The stretches that hold a field's numbers of 4 or 8 bytes each. There is only one if they are packed.
    std::vector<std::string_view> FixedRuns(Field field, std::size_t width) const;

private:
    std::string_view m_Bytes;
};

} // namespace ulna::onnx
