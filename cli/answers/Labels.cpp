#include "answers/Labels.hpp"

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

Labels::Labels(std::string source, std::vector<std::string> names)
    : m_Source(std::move(source)), m_Names(std::make_shared<const std::vector<std::string>>(std::move(names)))
{}

Labels Labels::Read(const std::string& path)
{
    const std::string text = ReadFile(path);
    std::vector<std::string> names = NamingFile(path, [&] { return ParseLabels(text); });
    if (names.empty())
        Fail("{}: the file has no labels", path);
    return {path, std::move(names)};
}

ScoredClass Labels::Name(std::size_t index, double score) const
{
    return {index, index < m_Names->size() ? (*m_Names)[index] : "", score};
}

bool Labels::Fits(const TensorInfo& output) const
{
    const std::uint64_t count = output.GetNumElements();
    const std::uint64_t batch = output.GetNumDimensions() > 1 ? output.GetShape()[0] : 1;
    return !m_Names->empty() && (count == m_Names->size() || count == batch * m_Names->size());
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
        if (output.GetNumElements() == m_Names->size() + 1)
            hint = "; if class 0 is the background, add a first line for it";
        if (output.GetNumElements() + 1 == m_Names->size())
            hint = Format("; if line 1, '{}', is a heading or the background, remove it", (*m_Names)[0]);
    }
    if (const auto blank = std::ranges::find(*m_Names, ""); blank != m_Names->end())
        hint = Format("; line {} is blank, and counts as a label", blank - m_Names->begin() + 1);
    Fail("{} has {}, one to a line, but no output of {} has that many classes: it gives {}{}", m_Source,
         Count(m_Names->size(), "label"), modelName, Join(found), hint);
}

void Labels::RequireCount(std::size_t classes) const
{
    if (!m_Names->empty() && m_Names->size() != classes)
        Fail("{} has {}, but the model has {} {}", m_Source, Count(m_Names->size(), "label"), classes,
             classes == 1 ? "class" : "classes");
}

std::vector<ScoredClass> Labels::Rank(const Tensor& output, std::size_t item, std::size_t classes) const
{
    const auto score = [&](std::size_t k) { return GetReal(output, item * classes + k); };
    // NaN ranks last, and a tie goes to the lower class.
    const auto rank = [&](std::size_t k) {
        return std::pair(std::isnan(score(k)) ? std::numeric_limits<double>::infinity() : -score(k), k);
    };
    std::vector<std::size_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::vector<ScoredClass> best(std::min<std::size_t>(5, classes));
    std::ranges::partial_sort(order, order.begin() + std::ssize(best), {}, rank);
    for (std::size_t place = 0; place < best.size(); ++place)
        best[place] = Name(order[place], score(order[place]));
    return best;
}

} // namespace ulna::cli
