// Finds the large tensors of an ONNX file by the headers of its fields alone, before any of it is parsed.
#include "readers/onnx/Reader.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

enum class MessageKind
{
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Tensor,
    Elements,
};

struct Nesting
{
    MessageKind outer;
    std::uint64_t field;
    MessageKind inner;
};

constexpr Nesting Nestings[] = {
    {MessageKind::Model, 7, MessageKind::Graph},      {MessageKind::Model, 25, MessageKind::Function},
    {MessageKind::Function, 7, MessageKind::Node},    {MessageKind::Graph, 1, MessageKind::Node},
    {MessageKind::Graph, 5, MessageKind::Tensor},     {MessageKind::Node, 5, MessageKind::Attribute},
    {MessageKind::Attribute, 5, MessageKind::Tensor}, {MessageKind::Attribute, 6, MessageKind::Graph},
    {MessageKind::Tensor, 4, MessageKind::Elements},  // float_data
    {MessageKind::Tensor, 9, MessageKind::Elements},  // raw_data
    {MessageKind::Tensor, 10, MessageKind::Elements}, // double_data
};

/// The fields of one message that are still to be seen.
struct FieldCursor
{
    MessageKind kind;
    std::uint64_t next;
    std::uint64_t end;

    /// Nothing if it is cut short or too long.
    std::optional<std::uint64_t> TakeVarint(platform::FileImage& file)
    {
        constexpr unsigned longest = 10;
        file.Load({next, longest});
        std::uint64_t value = 0;
        for (unsigned k = 0; k < longest && next < end; ++k)
        {
            const auto byte = std::to_integer<std::uint64_t>(file.GetData()[next++]);
            value |= (byte & 0x7F) << (7 * k);
            if (byte < 0x80)
                return value;
        }
        return std::nullopt;
    }

    /// The length of what follows the header of a field with that tag. Nothing if the message cannot hold it.
    std::optional<std::uint64_t> TakeLength(platform::FileImage& file, std::uint64_t tag)
    {
        std::optional<std::uint64_t> length;
        switch (tag % 8)
        {
            case 0: length = TakeVarint(file) ? std::optional<std::uint64_t>(0) : std::nullopt; break;
            case 1: length = 8; break;
            case 2: length = TakeVarint(file); break;
            case 5: length = 4; break;
            default: break;
        }
        return length && *length <= end - next ? length : std::nullopt;
    }
};

} // namespace

std::vector<platform::ByteRange> FindWeights(platform::FileImage& file)
{
    std::vector<platform::ByteRange> weights;
    std::vector<FieldCursor> open = {{MessageKind::Model, 0, file.GetSize()}};
    while (!open.empty())
    {
        FieldCursor& message = open.back();
        const std::optional<std::uint64_t> tag = message.TakeVarint(file);
        const std::optional<std::uint64_t> length = tag ? message.TakeLength(file, *tag) : std::nullopt;
        if (!length)
        {
            // The message has ended, or is damaged here. In the second case the parser will report it, and needs
            // nothing that follows.
            if (message.next < message.end)
                weights.push_back({message.next, message.end - message.next});
            open.pop_back();
            continue;
        }
        const platform::ByteRange content = {message.next, *length};
        message.next += *length;
        const auto* nesting = std::ranges::find_if(
            Nestings, [&](const Nesting& known) { return known.outer == message.kind && known.field == *tag / 8; });
        if (nesting == std::end(Nestings) || content.size < platform::FileImage::PageBytes)
            continue;
        if (nesting->inner == MessageKind::Elements)
            weights.push_back(content);
        else
            open.push_back({nesting->inner, content.offset, content.offset + content.size});
    }
    return weights;
}

} // namespace ulna::onnx
