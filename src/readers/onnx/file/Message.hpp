#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ulna::onnx
{

/// A protocol buffer message, read by field number directly from bytes that it does not own. Each call scans all the
/// fields, and throws ParseException if they are truncated or the wanted field has the wrong wire type.
class Message
{
public:
    using Field = std::uint32_t;

    explicit Message(std::string_view bytes = {}) : m_Bytes(bytes) {}

    bool Has(Field field) const;

    /// If a field occurs twice, the last occurrence counts. An absent field reads as 0 or empty.
    std::int64_t Integer(Field field) const;
    std::string_view Text(Field field) const;
    Message Child(Field field) const { return Message(Text(field)); }

    /// Numbers may be packed or not.
    std::vector<std::int64_t> Integers(Field field) const;
    std::vector<float> Floats(Field field) const;
    std::vector<std::string_view> Texts(Field field) const;
    std::vector<Message> Children(Field field) const;
    /// The byte ranges that hold a repeated field of 4- or 8-byte numbers. There is only one range if the field is
    /// packed.
    std::vector<std::string_view> FixedRuns(Field field, std::size_t width) const;

private:
    std::string_view m_Bytes;
};

} // namespace ulna::onnx
