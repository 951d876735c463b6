#include "io/Labels.hpp"

#include "io/Elements.hpp"
#include "io/Files.hpp"
#include "report/Text.hpp"

#include <ulna/Metadata.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace ulna::cli
{

Labels::Labels(std::string path) : m_Path(std::move(path))
{
    const std::string text = ReadFile(m_Path);
    m_Names = NamingFile(m_Path, [&] { return ParseLabels(text); });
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
