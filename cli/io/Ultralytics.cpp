#include "io/Ultralytics.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>

namespace ulna::cli
{
namespace
{

using Value = nlohmann::json;

/// Room for 20,000 classes at 200 bytes each. It bounds the time that a hostile entry takes.
constexpr std::size_t MaxLiteralBytes = 4 << 20;

/// Copies the string that starts at `at`, in JSON's quotes and escapes. Returns the position after it.
std::size_t CopyString(std::string_view text, std::size_t at, std::string& json)
{
    const char quote = text[at++];
    json += '"';
    for (; at < text.size() && text[at] != quote; ++at)
    {
        if (text[at] == '\\' && at + 1 < text.size())
        {
            const char escaped = text[++at];
            json += escaped == '\'' ? "'" : escaped == 'x' ? "\\u00" : std::string{'\\', escaped};
        }
        else
            json += text[at] == '"' ? "\\\"" : std::string(1, text[at]);
    }
    json += '"';
    return at + 1;
}

/// Parses JSON, or what Python's repr() writes for such a value. If it is neither, the result is of no type.
Value ParseLiteral(std::string_view text)
{
    std::string json;
    for (std::size_t at = 0; at < text.size() && text.size() <= MaxLiteralBytes;)
    {
        if (text[at] == '\'' || text[at] == '"')
        {
            at = CopyString(text, at, json);
            continue;
        }
        std::size_t end = at;
        while (end < text.size() && std::isalnum(static_cast<unsigned char>(text[end])) != 0)
            ++end;
        const std::string word(text.substr(at, std::max<std::size_t>(end - at, 1)));
        at += word.size();
        // A key may be a number in Python, but not in JSON.
        if (at == end && text.substr(at).starts_with(':'))
            json += '"' + word + '"';
        else
            json += word == "True"    ? "true"
                    : word == "False" ? "false"
                    : word == "None"  ? "null"
                    : word == "("     ? "["
                    : word == ")"     ? "]"
                                      : word;
    }
    return Value::parse(json, nullptr, false);
}

/// From a list, or from a dictionary whose keys count from 0.
std::vector<std::string> ListNames(const Value& value)
{
    std::vector<std::string> names;
    for (std::size_t k = 0; value.is_structured() && k < value.size(); ++k)
    {
        const auto name =
            value.is_array() ? value.begin() + static_cast<std::ptrdiff_t>(k) : value.find(std::to_string(k));
        if (name == value.end() || !name->is_string())
            return {};
        names.push_back(name->get<std::string>());
    }
    return names;
}

} // namespace

UltralyticsInfo ReadUltralyticsInfo(const Model& model, const Metadata& metadata)
{
    Value entries = Value::object();
    for (const auto& [key, text] : metadata.properties)
    {
        if (key == "task")
            entries[key] = text;
        if (key == "names" || key == "imgsz")
            entries[key] = ParseLiteral(text);
    }
    // The second is the name that its older releases gave the file.
    for (const std::string& name : metadata.files)
    {
        if (name != "metadata.json" && name != "temp_meta.txt")
            continue;
        if (Value packed = ParseLiteral(model.ReadPackedFile(name)); packed.is_object())
            entries = std::move(packed);
    }

    UltralyticsInfo info = {.task = {}, .names = ListNames(entries["names"])};
    if (info.names.empty())
        return info;
    if (entries["task"].is_string())
        info.task = entries["task"].get<std::string>();
    const auto isSide = [](const Value& side) { return side.is_number_unsigned() && side <= UINT16_MAX; };
    if (const Value& size = entries["imgsz"]; size.is_array() && size.size() == 2 && isSide(size[0]) && isSide(size[1]))
    {
        info.height = size[0].get<unsigned>();
        info.width = size[1].get<unsigned>();
    }
    return info;
}

} // namespace ulna::cli
