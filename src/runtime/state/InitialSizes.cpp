#include "runtime/state/InitialSizes.hpp"

#include "base/Format.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// A run that no guess can save is lowered once for each, so only the first few names are ever reversed.
constexpr std::size_t MaxReversedNames = 4;

std::optional<unsigned> FindSize(const std::string& name, const Entry& entry, Span<TensorShape> inputs)
{
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        const std::vector<std::string>& names = entry.inputs[k].dimensionNames;
        if (const auto found = std::ranges::find(names, name); found != names.end())
            return inputs[k][static_cast<unsigned>(found - names.begin())];
    }
    return std::nullopt;
}

} // namespace

InitialSizes::InitialSizes(const std::vector<Variable>& variables)
{
    for (std::size_t variable = 0; variable < variables.size(); ++variable)
    {
        const std::optional<TensorSpec>& spec = variables[variable].carriedTo;
        for (unsigned axis = 0; spec && axis < spec->info.GetNumDimensions(); ++axis)
        {
            if (!spec->IsOpen(axis))
                continue;
            const std::string& own = spec->dimensionNames[axis];
            const std::string name = own == "?" ? Format("axis {} of {}", axis, ToString(*spec)) : own;
            const auto index = static_cast<std::size_t>(std::ranges::find(m_Names, name) - m_Names.begin());
            if (index == m_Names.size())
                m_Names.push_back(name);
            m_Axes.push_back({variable, axis, index});
        }
    }
}

unsigned InitialSizes::CountGuesses() const { return 1U << std::min(m_Names.size(), MaxReversedNames); }

void InitialSizes::Guess(unsigned guess, const Entry& entry, Span<TensorShape> inputs, StateInfos& state) const
{
    const unsigned batch = inputs.size() > 0 && inputs[0].GetNumDimensions() > 0 ? inputs[0][0] : 1;
    for (const auto& [variable, axis, name] : m_Axes)
    {
        const std::optional<unsigned> named = FindSize(m_Names[name], entry, inputs);
        const bool isReversed = name < MaxReversedNames && (guess >> name & 1) != 0;
        state[variable].value().GetShape()[axis] = named.has_value() == isReversed ? 0 : named.value_or(batch);
    }
}

bool InitialSizes::Holds(const StateInfos& guessed, const StateInfos& results) const
{
    return std::ranges::all_of(m_Axes, [&](const OpenAxis& open) {
        const unsigned before = guessed[open.variable].value().GetShape()[open.axis];
        const unsigned after = results[open.variable].value().GetShape()[open.axis];
        return before == 0 ? after > 0 : after == before;
    });
}

} // namespace ulna
