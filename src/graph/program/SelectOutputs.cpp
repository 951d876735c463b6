#include "graph/program/SelectOutputs.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// Whether the instruction itself may change a variable. A Compute may update its inputs.
bool MayAssign(const Routine& routine, const Instruction& instruction)
{
    const auto isAlias = [&](LocalId id) {
        return id != NoLocal && routine.locals[static_cast<std::size_t>(id)].variable;
    };
    return std::holds_alternative<action::Assign>(instruction.action) ||
           std::holds_alternative<action::CallOnce>(instruction.action) ||
           std::ranges::any_of(instruction.inputs, isAlias) || std::ranges::any_of(instruction.outputs, isAlias);
}

SmallVector<std::size_t, 2> ListCalled(const Instruction& instruction)
{
    if (const auto* branch = std::get_if<action::Branch>(&instruction.action))
        return {branch->ifTrue, branch->ifFalse};
    if (const auto* loop = std::get_if<action::Loop>(&instruction.action))
        return {loop->condition, loop->body};
    return {};
}

/// For each routine, whether a call of it may change a variable.
std::vector<bool> FindAssigningRoutines(const Program& program)
{
    std::vector<std::vector<std::size_t>> callers(program.routines.size());
    std::vector<std::size_t> pending;
    for (std::size_t index = 0; index < program.routines.size(); ++index)
    {
        for (const Instruction& instruction : program.routines[index].instructions)
        {
            if (MayAssign(program.routines[index], instruction))
                pending.push_back(index);
            for (const std::size_t called : ListCalled(instruction))
                callers[called].push_back(index);
        }
    }
    std::vector<bool> assigns(program.routines.size());
    while (!pending.empty())
    {
        const std::size_t index = pending.back();
        pending.pop_back();
        if (!assigns[index])
            pending.insert(pending.end(), callers[index].begin(), callers[index].end());
        assigns[index] = true;
    }
    return assigns;
}

} // namespace

Program SelectOutputs(const Program& program, const Entry& entry, Span<std::size_t> outputs)
{
    const Routine& whole = program.routines[entry.routine];
    Routine routine = {.locals = whole.locals, .instructions = {}, .inputs = whole.inputs, .outputs = {}};
    Entry selected = {entry.signature, program.routines.size(), entry.inputs, {}};
    for (const std::size_t index : outputs)
    {
        routine.outputs.push_back(whole.outputs[index]);
        selected.outputs.push_back(entry.outputs[index]);
    }

    std::vector<bool> isLive(whole.locals.size());
    const auto markLive = [&](const std::vector<LocalId>& ids) {
        for (const LocalId id : ids)
        {
            if (id != NoLocal)
                isLive[static_cast<std::size_t>(id)] = true;
        }
    };
    markLive(routine.outputs);
    const std::vector<bool> assigns = FindAssigningRoutines(program);
    for (auto instruction = whole.instructions.rbegin(); instruction != whole.instructions.rend(); ++instruction)
    {
        if (MayAssign(whole, *instruction) ||
            std::ranges::any_of(ListCalled(*instruction), [&](std::size_t called) { return assigns[called]; }) ||
            std::ranges::any_of(instruction->outputs,
                                [&](LocalId id) { return id != NoLocal && isLive[static_cast<std::size_t>(id)]; }))
        {
            markLive(instruction->inputs);
            routine.instructions.push_back(*instruction);
        }
    }
    std::ranges::reverse(routine.instructions);

    Program result = {program.routines, program.variables, {std::move(selected)}};
    result.routines.push_back(std::move(routine));
    return result;
}

} // namespace ulna
