#include "graph/program/Cursor.hpp"

#include "graph/ir/Fingerprint.hpp"

namespace ulna
{

Cursor Cursor::AtStart(const Program& program, const Entry& entry, Span<TensorShape> inputs, const StateInfos& state)
{
    const Routine& routine = program.routines[entry.routine];
    Cursor cursor;
    Frame& frame = cursor.frames.emplace_back(Frame{entry.routine, {}});
    frame.locals.resize(routine.locals.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        TensorInfo info = entry.inputs[k].info;
        info.SetShape(inputs[k]);
        frame.locals[static_cast<std::size_t>(routine.inputs[k])] = static_cast<ValueId>(k);
        cursor.carried.push_back({{info, entry.inputs[k].name}, k});
    }
    cursor.variables.resize(state.size());
    for (std::size_t k = 0; k < state.size(); ++k)
    {
        if (const std::optional<TensorInfo>& info = state[k])
        {
            cursor.variables[k] = static_cast<ValueId>(cursor.carried.size());
            const Variable& variable = program.variables[k];
            cursor.carried.push_back(
                {.value = {*info, variable.name}, .spec = variable.carriedTo ? &*variable.carriedTo : nullptr});
        }
    }
    return cursor;
}

ConstantId Cursor::GetIdentity() const
{
    Fingerprint print;
    const auto add = [&](const auto& index) { print.Add(index ? std::uint64_t{*index} + 1 : 0); };
    print.Add(frames.size()).Add(carried.size()).Add(guardValues.size());
    for (const Frame& frame : frames)
    {
        print.Add(frame.routine).Add(frame.next).Add(static_cast<std::uint64_t>(frame.phase)).Add(frame.trips);
        for (const std::optional<ValueId>& local : frame.locals)
            add(local);
        print.Add(frame.loopValues.size());
        for (const ValueId value : frame.loopValues)
            print.Add(value);
        add(frame.condition);
    }
    for (const std::optional<ValueId>& variable : variables)
        add(variable);
    const auto addValue = [&](const SymValue& value) {
        print.Add(value.info.WithShape(TensorShape(value.info.GetNumDimensions())));
        print.Add(value.constant ? value.constant->GetIdentity() : ConstantId{});
        print.Add(value.elements ? value.elements->size() + 1 : 0);
    };
    for (const Carried& item : carried)
    {
        addValue(item.value);
        print.Add(item.isGuardValue ? 1 : 0);
        add(item.openAxis);
        add(item.callersInput);
    }
    std::ranges::for_each(guardValues, addValue);
    return print.Get();
}

std::vector<Dim> Cursor::ListSizes() const
{
    std::vector<Dim> sizes;
    const auto list = [&](const SymValue& value) {
        if (!value.constant)
            sizes.insert(sizes.end(), value.info.GetShape().begin(), value.info.GetShape().end());
        if (value.elements)
            sizes.insert(sizes.end(), value.elements->begin(), value.elements->end());
    };
    for (const Carried& item : carried)
    {
        if (!item.isGuardValue)
            list(item.value);
    }
    std::ranges::for_each(guardValues, list);
    return sizes;
}

} // namespace ulna
