// Label files, which come packed into a model or beside it.
#include <ulna/Exceptions.hpp>
#include <ulna/Metadata.hpp>

#include <algorithm>
#include <charconv>

namespace ulna
{
namespace
{

std::string Trim(std::string_view text)
{
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    return std::string(text.substr(0, text.find_last_not_of(" \t") + 1));
}

/// A blank line before the last name stays, since dropping it would shift the classes after it.
std::vector<std::string> SplitLines(std::string_view text)
{
    if (constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF"; text.starts_with(byteOrderMark))
        text.remove_prefix(byteOrderMark.size());
    std::vector<std::string> lines;
    while (!text.empty())
    {
        const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
        lines.push_back(Trim(line));
        text.remove_prefix(line.size());
        text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
    }
    while (!lines.empty() && lines.back().empty())
        lines.pop_back();
    return lines;
}

/// Removes the quotes that a spreadsheet puts around a cell, and undoes its doubling of those inside.
std::string Unquote(std::string cell)
{
    if (cell.size() < 2 || cell.front() != '"' || cell.back() != '"')
        return cell;
    cell = cell.substr(1, cell.size() - 2);
    for (std::size_t at = 0; (at = cell.find("\"\"", at)) != cell.npos; ++at)
        cell.erase(at, 1);
    return cell;
}

/// The index and the name in `3 cat`, `3: cat`, `3. cat`, `3,cat` or `"3","cat"`.
std::optional<std::pair<std::size_t, std::string>> SplitIndex(const std::string& line)
{
    const std::size_t separator = line.find_first_of(" \t:.,");
    if (separator == line.npos)
        return std::nullopt;
    const std::string number = Unquote(line.substr(0, separator));
    std::size_t index = 0;
    const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), index);
    const bool isFraction = line[separator] == '.' && line[separator + 1] >= '0' && line[separator + 1] <= '9';
    if (error != std::errc() || end != number.data() + number.size() || isFraction)
        return std::nullopt;
    return std::pair(index, Unquote(Trim(line.substr(separator + 1))));
}

/// The names in the order of their indices, or none unless the indices count from 0 or 1 with no gap. So "10 mph" and
/// "20 mph" stay whole names. An empty row shifts nothing in a file with indices, and is dropped.
std::vector<std::string> ReadIndexed(const std::vector<std::string>& lines)
{
    std::vector<std::pair<std::size_t, std::string>> numbered;
    for (const std::string& line : lines)
    {
        if (const auto split = SplitIndex(line))
            numbered.push_back(*split);
        else if (line.find_first_not_of("\",") != line.npos)
            return {};
    }
    std::ranges::sort(numbered);
    std::vector<std::string> names;
    for (const auto& [index, name] : numbered)
    {
        if (name.empty() || index != names.size() + (numbered[0].first == 1 ? 1 : 0))
            return {};
        names.push_back(name);
    }
    return names;
}

} // namespace

std::vector<std::string> ParseLabels(std::string_view text)
{
    if (text.find('\0') != text.npos)
        throw ParseException("this is UTF-16 or not text: save the labels as UTF-8, one to a line");
    std::vector<std::string> lines = SplitLines(text);
    if (std::vector<std::string> names = ReadIndexed(lines); !names.empty())
        return names;
    std::ranges::transform(lines, lines.begin(), Unquote);
    return lines;
}

} // namespace ulna
