#include "graph/sizes/SizeValues.hpp"

#include "base/Format.hpp"
#include "base/Rounding.hpp"

namespace ulna
{

bool SizeValues::Bind(Span<std::int64_t> parameters)
{
    const std::vector<ShapeEnv::Parameter>& known = m_Env.GetParameters();
    const std::vector<ShapeEnv::Atom>& atoms = m_Env.GetAtoms();
    m_Atoms.assign(atoms.size(), 0);
    for (std::size_t k = 0; k < known.size(); ++k)
    {
        const internal::Expression* symbol = known[k].size.GetExpression();
        if (!symbol)
        {
            if (parameters[k] != known[k].size.Hint())
                return false;
            continue;
        }
        const std::int64_t earlier =
            std::exchange(m_Atoms[symbol->polynomial->front().monomial.atoms[0]], parameters[k]);
        if (!ShapeEnv::SymbolBounds.Contains(parameters[k]) || (earlier != 0 && earlier != parameters[k]))
            return false;
    }
    m_Expressions.assign(m_Env.CountExpressions(), std::nullopt);
    for (std::size_t id = 0; id < atoms.size(); ++id)
    {
        if (!atoms[id].name.empty())
            continue;
        const std::optional<std::int64_t> numerator = Evaluate(atoms[id].numerator);
        const std::optional<std::int64_t> denominator = Evaluate(atoms[id].denominator);
        if (!numerator || !denominator || *denominator <= 0)
            return false;
        m_Atoms[id] = DivideDown(*numerator, *denominator);
    }
    return std::ranges::all_of(m_Guards, [this](const ShapeEnv::Guard& guard) {
        const std::optional<std::int64_t> value = Evaluate(guard.size);
        return value && guard.interval.Contains(*value) != guard.excludes;
    });
}

std::optional<std::int64_t> SizeValues::Evaluate(const Dim& size) const
{
    const internal::Expression* expression = size.GetExpression();
    if (!expression)
        return size.Hint();
    const auto evaluate = [&] {
        return EvaluatePolynomial(*expression->polynomial, [this](AtomId atom) { return m_Atoms[atom]; });
    };
    if (expression->id >= m_Expressions.size())
        return evaluate();
    std::optional<std::int64_t>& value = m_Expressions[expression->id];
    return value ? value : value = evaluate();
}

std::int64_t SizeValues::operator()(const Dim& size) const
{
    const std::optional<std::int64_t> value = Evaluate(size);
    if (!value)
        Throw<InvalidArgumentException>("the size {} is too large", ToFormula(size));
    return *value;
}

TensorShape SizeValues::operator()(const SymShape& shape) const
{
    TensorShape concrete;
    for (const Dim& size : shape)
        concrete.Append((*this)(size));
    concrete.GetNumElements(); // Refuses a tensor that is too large to count.
    return concrete;
}

} // namespace ulna
