#include "io/Labels.hpp"

#include "io/Elements.hpp"
#include "io/Files.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

namespace ulna::cli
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

std::vector<std::string> ReadNames(std::vector<std::string> lines)
{
    if (std::vector<std::string> names = ReadIndexed(lines); !names.empty())
        return names;
    std::ranges::transform(lines, lines.begin(), Unquote);
    return lines;
}

} // namespace

Labels::Labels(std::string path) : m_Path(std::move(path))
{
    const std::string text = ReadFile(m_Path);
    if (text.find('\0') != text.npos)
        Fail("{}: this is UTF-16 or not text: save the labels as UTF-8, one to a line", m_Path);
    m_Names = ReadNames(SplitLines(text));
    if (m_Names.empty())
        Fail("{}: the file has no labels", m_Path);
}

bool Labels::Fits(const TensorInfo& output) const
{
    const std::uint64_t count = output.GetNumElements();
    const std::uint64_t batch = output.GetNumDimensions() > 1 ? output.GetShape()[0] : 1;
    return count == m_Names.size() || count == batch * m_Names.size();
}

void Labels::RequireFit(const std::string& modelName, const std::vector<TensorInfo>& outputs) const
{
    std::vector<std::string> found;
    std::string hint;
    for (const TensorInfo& output : outputs)
    {
        if (Fits(output))
            return;
        found.push_back(ToString(output));
        if (output.GetNumElements() == m_Names.size() + 1)
            hint = "; if class 0 is the background, add a first line for it";
        if (output.GetNumElements() + 1 == m_Names.size())
            hint = Format("; if line 1, '{}', is a heading or the background, remove it", m_Names[0]);
    }
    if (const auto blank = std::ranges::find(m_Names, ""); blank != m_Names.end())
        hint = Format("; line {} is blank, and counts as a label", blank - m_Names.begin() + 1);
    Fail("{} has {}, one to a line, but no output of {} has that many classes: it gives {}{}", m_Path,
         Count(m_Names.size(), "label"), modelName, Join(found), hint);
}

std::uint64_t Labels::CountItems(const Tensor& output) const
{
    return Fits(output.GetInfo()) ? output.GetNumElements() / m_Names.size() : 0;
}

std::vector<std::string> Labels::Rank(const Tensor& output, std::uint64_t item, std::size_t count) const
{
    const std::size_t classes = m_Names.size();
    const auto score = [&](std::size_t k) { return GetReal(output, item * classes + k); };
    // NaN ranks last, and a tie goes to the lower class.
    const auto rank = [&](std::size_t k) {
        return std::pair(std::isnan(score(k)) ? std::numeric_limits<double>::infinity() : -score(k), k);
    };
    std::vector<std::size_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::vector<std::string> best(std::min(count, classes));
    std::ranges::partial_sort(order, order.begin() + std::ssize(best), {}, rank);
    for (std::size_t place = 0; place < best.size(); ++place)
        best[place] = Format("{} (class {})  {:.4f}", m_Names[order[place]], order[place], score(order[place]));
    return best;
}

void Labels::PrintBest(const Tensor& output) const
{
    const std::uint64_t items = CountItems(output);
    for (std::uint64_t item = 0; item < items; ++item)
    {
        if (items > 1)
            PrintLine("  batch item {}:", item);
        std::size_t place = 0;
        for (const std::string& line : Rank(output, item, 5))
            PrintLine("  {}. {}", ++place, line);
    }
}

std::vector<std::string> Labels::NameWinners(const Tensor& output) const
{
    std::vector<std::string> winners(CountItems(output));
    for (std::size_t item = 0; item < winners.size(); ++item)
        winners[item] = Rank(output, item, 1).front();
    return winners;
}

} // namespace ulna::cli
