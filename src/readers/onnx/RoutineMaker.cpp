#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "readers/onnx/Translator.hpp"

namespace ulna::onnx
{

LocalId Symbol::Tensor() const
{
    if (locals.size() != 1)
        throw LayerValidationException(locals.empty() ? "an input is missing" : "it needs a tensor, not a sequence");
    return locals[0];
}

std::vector<LocalId> ListLocals(Span<Symbol> symbols)
{
    std::vector<LocalId> locals;
    for (const Symbol& symbol : symbols)
        locals.insert(locals.end(), symbol.locals.begin(), symbol.locals.end());
    return locals;
}

void Translation::Spend(std::uint64_t more) { budget::CheckProgramBytes(bytes += more); }

void Translation::Refuse(const std::string& name, const std::string& layer)
{
    hasUnsupported = true;
    noteUnsupported(name, layer);
}

LocalId RoutineMaker::AddLocal(Local local)
{
    m_Translation.Spend(sizeof local + local.name.size());
    m_Routine.locals.push_back(std::move(local));
    return static_cast<LocalId>(m_Routine.locals.size() - 1);
}

Symbol RoutineMaker::AddTensor(std::string_view name)
{
    return {{AddLocal({.name = std::string(name), .info = {}, .isDeclared = false})}};
}

Symbol RoutineMaker::AddSequence(std::string_view name)
{
    return {ListLocals({AddTensor(name), AddTensor(name), AddTensor(name)})};
}

Symbol RoutineMaker::AddConstant(std::string_view name, const FileTensor& tensor)
{
    return {{AddLocal({.name = std::string(name), .info = {}, .constant = tensor.constant, .isDeclared = false})},
            tensor};
}

Symbols RoutineMaker::AddLike(Span<Symbol> symbols)
{
    Symbols made(symbols.begin(), symbols.end());
    for (Symbol& symbol : made)
    {
        if (symbol.IsSequence())
            symbol.locals.resize(Symbol::LocalsOfSequence);
        for (LocalId& local : symbol.locals)
            local = AddTensor().Tensor();
    }
    return made;
}

Symbols RoutineMaker::AddInputs(Span<Symbol> symbols)
{
    Symbols made = AddLike(symbols);
    for (const LocalId local : ListLocals(made))
        m_Routine.inputs.push_back(local);
    return made;
}

void RoutineMaker::Add(Instruction instruction) { m_Routine.instructions.push_back(std::move(instruction)); }

Symbol RoutineMaker::Compute(const OriginPtr& origin, std::vector<LocalId> inputs,
                             std::function<ValueId(GraphBuilder&, Span<ValueId>)> lower)
{
    auto compute = [lower = std::move(lower)](GraphBuilder& builder, const OptionalValues& given) {
        std::vector<ValueId> values;
        for (const std::optional<ValueId>& value : given)
        {
            if (value)
                values.push_back(*value);
        }
        return action::Compute::Results{{lower(builder, values)}};
    };
    Symbol result = AddTensor();
    Add({action::Compute{std::move(compute)}, std::move(inputs), result.locals, origin});
    return result;
}

std::size_t RoutineMaker::Finish(Span<Symbol> outputs) &&
{
    m_Routine.outputs = ListLocals(outputs);
    m_Translation.program.routines.push_back(std::move(m_Routine));
    return m_Translation.program.routines.size() - 1;
}

} // namespace ulna::onnx
