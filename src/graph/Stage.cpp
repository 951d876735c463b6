#include "graph/Stage.hpp"

#include "graph/Walker.hpp"
#include "tensor/Format.hpp"

#include <algorithm>
#include <map>

namespace ulna
{
namespace
{

/// Unsets the locals that nothing reads from here on.
void ForgetDeadLocals(const Routine& routine, Frame& frame)
{
    std::vector<bool> live(routine.locals.size());
    const auto mark = [&](const std::vector<LocalId>& ids) {
        for (const LocalId id : ids)
        {
            if (id != NoLocal)
                live[static_cast<std::size_t>(id)] = true;
        }
    };
    mark(routine.outputs);
    for (std::size_t k = frame.next + (frame.phase == Frame::Phase::Start ? 0 : 1); k < routine.instructions.size();
         ++k)
        mark(routine.instructions[k].inputs);
    for (std::size_t k = 0; k < live.size(); ++k)
    {
        if (!live[k])
            frame.locals[k].reset();
    }
}

/// Whether a loop's body passes its value `index` on untouched, as it does weights and handles.
bool IsInvariant(const Routine& body, std::size_t index)
{
    return index < body.inputs.size() && index < body.outputs.size() && body.inputs[index] == body.outputs[index];
}

class StageMaker
{
public:
    StageMaker(const Program& program, Cursor cursor, ConstantPtr answer, ConstantFolder folder)
        : m_Program(program), m_Cursor(std::move(cursor)), m_Builder(folder)
    {
        // Added first and in order, the carried values have the ids by which the cursor knows them.
        for (const Carried& item : m_Cursor.carried)
        {
            if (item.IsTensor())
            {
                m_Ports[m_Builder.AddInput(item.value.info, item.value.name)] = m_Stage.callersInputs.size();
                m_Stage.callersInputs.push_back(item.callersInput);
            }
            else
                m_Builder.AddConstant(item.isAnswer ? answer : item.value.constant, item.value.name);
        }
        if (answer && std::ranges::none_of(m_Cursor.carried, &Carried::isAnswer))
            m_Cursor.answers.push_back(std::move(answer));
        m_Builder.SetAnswers(m_Cursor.answers);
    }

    Stage Make() &&
    {
        Walker walker(m_Program, m_Builder, m_Cursor.frames, m_Cursor.variables);
        const std::optional<ValueId> needed = walker.Walk();
        if (walker.HasMoved())
            m_Cursor.answers.clear();
        m_Stage.handover.trips = walker.CountTrips();
        if (needed)
            CutFor(*needed);
        else
            End(walker.GetResults());
        m_Stage.graph = std::move(m_Builder).Finish(m_Outputs);
        return std::move(m_Stage);
    }

private:
    std::size_t AddOutput(ValueId value)
    {
        m_Outputs.push_back(value);
        return m_Stage.callersInputs.size() + m_Outputs.size() - 1;
    }

    /// An input is passed on as it is, with no copy.
    std::size_t PortOf(ValueId value)
    {
        const auto found = m_Ports.find(value);
        return found != m_Ports.end() ? found->second : m_Ports[value] = AddOutput(value);
    }

    std::optional<std::size_t> CallersInputOf(ValueId value) const
    {
        return value < m_Cursor.carried.size() ? m_Cursor.carried[value].callersInput : std::nullopt;
    }

    /// A port whose memory is the engine's.
    std::size_t OwnPortOf(ValueId value) { return CallersInputOf(value) ? AddOutput(value) : PortOf(value); }

    TensorInfo TensorInfoOf(ValueId value) const
    {
        TensorInfo info = m_Builder.Info(value);
        info.SetConstant(false);
        return info;
    }

    void End(std::vector<ValueId> outputs)
    {
        m_Outputs = std::move(outputs);
        for (const std::optional<ValueId>& variable : m_Cursor.variables)
        {
            m_Stage.handover.state.push_back(variable ? std::optional(TensorInfoOf(*variable)) : std::nullopt);
            if (variable)
                m_Stage.handover.kept.push_back(OwnPortOf(*variable));
        }
    }

    /// Gives the value's id in the next stage. A constant stays one, and so part of that stage's key, unless it
    /// `varies` from trip to trip.
    ValueId Carry(ValueId value, bool varies)
    {
        const bool isAnswer = value == m_Promoted;
        const ConstantPtr constant = isAnswer || varies ? nullptr : m_Builder.GetConstant(value);
        const auto [entry, isNew] = m_Ids.try_emplace({value, constant != nullptr}, m_Carried.size());
        if (isNew)
        {
            const Carried item = {{TensorInfoOf(value), m_Builder.GetName(value), constant},
                                  isAnswer ? std::nullopt : CallersInputOf(value),
                                  isAnswer};
            if (item.IsTensor())
                m_Stage.handover.kept.push_back(PortOf(value));
            m_Carried.push_back(item);
        }
        return entry->second;
    }

    void Carry(Frame& frame)
    {
        const Routine& routine = m_Program.routines[frame.routine];
        ForgetDeadLocals(routine, frame);
        for (std::optional<ValueId>& local : frame.locals)
        {
            if (local)
                local = Carry(*local, false);
        }
        const auto* loop = std::get_if<action::Loop>(&routine.instructions[frame.next].action);
        if (!loop)
            return;
        // Unrolling a loop with a cut in it would give each trip stages of its own.
        frame.trips = MaxUnrolledTrips;
        for (std::size_t k = 0; k < frame.loopValues.size(); ++k)
            frame.loopValues[k] = Carry(frame.loopValues[k], !IsInvariant(m_Program.routines[loop->body], k));
        if (frame.condition)
        {
            frame.condition = Carry(*frame.condition, false);
            frame.phase = Frame::Phase::Decided;
        }
    }

    void CutFor(ValueId needed)
    {
        const Frame& last = m_Cursor.frames.back();
        const OriginPtr origin = m_Program.routines[last.routine].instructions[last.next].origin;
        const std::string& name = m_Builder.GetName(needed);
        std::string reason =
            Format("{} depends on {}", origin ? Format("layer '{}' ({})", origin->name, origin->type) : "a layer",
                   name.empty() ? "the values of its inputs" : Format("the values of '{}'", name));

        // A live value becomes a constant for all its readers. After an answer, that could make the read that got
        // the answer constant too, and the answers would be out of step.
        if (m_Cursor.answers.empty())
            m_Promoted = needed;
        for (Frame& frame : m_Cursor.frames)
            Carry(frame);
        for (std::optional<ValueId>& variable : m_Cursor.variables)
        {
            if (variable)
                variable = Carry(*variable, true);
        }
        const std::size_t port = OwnPortOf(needed);
        m_Cursor.carried = std::move(m_Carried);
        const ConstantId identity = m_Cursor.GetIdentity();
        m_Stage.handover.cut = Cut{std::move(m_Cursor), identity, port, TensorInfoOf(needed), std::move(reason)};
    }

    const Program& m_Program;
    Cursor m_Cursor;
    GraphBuilder m_Builder;
    Stage m_Stage;
    std::vector<ValueId> m_Outputs;
    std::map<ValueId, std::size_t> m_Ports;

    // For the next stage.
    std::vector<Carried> m_Carried;
    std::map<std::pair<ValueId, bool>, ValueId> m_Ids; ///< By the value, and whether it goes as a constant.
    std::optional<ValueId> m_Promoted;
};

} // namespace

Stage LowerStage(const Program& program, Cursor cursor, ConstantPtr answer, ConstantFolder folder)
{
    return StageMaker(program, std::move(cursor), std::move(answer), folder).Make();
}

} // namespace ulna
