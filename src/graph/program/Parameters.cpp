#include "graph/program/Parameters.hpp"

#include "base/Format.hpp"

namespace ulna
{
namespace
{

/// A symbol is named after the expression that it had in the stage before, unless that is longer than this.
constexpr std::size_t LongestFormula = 48;

class ParameterMaker
{
public:
    ParameterMaker(const StageStart& start, ShapeEnv& env) : m_Start(start), m_Env(env) {}

    /// `spec` is set for one of the entry's inputs, or for a variable that stands for one.
    void Restate(SymValue& value, const TensorSpec* spec = nullptr, std::optional<unsigned> openAxis = {})
    {
        for (unsigned axis = 0; !value.constant && axis < value.info.GetNumDimensions(); ++axis)
        {
            const bool isDeclared = spec && (!spec->hasRank || spec->IsOpen(axis) || (spec->resizableAxes >> axis & 1));
            const bool isNamed = spec && spec->IsOpen(axis) && spec->dimensionNames[axis] != "?";
            Dim& size = value.info.GetShape()[axis];
            size = Add(size, isDeclared || axis == openAxis, [&] {
                return isNamed ? spec->dimensionNames[axis] : Format("{}.shape[{}]", value.name.Get(), axis);
            });
        }
        if (value.elements)
            value.elements = RestateElements(value.name.Get(), *value.elements, false);
    }

    SizeElements RestateElements(const std::string& name, std::vector<Dim> elements, bool areOpen)
    {
        for (std::size_t k = 0; k < elements.size(); ++k)
            elements[k] =
                Add(elements[k], areOpen, [&] { return elements.size() == 1 ? name : Format("{}[{}]", name, k); });
        return std::make_shared<std::vector<Dim>>(std::move(elements));
    }

private:
    template <typename MakeName>
    Dim Add(const Dim& before, bool isOpen, const MakeName& makeName)
    {
        const std::size_t index = m_Env.GetParameters().size();
        isOpen = isOpen || !before.IsConstant() || (index < m_Start.varying.size() && m_Start.varying[index]);
        std::string name = before.IsConstant() ? "" : ToFormula(before);
        if (isOpen && (name.empty() || name.size() > LongestFormula))
            name = makeName();
        return m_Env.AddParameter(m_Start.parameters.at(index), isOpen, name);
    }

    const StageStart& m_Start;
    ShapeEnv& m_Env;
};

} // namespace

void AdoptParameters(StageStart& start, ShapeEnv& env)
{
    Cursor& cursor = start.cursor;
    ParameterMaker maker(start, env);
    for (Carried& item : cursor.carried)
    {
        if (!item.isGuardValue)
            maker.Restate(item.value, item.callersInput ? &start.entry.inputs[*item.callersInput] : item.spec,
                          item.openAxis);
    }
    for (SymValue& value : cursor.guardValues)
        maker.Restate(value);
    if (!start.guardValue)
        return;

    const auto promoted = std::ranges::find_if(cursor.carried, &Carried::isGuardValue);
    SymValue& read = promoted != cursor.carried.end() ? promoted->value : cursor.guardValues.emplace_back();
    read.info = start.guardValue->GetInfo();
    if (start.isGuardValueSizes)
        read.elements = maker.RestateElements(start.guardValueName,
                                              std::vector<Dim>(start.guardValue->GetInfo().GetNumElements()), true);
    else
        read.constant = start.guardValue;
}

} // namespace ulna
