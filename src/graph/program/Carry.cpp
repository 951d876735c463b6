#include "graph/program/Carry.hpp"

#include "base/Format.hpp"

#include <algorithm>
#include <set>

namespace ulna
{
namespace
{

using Pieces = std::vector<std::string_view>;

Pieces SplitAtStars(std::string_view pattern)
{
    Pieces pieces;
    for (std::size_t star = 0; (star = pattern.find('*')) != pattern.npos; pattern.remove_prefix(star + 1))
        pieces.push_back(pattern.substr(0, star));
    pieces.push_back(pattern);
    return pieces;
}

/// If the name fits the pattern `from`, returns `to` with the same text for each star. Earlier stars take as little as
/// they can.
std::optional<std::string> Translate(std::string_view name, const Pieces& from, const Pieces& to)
{
    if (from.size() == 1 ? name != from[0] : !name.starts_with(from[0]))
        return std::nullopt;
    name.remove_prefix(from[0].size());
    std::string result(to[0]);
    for (std::size_t k = 1; k < from.size(); ++k)
    {
        const bool isLast = k + 1 == from.size();
        const std::size_t at = isLast ? name.rfind(from[k]) : name.find(from[k]);
        if (at == name.npos || (isLast && !name.ends_with(from[k])))
            return std::nullopt;
        result.append(name.substr(0, at)).append(to[k]);
        name.remove_prefix(at + from[k].size());
    }
    return result;
}

std::vector<std::string> ListNames(const TensorSpec& spec)
{
    std::vector<std::string> names = spec.signatureAliases;
    if (!spec.signatureName.empty())
        names.insert(names.begin(), spec.signatureName);
    names.push_back(spec.name);
    return names;
}

/// The first few names on one side of the entries, for a message.
std::string DescribeNames(const Program& program, std::vector<TensorSpec> Entry::* side)
{
    constexpr std::size_t most = 6;
    std::vector<std::string> shown;
    std::set<std::string> seen;
    for (const Entry& entry : program.entries)
    {
        for (const TensorSpec& spec : entry.*side)
        {
            if (const std::string name = ListNames(spec)[0]; seen.insert(name).second && shown.size() < most)
                shown.push_back(Format("'{}'", name));
        }
    }
    return (shown.empty() ? "none" : Join(shown)) +
           (seen.size() > most ? Format(" and {} more", seen.size() - most) : "");
}

/// A decoder that is merged from a first step and a later one has outputs that only the first step computes. The later
/// one gives a placeholder for them: a constant with a batch of 0.
bool IsPlaceholder(const GraphBuilder& builder, ValueId next, ValueId previous)
{
    return builder.GetConstant(next) && builder.Rank(next) > 1 && builder.Shape(next)[0] == 0 &&
           builder.Shape(next)[1] > 0 && !builder.Shape(previous).IsEmpty();
}

/// Takes the output and the variable's value, and gives the variable's next value.
action::Compute MakeFeedback(const TensorSpec& input)
{
    return {[input](GraphBuilder& builder, const OptionalValues& values) -> action::Compute::Results {
        const ValueId next = values[0].value();
        if (IsPlaceholder(builder, next, values[1].value()))
            return {{values[1].value()}};
        const SymInfo info = builder.Info(next);
        bool fits =
            info.GetDataType() == input.info.GetDataType() && info.GetNumDimensions() == input.info.GetNumDimensions();
        for (unsigned axis = 0; fits && axis < info.GetNumDimensions(); ++axis)
        {
            fits = input.IsOpen(axis) || (input.resizableAxes >> axis & 1) != 0 ||
                   info.GetShape()[axis] == input.info.GetShape()[axis];
        }
        if (!fits)
            Throw<InvalidArgumentException>("it is {}, and cannot be carried to input '{}', which is {}", info,
                                            input.name, ToString(input));
        return {{next}};
    }};
}

class Carrier
{
public:
    explicit Carrier(Program program) : m_Program(std::move(program)), m_Sinks(m_Program.entries.size())
    {
        for (const Entry& entry : m_Program.entries)
        {
            for (const TensorSpec& input : entry.inputs)
            {
                for (const std::string& name : ListNames(input))
                    m_Inputs.try_emplace(name, input);
            }
        }
    }

    void Add(const std::string& outputs, const std::string& inputs)
    {
        const Pieces from = SplitAtStars(outputs);
        const Pieces to = SplitAtStars(inputs);
        if (from.size() != to.size())
            Throw<InvalidArgumentException>("cannot carry '{}' to '{}': both need the same number of stars", outputs,
                                            inputs);
        bool isFound = false;
        for (std::size_t entry = 0; entry < m_Program.entries.size(); ++entry)
        {
            for (std::size_t k = 0; k < m_Program.entries[entry].outputs.size(); ++k)
                isFound = AddOutput(entry, k, from, to) || isFound;
        }
        if (!isFound)
            Throw<InvalidArgumentException>("cannot carry '{}': no output has such a name; it has {}", outputs,
                                            DescribeNames(m_Program, &Entry::outputs));
    }

    Program Finish() &&
    {
        for (std::size_t entry = 0; entry < m_Program.entries.size(); ++entry)
            Rewire(m_Program.entries[entry], m_Sinks[entry]);
        return std::move(m_Program);
    }

private:
    /// For each variable that an entry assigns, the index of the output.
    using Sinks = std::map<std::size_t, std::size_t>;

    /// Returns false if none of the output's names fits.
    bool AddOutput(std::size_t entry, std::size_t index, const Pieces& from, const Pieces& to)
    {
        const std::vector<TensorSpec>& outputs = m_Program.entries[entry].outputs;
        for (const std::string& name : ListNames(outputs[index]))
        {
            const std::optional<std::string> input = Translate(name, from, to);
            if (!input)
                continue;
            const auto add = [&] {
                const auto [sink, isNew] = m_Sinks[entry].try_emplace(FindVariable(*input, outputs[index]), index);
                if (sink->second != index)
                    Throw<InvalidArgumentException>("'{}' is carried there too", outputs[sink->second].name);
            };
            WithContext([&] { return Format("cannot carry '{}' to '{}'", name, *input); }, add);
            return true;
        }
        return false;
    }

    std::size_t FindVariable(const std::string& name, const TensorSpec& output)
    {
        const auto found = m_Inputs.find(name);
        if (found == m_Inputs.end())
            Throw<InvalidArgumentException>("there is no such input; it has {}",
                                            DescribeNames(m_Program, &Entry::inputs));
        const TensorSpec& input = found->second;
        if (output.hasRank && !input.info.IsTypeSpaceMatch(output.info))
            Throw<InvalidArgumentException>("{} and {} differ in type or in quantization", ToString(output),
                                            ToString(input));
        if (!input.hasRank)
            throw InvalidArgumentException("the model declares no shape for that input, so it cannot start as zeros");
        if (const std::optional<std::size_t> known = VariableOf(input))
            return *known;
        const bool hasZeroPoint = input.info.IsQuantized() && GetDataTypeSize(input.info.GetDataType()) == 1;
        m_Program.variables.push_back({.name = input.name,
                                       .initial = input.info,
                                       .initialByte = hasZeroPoint ? input.info.GetQuantizationOffset() : 0,
                                       .carriedTo = input});
        return m_Variables[name] = m_Program.variables.size() - 1;
    }

    std::optional<std::size_t> VariableOf(const TensorSpec& input) const
    {
        for (const std::string& name : ListNames(input))
        {
            if (const auto found = m_Variables.find(name); found != m_Variables.end())
                return found->second;
        }
        return std::nullopt;
    }

    /// The entry gets a copy of its routine, because other entries and routines may call the original.
    void Rewire(Entry& entry, const Sinks& sinks)
    {
        Routine routine = m_Program.routines[entry.routine];
        const auto addAlias = [&](const TensorSpec& spec, std::size_t variable) {
            routine.locals.push_back({.name = spec.name, .info = spec.info, .variable = variable});
            return static_cast<LocalId>(routine.locals.size() - 1);
        };
        const auto remove = [](std::size_t index, std::vector<TensorSpec>& specs, std::vector<LocalId>& locals) {
            specs.erase(specs.begin() + static_cast<std::ptrdiff_t>(index));
            locals.erase(locals.begin() + static_cast<std::ptrdiff_t>(index));
        };

        const action::Compute pass = {
            [](GraphBuilder&, const OptionalValues& values) { return action::Compute::Results{{values[0].value()}}; }};
        std::vector<Instruction> reads;
        for (std::size_t k = entry.inputs.size(); k-- > 0;)
        {
            const TensorSpec& input = entry.inputs[k];
            if (const std::optional<std::size_t> variable = VariableOf(input))
            {
                if (!input.info.IsTypeSpaceMatch(m_Program.variables[*variable].initial.value()))
                    Throw<InvalidArgumentException>("cannot carry to '{}': its type differs between signatures",
                                                    ListNames(input)[0]);
                reads.push_back({pass, {addAlias(input, *variable)}, {routine.inputs[k]}, nullptr});
                remove(k, entry.inputs, routine.inputs);
            }
        }
        routine.instructions.insert(routine.instructions.begin(), reads.begin(), reads.end());

        std::set<std::size_t, std::greater<>> carried;
        for (const auto& [variable, index] : sinks)
        {
            const TensorSpec& output = entry.outputs[index];
            const LocalId alias = addAlias(output, variable);
            routine.instructions.push_back({MakeFeedback(m_Program.variables[variable].carriedTo.value()),
                                            {routine.outputs[index], alias},
                                            {alias},
                                            std::make_shared<Origin>(Origin{output.name, "carried output"})});
            carried.insert(index);
        }
        for (const std::size_t index : carried)
            remove(index, entry.outputs, routine.outputs);
        entry.routine = m_Program.routines.size();
        m_Program.routines.push_back(std::move(routine));
    }

    Program m_Program;
    std::map<std::string, TensorSpec> m_Inputs;     ///< Of all entries, by each of their names.
    std::map<std::string, std::size_t> m_Variables; ///< By the name of the input, as the caller has spelt it.
    std::vector<Sinks> m_Sinks;                     ///< For each entry.
};

} // namespace

Program Carry(Program program, const std::map<std::string, std::string>& outputsToInputs)
{
    Carrier carrier(std::move(program));
    for (const auto& [outputs, inputs] : outputsToInputs)
        carrier.Add(outputs, inputs);
    return std::move(carrier).Finish();
}

} // namespace ulna
