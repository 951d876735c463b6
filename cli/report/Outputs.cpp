#include "report/Outputs.hpp"

#include "io/Elements.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::cli
{
namespace
{

/// NaNs are counted apart, so that one of them does not hide the range of the rest.
std::string DescribeRange(const Tensor& tensor)
{
    const std::uint64_t count = tensor.GetNumElements();
    std::uint64_t numbers = 0;
    std::uint64_t lowest = 0;
    std::uint64_t highest = 0;
    double low = 0;
    double high = 0;
    double sum = 0;
    for (std::uint64_t k = 0; k < count; ++k)
    {
        const double value = GetReal(tensor, k);
        if (std::isnan(value))
            continue;
        if (numbers == 0 || value < low)
        {
            low = value;
            lowest = k;
        }
        if (numbers == 0 || value > high)
        {
            high = value;
            highest = k;
        }
        sum += value;
        ++numbers;
    }
    if (numbers == 0)
        return "all values are NaN";
    return Format("min {}, max {}, mean {:.6g}{}", DescribeElement(tensor, lowest), DescribeElement(tensor, highest),
                  sum / static_cast<double>(numbers), numbers < count ? ", and " + Count(count - numbers, "NaN") : "");
}

void PrintSummary(std::size_t index, const std::string& name, const Tensor& tensor)
{
    PrintLine("output {} '{}': {}", index, name, DescribeTensor(tensor.GetInfo()));
    const std::uint64_t count = tensor.GetNumElements();
    if (count == 0)
        return;
    const std::uint64_t shown = std::min<std::uint64_t>(count, 8);
    std::string values;
    for (std::uint64_t k = 0; k < shown; ++k)
        values += ' ' + DescribeElement(tensor, k);
    PrintLine("  {}", DescribeRange(tensor));
    PrintLine("  values{}{}", values, shown < count ? " ..." : "");
}

/// "cat (class 3)"
std::string DescribeClass(const ScoredClass& scored)
{
    return scored.label.empty() ? scored.GetName() : Format("{} (class {})", scored.label, scored.index);
}

/// "cat (class 3)  0.9500"
std::string DescribeScore(const ScoredClass& scored)
{
    return Format("{}  {:.4f}", DescribeClass(scored), scored.score);
}

std::string DescribeDetection(const Detection& detection)
{
    const auto [left, top, right, bottom] = detection.box;
    return Format("{}  [{:.0f}, {:.0f}, {:.0f}, {:.0f}]", DescribeScore(detection.scored), left, top, right, bottom);
}

std::string DescribeSegment(const ScoredClass& segment)
{
    return Format("{}  {:.1f}%", DescribeClass(segment), segment.score * 100);
}

template <typename Item>
void PrintNumbered(const std::vector<Item>& items, std::string (*describe)(const Item&))
{
    for (std::size_t k = 0; k < items.size(); ++k)
        PrintLine("  {}. {}", k + 1, describe(items[k]));
}

} // namespace

void PrintOutputs(const std::vector<TensorSpec>& specs, const std::vector<OwnedTensor>& outputs, const Answer& answer)
{
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        PrintSummary(k, specs[k].name, outputs[k]);
        const bool hasBatch = std::ranges::count(answer.rankings, k, &Ranking::output) > 1;
        for (const Ranking& ranking : answer.rankings)
        {
            if (ranking.output != k)
                continue;
            if (hasBatch)
                PrintLine("  batch item {}:", ranking.item);
            PrintNumbered(ranking.best, DescribeScore);
        }
    }
    if (answer.detections)
    {
        PrintLine("{} with a score of {} or more, as [left, top, right, bottom] in pixels:",
                  Count(answer.detections->size(), "detection"), answer.threshold);
        PrintNumbered(*answer.detections, DescribeDetection);
    }
    else if (answer.mask)
    {
        PrintLine("The mask's classes, by their shares of the picture:");
        PrintNumbered(answer.segments, DescribeSegment);
    }
}

std::string DescribeBriefly(const Answer& answer)
{
    std::vector<std::string> parts;
    for (const Ranking& ranking : answer.rankings)
        parts.push_back(DescribeScore(ranking.best.front()));
    for (const ScoredClass& segment : answer.segments)
        parts.push_back(DescribeSegment(segment));
    if (answer.detections)
        std::ranges::transform(*answer.detections, std::back_inserter(parts), DescribeDetection);
    return answer.detections && parts.empty() ? "no detections" : Join(parts, "; ");
}

} // namespace ulna::cli
