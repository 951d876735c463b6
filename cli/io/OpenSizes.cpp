#include "io/OpenSizes.hpp"

#include "report/Text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <climits>
#include <cmath>
#include <set>

namespace ulna::cli
{
namespace
{

std::optional<unsigned> ParseSize(std::string_view text)
{
    unsigned size = 0;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    return error == std::errc() && stop == text.data() + text.size() ? std::optional(size) : std::nullopt;
}

/// The value of a name such as "past_length + length", if it is arithmetic on numbers and on the names in `sizes`.
std::optional<double> EvaluateFormula(std::string_view formula, const NamedSizes& sizes)
{
    const std::size_t sum = formula.find_last_of("+-");
    const std::size_t at = sum != formula.npos ? sum : formula.find_last_of("*/");
    if (at == formula.npos)
    {
        formula.remove_prefix(std::min(formula.find_first_not_of(' '), formula.size()));
        formula = formula.substr(0, formula.find_last_not_of(' ') + 1);
        const auto named = sizes.find(std::string(formula));
        return named != sizes.end() ? named->second : ParseSize(formula);
    }
    const std::optional<double> left = EvaluateFormula(formula.substr(0, at), sizes);
    const std::optional<double> right = EvaluateFormula(formula.substr(at + 1), sizes);
    if (!left || !right)
        return std::nullopt;
    switch (formula[at])
    {
        case '+': return *left + *right;
        case '-': return *left - *right;
        case '*': return *left * *right;
        default: return *right == 0 ? std::nullopt : std::optional(std::floor(*left / *right));
    }
}

/// One way to choose sizes.
struct Guess
{
    unsigned batch; ///< For the outermost axis of an input that has others.
    unsigned first; ///< For the first of the other names.
    unsigned step;  ///< Each further name gets this much more.
};

/// The engine compiles 0 and 1 as constants, so those come last. Sizes that all differ come first, because the plan
/// then cannot rely on an equality that holds by chance. A picture of 96 rows still has 3 after five strides of 2.
constexpr auto Guesses = std::to_array<Guess>({{2, 96, 32},
                                               {2, 32, 0},
                                               {2, 224, 0},
                                               {2, 1024, 0},
                                               {2, 2, 0},
                                               {1, 96, 32},
                                               {1, 32, 0},
                                               {1, 224, 0},
                                               {1, 1024, 0},
                                               {1, 1, 0}});

NamedSizes ApplyGuess(Guess guess, const std::vector<TensorSpec>& specs, const NamedSizes& known, bool replacesDefaults)
{
    NamedSizes guessed;
    for (const TensorSpec& spec : specs)
    {
        const unsigned rank = spec.info.GetNumDimensions();
        for (unsigned axis = 0; axis < rank; ++axis)
        {
            const std::string name = NameSize(spec, axis);
            if (name.empty() || !(spec.IsOpen(axis) || replacesDefaults) || known.contains(name) ||
                guessed.contains(name))
                continue;
            if (axis == 0 && rank > 1)
                guessed[name] = guess.batch;
            else if (spec.IsOpen(axis) && spec.dimensionNames[axis] == name && NamesChannels(name))
                guessed[name] = 3;
            else
                guessed[name] = std::exchange(guess.first, guess.first + guess.step);
        }
    }
    // This bounds the depth of the recursion.
    constexpr std::size_t longestFormula = 256;
    NamedSizes all = known;
    all.insert(guessed.begin(), guessed.end());
    for (auto& [name, size] : guessed)
    {
        const std::optional<double> value = name.size() <= longestFormula ? EvaluateFormula(name, all) : std::nullopt;
        if (value && *value >= 0 && *value <= UINT_MAX)
            size = static_cast<unsigned>(*value);
    }
    return guessed;
}

} // namespace

std::string NameSize(const TensorSpec& spec, unsigned axis)
{
    if (spec.IsOpen(axis) && spec.dimensionNames[axis] != "?")
        return spec.dimensionNames[axis];
    return spec.IsOpen(axis) || (spec.resizableAxes >> axis & 1) != 0 ? Format("{}.shape[{}]", spec.name, axis) : "";
}

bool NamesChannels(std::string name)
{
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    return name == "c" || name.find("channel") != name.npos;
}

std::optional<std::pair<std::string, unsigned>> ParseDim(std::string_view word)
{
    const std::size_t sign = word.rfind('=');
    const std::optional<unsigned> size =
        sign == word.npos || sign == 0 ? std::nullopt : ParseSize(word.substr(sign + 1));
    if (!size)
        return std::nullopt;
    return std::pair(std::string(word.substr(0, sign)), *size);
}

NamedSizes ReadDims(const std::string& modelName, const std::vector<TensorSpec>& specs,
                    const std::vector<std::string>& words)
{
    std::set<std::string> names;
    std::vector<std::string> quoted;
    for (const TensorSpec& spec : specs)
    {
        for (unsigned axis = 0; axis < spec.info.GetNumDimensions(); ++axis)
        {
            if (const std::string name = NameSize(spec, axis); !name.empty() && names.insert(name).second)
                quoted.push_back(Format("'{}'", Escape(name)));
        }
    }
    NamedSizes sizes;
    for (const std::string& word : words)
    {
        const auto [name, size] = ParseDim(word).value();
        if (!names.contains(name))
            Fail("{}: --dim names '{}', but no input has such an open size; {}", modelName, Escape(name),
                 names.empty() ? "there are none, so use --shape" : "they have " + Join(quoted));
        if (const unsigned first = sizes.emplace(name, size).first->second; first != size)
            Fail("{}: --dim gives '{}' both {} and {}", modelName, Escape(name), first, size);
    }
    return sizes;
}

TensorSpec FixSizes(TensorSpec spec, const NamedSizes& sizes)
{
    for (unsigned axis = 0; axis < spec.info.GetNumDimensions(); ++axis)
    {
        const auto size = sizes.find(NameSize(spec, axis));
        if (size == sizes.end())
            continue;
        spec.info.GetShape()[axis] = size->second;
        if (spec.IsOpen(axis))
            spec.dimensionNames[axis].clear();
    }
    return spec;
}

std::string DescribeSizes(const NamedSizes& sizes)
{
    std::vector<std::string> items;
    for (const auto& [name, size] : sizes)
        items.push_back(Format("{}={}", Escape(name), size));
    return Join(items);
}

std::vector<NamedSizes> GuessSizes(const std::vector<TensorSpec>& specs, const NamedSizes& known)
{
    std::vector<NamedSizes> guesses;
    for (const bool replacesDefaults : {false, true})
    {
        for (const Guess& guess : Guesses)
        {
            NamedSizes sizes = ApplyGuess(guess, specs, known, replacesDefaults);
            if (std::ranges::count(guesses, sizes) == 0)
                guesses.push_back(std::move(sizes));
        }
    }
    return guesses;
}

} // namespace ulna::cli
