#include "answers/Readers.hpp"

#include "io/Elements.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace ulna::cli
{
namespace
{

/// The first batch item of an output, as a grid of cells with some channels.
struct Grid
{
    const Tensor& tensor;
    unsigned height;
    unsigned width;
    unsigned channels;
    bool isChannelsFirst;

    std::size_t CountCells() const { return std::size_t{width} * height; }

    double Get(std::size_t cell, std::size_t channel) const
    {
        return GetReal(tensor, isChannelsFirst ? channel * CountCells() + cell : cell * channels + channel);
    }

    /// It is no larger than the input, at most 16 times smaller, and in its proportions to within a cell.
    bool Covers(const Scene& scene) const
    {
        const double scale = static_cast<double>(height) / scene.inputHeight;
        return tensor.GetNumElements() > 0 && std::min(width, height) > 1 && scale <= 1 && scale >= 1.0 / 16 &&
               std::abs(scene.inputWidth * scale - width) <= 1;
    }
};

/// An output is usually laid out as the input is, so that is tried first.
std::optional<Grid> FindGrid(const Tensor& output, const Scene& scene)
{
    const TensorShape& shape = output.GetShape();
    const unsigned rank = shape.GetNumDimensions();
    if (rank < 2 || rank > 4)
        return std::nullopt;
    for (const bool isChannelsFirst : {scene.isChannelsFirst, !scene.isChannelsFirst})
    {
        const unsigned rows = rank == 4 && !isChannelsFirst ? 1 : rank - 2;
        const unsigned channels = rank < 4 ? 1 : shape[isChannelsFirst ? 1 : 3];
        if (const Grid grid = {output, shape[rows], shape[rows + 1], channels, isChannelsFirst}; grid.Covers(scene))
            return grid;
    }
    return std::nullopt;
}

bool SumsToOne(const Grid& grid)
{
    for (std::size_t cell = 0; cell < grid.CountCells(); ++cell)
    {
        double sum = 0;
        for (std::size_t c = 0; c < grid.channels; ++c)
            sum += grid.Get(cell, c);
        if (!(std::abs(sum - 1) < 0.02))
            return false;
    }
    return true;
}

/// How a cell's values give its class.
enum class Coding
{
    Number,
    Probability,
    Logit,
    Scores,
};

std::optional<Coding> FindCoding(const Grid& grid, bool hasLabels)
{
    // More channels are a backbone's features, and three may be a picture.
    constexpr unsigned mostClasses = 255;
    if (grid.channels > 1)
    {
        const bool isLikely = grid.channels <= mostClasses && (grid.channels != 3 || SumsToOne(grid));
        return hasLabels || isLikely ? std::optional(Coding::Scores) : std::nullopt;
    }
    bool areWhole = true;
    double low = 0;
    double high = 0;
    for (std::size_t cell = 0; cell < grid.CountCells(); ++cell)
    {
        const double value = grid.Get(cell, 0);
        areWhole = areWhole && IsClassNumber(value);
        low = std::min(low, value);
        high = std::max(high, value);
    }
    if (areWhole)
        return Coding::Number;
    // What is left, values from 0 to above 1, is likelier a map of depths.
    return low < 0 ? std::optional(Coding::Logit) : high <= 1 ? std::optional(Coding::Probability) : std::nullopt;
}

std::int32_t FindClass(const Grid& grid, std::size_t cell, Coding coding)
{
    if (coding == Coding::Number)
        return static_cast<std::int32_t>(grid.Get(cell, 0));
    if (coding != Coding::Scores)
        return grid.Get(cell, 0) > (coding == Coding::Probability ? 0.5 : 0) ? 1 : 0;
    std::size_t best = 0;
    for (std::size_t c = 1; c < grid.channels; ++c)
        best = grid.Get(cell, c) > grid.Get(cell, best) ? c : best;
    return static_cast<std::int32_t>(best);
}

/// Counts only the cells that lie on the picture, and so not a letterbox's bars.
std::map<std::int32_t, double> FindShares(const Mask& mask, const Scene& scene)
{
    std::map<std::int32_t, double> shares;
    double total = 0;
    for (std::size_t cell = 0; cell < mask.classes.size(); ++cell)
    {
        const auto [across, down] = mask.Locate(cell, scene);
        const float x = scene.mapping.ToFrameX(across);
        const float y = scene.mapping.ToFrameY(down);
        if (x >= 0 && y >= 0 && x < static_cast<float>(scene.width) && y < static_cast<float>(scene.height))
        {
            ++shares[mask.classes[cell]];
            ++total;
        }
    }
    for (auto& [index, share] : shares)
        share /= total;
    return shares;
}

Answer MakeAnswer(const Grid& grid, Coding coding, const Labels& labels, const Scene& scene)
{
    Answer answer;
    Mask& mask = answer.mask.emplace(Mask{grid.width, grid.height, std::vector<std::int32_t>(grid.CountCells())});
    for (std::size_t cell = 0; cell < mask.classes.size(); ++cell)
        mask.classes[cell] = FindClass(grid, cell, coding);

    const bool isBinary = coding == Coding::Probability || coding == Coding::Logit;
    // A mask of one channel may have one label, for its foreground.
    const bool namesBoth = labels.GetCount() > 1 || !isBinary;
    const Labels names =
        namesBoth ? labels
                  : Labels("", {"background", labels.GetCount() == 1 ? labels.Name(0, 0).label : "foreground"});
    if (coding != Coding::Number)
        names.RequireCount(isBinary ? 2 : grid.channels);
    for (const auto& [index, share] : FindShares(mask, scene))
        answer.segments.push_back(names.Name(static_cast<std::size_t>(index), share));
    std::ranges::stable_sort(answer.segments, std::greater(), &ScoredClass::score);
    return answer;
}

} // namespace

std::optional<Answer> ReadMask(const Evidence& evidence, const Scene& scene)
{
    for (std::size_t k = 0; k < evidence.outputs.size(); ++k)
    {
        const Labels& labels = evidence.labels[k];
        const std::optional<Grid> grid = FindGrid(evidence.outputs[k], scene);
        if (!grid || labels.Fits(evidence.outputs[k].GetInfo()))
            continue;
        // Many outputs that are no mask have such a shape, so it is read only if labels or the user say that it is one,
        // or if it is what an arg-max over channels gives.
        const bool hasLabels = labels.GetCount() > 0 && (grid->channels == 1 || grid->channels == labels.GetCount());
        const DataType type = grid->tensor.GetDataType();
        const bool isArgMax =
            grid->tensor.GetNumDimensions() == 3 && (type == DataType::Signed32 || type == DataType::Signed64);
        if (!evidence.isWanted && !hasLabels && !isArgMax)
            continue;
        if (const std::optional<Coding> coding = FindCoding(*grid, hasLabels))
        {
            constexpr std::array codings = {"class numbers", "probabilities", "logits", "class scores"};
            Answer answer = MakeAnswer(*grid, *coding, labels, scene);
            answer.reading = Format("output {} as a {}x{} mask of {}", k, grid->width, grid->height,
                                    codings.at(static_cast<std::size_t>(*coding)));
            return answer;
        }
    }
    return std::nullopt;
}

} // namespace ulna::cli
