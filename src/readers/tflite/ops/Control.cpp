#include "readers/tflite/ops/Control.hpp"

#include "base/Format.hpp"
#include "readers/tflite/ops/Operators.hpp"

namespace ulna::tflite
{

std::size_t ControlTranslator::Call(std::int32_t subgraph)
{
    if (subgraph < 0 || subgraph >= std::ssize(m_File.subgraphs))
        Throw<ParseException>("the file is damaged: there is no subgraph {}", subgraph);
    return m_Called.emplace_back(static_cast<std::size_t>(subgraph));
}

std::size_t ControlTranslator::FindVariable(const std::string& key, const std::string& name)
{
    const auto [entry, isNew] = m_Indices.try_emplace(key, m_Variables.size());
    if (isNew)
        m_Variables.push_back({name});
    return entry->second;
}

void ControlTranslator::Append(Routine& routine, const FileOperator& op, const Table& options)
{
    if (op.type != "STABLEHLO_COMPOSITE")
        return routine.instructions.push_back({Translate(op, options), op.inputs, op.outputs, op.origin});

    // A composite means what its decomposition computes, whatever its name and attributes. It becomes a branch on a
    // constant, which lowering inlines.
    constexpr bool always = true;
    const TensorInfo condition({}, DataType::Boolean);
    std::vector<LocalId> inputs = {static_cast<LocalId>(routine.locals.size())};
    inputs.insert(inputs.end(), op.inputs.begin(), op.inputs.end());
    routine.locals.push_back({"true", condition, MakeConstant(condition, &always)});
    const std::size_t decomposition = Call(options.Int(1));
    routine.instructions.push_back(
        {action::Branch{decomposition, decomposition}, std::move(inputs), op.outputs, op.origin});
}

Instruction::Action ControlTranslator::Translate(const FileOperator& op, const Table& options)
{
    if (op.type == "IF")
        return action::Branch{Call(options.Int(0)), Call(options.Int(1))};
    if (op.type == "WHILE")
        return action::Loop{Call(options.Int(0)), Call(options.Int(1))};
    if (op.type == "CALL_ONCE")
    {
        // It is once for the subgraph, however many operators and signatures call it.
        const std::size_t subgraph = Call(options.Int(0));
        const std::string name = Format("subgraph {} has run", subgraph);
        return action::CallOnce{subgraph, FindVariable(name, name)};
    }
    if (op.type == "VAR_HANDLE")
    {
        const std::string container = options.String(0);
        const std::string name = options.String(1);
        return action::Handle{FindVariable(Format("{}:{}{}", container.size(), container, name), name)};
    }
    if (op.type == "READ_VARIABLE")
        return action::Read{};
    return action::Assign{};
}

Span<OperatorEntry> ControlOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {.name = "IF", .lower = nullptr, .optionsType = 92, .takes = Takes::AnyType, .main = MainInput{1}},
        {.name = "WHILE", .lower = nullptr, .optionsType = 93, .takes = Takes::AnyType},
        {.name = "STABLEHLO_COMPOSITE",
         .lower = nullptr,
         .optionsType = SecondOptions + 21,
         .takes = Takes::AnyType | Takes::DynamicRange | Takes::Int4Weights},
        {.name = "CALL_ONCE", .lower = nullptr, .optionsType = 103, .takes = Takes::AnyType},
        {.name = "VAR_HANDLE", .lower = nullptr, .optionsType = 111, .takes = Takes::AnyType},
        {.name = "READ_VARIABLE", .lower = nullptr, .takes = Takes::AnyType, .main = MainInput{1}},
        {.name = "ASSIGN_VARIABLE", .lower = nullptr, .takes = Takes::AnyType, .main = MainInput{1}},
    };
    return entries;
}

} // namespace ulna::tflite
