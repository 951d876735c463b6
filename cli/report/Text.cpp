#define FMT_HEADER_ONLY
#include "report/Text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

namespace ulna::cli
{
namespace
{

/// The bytes of the printable UTF-8 character that starts `text`, or 0 if none does.
std::size_t MeasurePrintable(std::string_view text)
{
    const auto lead = static_cast<unsigned char>(text[0]);
    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length == 0)
        return lead >= 0x20 && lead != 0x7F ? 1 : 0;
    if (length == 1 || length > 4 || length > text.size())
        return 0;
    std::uint32_t code = lead & (0x7FU >> length);
    for (const char next : text.substr(1, length - 1))
    {
        if ((next & 0xC0) != 0x80)
            return 0;
        code = (code << 6) | (next & 0x3FU);
    }
    // Below these lie overlong forms and, for two bytes, the C1 controls.
    constexpr std::array<std::uint32_t, 3> lowest = {0xA0, 0x800, 0x10000};
    const bool isSurrogate = code >= 0xD800 && code <= 0xDFFF;
    const bool reordersText = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code >= lowest[length - 2] && code <= 0x10FFFF && !isSurrogate && !reordersText ? length : 0;
}

std::string Abridge(std::string_view list, std::size_t most, std::string_view separator)
{
    std::vector<std::string> items;
    for (std::size_t end = 0; (end = list.find(separator)) != list.npos; list.remove_prefix(end + separator.size()))
        items.emplace_back(list.substr(0, end));
    items.emplace_back(list);
    return JoinFew(std::move(items), most, separator);
}

} // namespace

std::string FormatArguments(std::string_view pattern, fmt::format_args arguments)
{
    return fmt::vformat(pattern, arguments);
}

std::string Escape(std::string_view bytes)
{
    std::string text;
    while (!bytes.empty())
    {
        const std::size_t length = MeasurePrintable(bytes);
        if (length > 0)
            text += bytes.substr(0, length);
        else
            text += Format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
        bytes.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return text;
}

void PrintTable(std::vector<std::vector<std::string>> rows)
{
    // One very long cell should not push every other row off the screen.
    constexpr std::size_t maxWidth = 48;
    std::vector<std::size_t> widths;
    for (std::vector<std::string>& row : rows)
    {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t k = 0; k < row.size(); ++k)
        {
            row[k] = Escape(row[k]);
            widths[k] = std::min(std::max(widths[k], row[k].size()), maxWidth);
        }
    }
    for (const std::vector<std::string>& row : rows)
    {
        std::string line;
        for (std::size_t k = 0; k < row.size(); ++k)
            line += Format("  {:{}}", row[k], widths[k]);
        PrintLine("{}", line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

void Tell(std::string_view kind, std::string_view message)
{
    std::string text = Format("ulna: {}: ", kind);
    for (std::size_t end = 0; (end = message.find("\n  ")) != std::string_view::npos; message.remove_prefix(end + 1))
        text += Escape(message.substr(0, end)) + '\n';
    text += Escape(message) + '\n';
    std::fputs(text.c_str(), stderr);
}

void Warn(const std::vector<std::string>& warnings)
{
    for (const std::string& warning : warnings)
        Tell("warning", warning);
}

void Note(const std::vector<std::string>& notes)
{
    for (const std::string& note : notes)
        Tell("note", note);
}

std::string Join(const std::vector<std::string>& items, std::string_view separator)
{
    std::string text;
    for (std::size_t k = 0; k < items.size(); ++k)
        text.append(k > 0 ? separator : "").append(items[k]);
    return text;
}

std::string JoinFew(std::vector<std::string> items, std::size_t most, std::string_view separator)
{
    if (items.size() <= most)
        return Join(items, separator);
    const std::size_t rest = items.size() - (most - 1);
    items.resize(most - 1);
    return Format("{} and {} more", Join(items, separator), rest);
}

std::string AbridgeType(std::string_view type) { return Abridge(type, 3, "+"); }
std::string AbridgeKernel(std::string_view kernel) { return Abridge(kernel, 2, " > "); }

std::string Count(std::uint64_t count, std::string_view noun)
{
    return Format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string DescribeBytes(std::uint64_t bytes)
{
    if (bytes < 1024)
        return Count(bytes, "byte");
    const auto power = static_cast<unsigned>(std::bit_width(bytes) - 1) / 10;
    const auto unit = static_cast<double>(std::uint64_t{1} << (10 * power));
    return Format("{:.1f} {}iB", static_cast<double>(bytes) / unit, "KMGTPE"[power - 1]);
}

std::string DescribeTensor(const TensorInfo& info)
{
    if (!info.IsQuantized())
        return ToString(info);
    if (info.HasMultipleQuantizationScales())
        return Format("{}, a scale for each index of axis {}", ToString(info), info.GetQuantizationDim().value_or(0));
    return Format("{}, scale {}, zero point {}", ToString(info), info.GetQuantizationScale(),
                  info.GetQuantizationOffset());
}

std::string DescribeFormula(const Normalization& normalization, std::string_view operand)
{
    const auto list = [](const std::vector<float>& values) {
        std::vector<std::string> words;
        for (const float value : values)
            words.push_back(Format("{}", value));
        return words.size() == 1 ? words[0] : Format("[{}]", JoinFew(words, 8, ","));
    };
    std::string formula =
        normalization.unit == 1 ? std::string(operand) : Format("{} / {}", operand, normalization.unit);
    if (!normalization.mean.empty())
        formula = Format(normalization.deviation.empty() ? "{} - {}" : "({} - {})", formula, list(normalization.mean));
    if (!normalization.deviation.empty())
        formula += " / " + list(normalization.deviation);
    return formula;
}

std::string DescribeValue(const PlanReport::Value& value)
{
    const std::string concrete = ToString(value.info);
    return value.symbolicShape.empty() ? concrete : concrete.substr(0, concrete.find('[')) + value.symbolicShape;
}

std::string DescribeCost(std::uint64_t count, std::int64_t totalNs)
{
    return count == 0 ? "none" : Format("{}, taking {:.2f} ms", count, static_cast<double>(totalNs) / 1e6);
}

} // namespace ulna::cli
