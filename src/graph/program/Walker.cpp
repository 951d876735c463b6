#include "graph/program/Walker.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"

#include <algorithm>
#include <utility>

namespace ulna
{
namespace
{

using Phase = Frame::Phase;

/// Past this, no loop is unrolled further: the limit on trips alone would let nested loops multiply.
constexpr std::size_t MaxUnrolledSteps = 1 << 15;

void RequireCount(const char* what, std::size_t expected, std::size_t found)
{
    if (found != expected)
        Throw<LayerValidationException>("it needs {} {}, but has {}", expected, what, found);
}

} // namespace

bool IsInvariant(const Routine& body, std::size_t index)
{
    return index < body.inputs.size() && index < body.outputs.size() && body.inputs[index] == body.outputs[index];
}

std::optional<Walker::Stop> Walker::Walk()
{
    for (;;)
    {
        std::optional<std::vector<ValueId>> results;
        if (m_Frames.back().next == GetRoutine().instructions.size())
        {
            if (m_Frames.size() == 1)
                return std::nullopt;
            results = GetResults();
            m_Frames.pop_back();
        }
        const Instruction& instruction = GetInstruction();
        try
        {
            ++m_Steps;
            budget::CheckCancelled();
            if (instruction.origin)
                m_Builder.SetOrigin(instruction.origin);
            if (results)
                Return(std::move(*results));
            else
                std::visit([this](const auto& action) { this->Do(action); }, instruction.action);
        }
        catch (const UnknownValueException& unknown)
        {
            return Stop{unknown.GetValue(), unknown.AsSizes()};
        }
        catch (const Stop& stop)
        {
            return stop;
        }
        catch (Exception& error)
        {
            if (instruction.origin)
                error.AddContext(instruction.origin->Describe());
            throw;
        }
    }
}

std::vector<ValueId> Walker::GetResults() { return GetAll(GetRoutine().outputs); }

ValueId Walker::Get(LocalId id)
{
    if (id == NoLocal)
        throw LayerValidationException("an input is missing");
    const Local& local = GetRoutine().locals[static_cast<std::size_t>(id)];
    std::optional<ValueId>& value = m_Frames.back().locals[static_cast<std::size_t>(id)];
    if (value)
        return *value;
    if (const std::optional<ValueId> state = local.variable ? m_Variables[*local.variable] : std::nullopt)
        return *state;
    if (local.constant)
    {
        m_Builder.ShareName(value.emplace(m_Builder.AddConstant(local.constant)), ValueName::Borrow(local.name));
        return *value;
    }
    if (!local.isDeclared || local.info.GetNumElements() > 0)
        Throw<ParseException>("'{}' is read before anything has made it", local.name);
    return value.emplace(m_Builder.AddConstant(local.info, nullptr));
}

std::vector<ValueId> Walker::GetAll(Span<LocalId> ids)
{
    std::vector<ValueId> values;
    values.reserve(ids.size());
    for (const LocalId id : ids)
        values.push_back(Get(id));
    return values;
}

void Walker::Set(LocalId id, ValueId value)
{
    const Local& local = GetRoutine().locals[static_cast<std::size_t>(id)];
    budget::CheckRank(local.name, m_Builder.Rank(value));
    m_Frames.back().locals[static_cast<std::size_t>(id)] = value;
    if (local.variable)
    {
        m_Variables[*local.variable] = value;
        m_Frames.back().locals[static_cast<std::size_t>(id)].reset();
    }
    m_Builder.ShareName(value, ValueName::Borrow(local.name));
}

/// Passing a value to a declared local keeps its bytes, and reinterprets them with the local's quantization.
ValueId Walker::Adopt(LocalId id, ValueId value)
{
    const Local& local = GetRoutine().locals[static_cast<std::size_t>(id)];
    if (!local.isDeclared)
        return value;
    const SymInfo info = m_Builder.Info(value);
    if (info.GetDataType() != local.info.GetDataType())
        Throw<LayerValidationException>("'{}' is declared as {}, but gets {}", local.name, local.info.GetDataType(),
                                        info);
    if (!info.IsQuantized() || info.IsTypeSpaceMatch(local.info))
        return value;
    if (info.HasPerAxisQuantization() || local.info.HasPerAxisQuantization())
        Throw<UnimplementedException>("'{}' gets a value whose channels have other scales", local.name);
    return m_Builder.Add(SymReshape{info.GetShape()}, {value}, {local.info});
}

bool Walker::ReadCondition(ValueId value) const
{
    const SymInfo info = m_Builder.Info(value);
    if (info.GetDataType() != DataType::Boolean || info.GetNumElements() != 1)
        Throw<LayerValidationException>("its condition must be one bool, but is {}", info);
    return *static_cast<const std::uint8_t*>(m_Builder.ReadConstant(value)->Read().get()) != 0;
}

std::size_t Walker::ReadHandle(std::size_t inputs, std::size_t outputs)
{
    const Instruction& instruction = GetInstruction();
    RequireCount("inputs", inputs, instruction.inputs.size());
    RequireCount("outputs", outputs, instruction.outputs.size());
    const std::vector<std::int64_t> handle = m_Builder.ReadIntegers(Get(instruction.inputs[0]));
    if (handle.size() != 1 || handle[0] < 0 || handle[0] >= std::ssize(m_Variables))
        throw LayerValidationException("its first input is not the handle of a variable");
    return static_cast<std::size_t>(handle[0]);
}

void Walker::NoteProgress()
{
    m_HasMoved = true;
    m_Builder.SetGuardValues({});
}

void Walker::NoteInstruction(StageBuilder::Inputs inputs, Span<ValueId> outputs, NodeId first)
{
    const bool repeats = std::ranges::count(m_Frames, MaxUnrolledTrips, &Frame::trips) > 0;
    if (!m_Builder.NoteInstruction(inputs, outputs, first, repeats))
        throw Stop{};
}

bool Walker::TestsOpenSize(StageBuilder::Inputs inputs, Span<ValueId> outputs) const
{
    const auto isOpen = [this](const std::optional<ValueId>& input) {
        const SizeElements elements = input ? m_Builder.GetGraph().values[*input].elements : nullptr;
        return elements ? !std::ranges::all_of(*elements, &Dim::IsConstant) : input && m_OpenTests.contains(*input);
    };
    return outputs.size() == 1 && m_Builder.Type(outputs[0]) == DataType::Boolean &&
           m_Builder.GetConstant(outputs[0]) && std::ranges::any_of(inputs, isOpen);
}

void Walker::Call(std::size_t routine, Span<ValueId> arguments, Phase phase)
{
    budget::CheckNesting(m_Frames.size()); // A routine may call itself.
    const Routine& called = m_Program.routines[routine];
    RequireCount("values for its subgraph", called.inputs.size(), arguments.size());
    Frame frame = {routine, std::vector<std::optional<ValueId>>(called.locals.size())};
    m_Frames.back().phase = phase;
    m_Frames.push_back(std::move(frame));
    for (std::size_t k = 0; k < arguments.size(); ++k)
        Set(called.inputs[k], Adopt(called.inputs[k], arguments[k]));
    NoteProgress();
}

void Walker::Return(std::vector<ValueId> results)
{
    Frame& frame = m_Frames.back();
    const auto* loop = std::get_if<action::Loop>(&GetInstruction().action);
    if (!loop)
        return Complete(results);
    if (frame.phase == Phase::InCondition)
    {
        RequireCount("result from its condition", 1, results.size());
        frame.condition = results[0];
        frame.phase = Phase::Deciding;
        return;
    }
    frame.loopValues = std::move(results);
    for (std::size_t k = 0; k < frame.loopValues.size(); ++k)
    {
        if (!IsInvariant(m_Program.routines[loop->body], k))
            frame.loopValues[k] = m_Builder.Unfold(frame.loopValues[k]);
    }
    if (m_Steps <= MaxUnrolledSteps)
        m_Layers = 0;
    frame.trips = m_Steps > MaxUnrolledSteps ? MaxUnrolledTrips : std::min(frame.trips + 1, MaxUnrolledTrips);
    Call(loop->condition, std::vector(frame.loopValues), Phase::InCondition);
}

void Walker::Complete(Span<ValueId> results)
{
    const Instruction& instruction = GetInstruction();
    if (results.size() != instruction.outputs.size())
        Throw<LayerValidationException>("it gives {} outputs, but the file lists {}", results.size(),
                                        instruction.outputs.size());
    budget::CheckLayers(++m_Layers); // Routines that each call the next twice would otherwise fill the memory.
    const bool computed = std::holds_alternative<action::Compute>(instruction.action);
    for (std::size_t k = 0; k < results.size(); ++k)
        Set(instruction.outputs[k], computed ? results[k] : Adopt(instruction.outputs[k], results[k]));
    Frame& frame = m_Frames.back();
    frame = {frame.routine, std::move(frame.locals), frame.next + 1};
    NoteProgress();
}

void Walker::Do(const action::Compute& compute)
{
    const std::vector<LocalId>& ids = GetInstruction().inputs;
    OptionalValues inputs;
    for (const LocalId id : ids)
    {
        if (inputs.emplace_back(id == NoLocal ? std::nullopt : std::optional(Get(id))))
            budget::CheckRank(m_Builder.GetName(*inputs.back()), m_Builder.Rank(*inputs.back()));
    }
    const NodeId first = m_Builder.GetGraph().nodes.size();
    m_Builder.AllowBreaksForValuesSoFar();
    action::Compute::Results results;
    try
    {
        results = compute.lower(m_Builder, inputs);
    }
    catch (const UnknownValueException&)
    {
        NoteInstruction(inputs, {}, first);
        throw;
    }
    NoteInstruction(inputs, results.outputs, first);
    if (TestsOpenSize(inputs, results.outputs))
        m_OpenTests.insert(results.outputs[0]);
    for (const auto& [position, value] : results.updates)
    {
        if (position >= ids.size() || ids[position] == NoLocal)
            Throw<LayerValidationException>("input {} is missing", position);
        Set(ids[position], value);
    }
    Complete(results.outputs);
}

void Walker::Do(const action::Branch& branch)
{
    std::vector<ValueId> values = GetAll(GetInstruction().inputs);
    if (values.empty())
        throw LayerValidationException("it has no condition");
    const std::size_t routine = ReadCondition(values[0]) ? branch.ifTrue : branch.ifFalse;
    values.erase(values.begin());
    Call(routine, values, Phase::InRoutine);
}

void Walker::Do(const action::Loop& loop)
{
    Frame& frame = m_Frames.back();
    if (!frame.condition)
    {
        frame.loopValues = GetAll(GetInstruction().inputs);
        return Call(loop.condition, std::vector(frame.loopValues), Phase::InCondition);
    }
    const bool isOpen =
        m_OpenTests.contains(*frame.condition) || m_Builder.GetGraph().values[*frame.condition].fromSizes;
    if (isOpen && m_Builder.ChooseBreak())
        frame.trips = MaxUnrolledTrips;
    if (!ReadCondition(*frame.condition))
        return Complete(std::vector(frame.loopValues));
    if (frame.trips == MaxUnrolledTrips && frame.phase == Phase::Deciding)
        throw UnknownValueException("the loop is too long to unroll", *frame.condition);
    frame.condition.reset();
    ++m_Trips;
    Call(loop.body, std::exchange(frame.loopValues, {}), Phase::InRoutine);
}

void Walker::Do(const action::CallOnce& call)
{
    if (m_Variables[call.done])
        return Complete({});
    m_Variables[call.done] = m_Builder.AddConstant({TensorShape{0}, DataType::Boolean}, nullptr);
    m_Builder.Name(*m_Variables[call.done], m_Program.variables[call.done].name);
    Call(call.routine, {}, Phase::InRoutine);
}

void Walker::Do(const action::Handle& handle)
{
    const auto index = static_cast<std::int32_t>(handle.variable);
    Complete({m_Builder.AddConstant({TensorShape(), DataType::Signed32}, &index)});
}

void Walker::Do(const action::Read& /*read*/)
{
    const std::size_t variable = ReadHandle(1, 1);
    const std::optional<ValueId> value = m_Variables[variable];
    if (!value)
        Throw<LayerValidationException>("the variable '{}' is read before it is assigned",
                                        m_Program.variables[variable].name);
    Complete({*value});
}

void Walker::Do(const action::Assign& /*assign*/)
{
    const std::size_t variable = ReadHandle(2, 0);
    m_Variables[variable] = Get(GetInstruction().inputs[1]);
    Complete({});
}

} // namespace ulna
