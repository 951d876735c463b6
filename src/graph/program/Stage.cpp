#include "graph/program/Stage.hpp"

#include "base/Format.hpp"
#include "graph/ir/Fingerprint.hpp"
#include "graph/program/Parameters.hpp"
#include "graph/program/Walker.hpp"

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

class StageMaker
{
public:
    StageMaker(const Program& program, StageStart start, ConstantFolder folder) : m_Program(program), m_Builder(folder)
    {
        if (start.guardValue)
            m_Resumed = start.cursor.GetIdentity();
        m_Builder.SetPinsToAvoidBreaks(start.pinsToAvoidBreaks);
        m_Stage.pinsToAvoidBreaks = start.pinsToAvoidBreaks;
        AdoptParameters(start, m_Builder.GetEnv());
        m_Cursor = std::move(start.cursor);
        // Most instructions add a layer or two, and rewrites add about as many values again.
        const Frame& frame = m_Cursor.frames.back();
        const Routine& routine = program.routines[frame.routine];
        const std::size_t left = routine.instructions.size() - frame.next;
        m_Builder.Reserve(2 * left, std::min(3 * routine.locals.size(), 10 * left));
        // The carried values are added first and in order, so their ids match those that the cursor uses.
        for (const Carried& item : m_Cursor.carried)
        {
            const SymValue& value = item.value;
            if (item.IsTensor())
            {
                const ValueId input = m_Builder.AddInput(value.info, value.name.Get());
                m_Ports[input] = m_Stage.callersInputs.size();
                m_Stage.callersInputs.push_back(item.callersInput);
                if (!item.callersInput)
                    m_Builder.Hold(input, item.openAxis);
                if (item.openAxis)
                    m_OpenInputs.push_back(input);
            }
            else if (value.elements)
                m_Builder.ShareName(m_Builder.AddSizes(value.info, *value.elements), value.name);
            else
                m_Builder.AddConstant(value.constant, value.name.Get());
        }
        m_Builder.SetGuardValues(m_Cursor.guardValues);
    }

    Stage Make() &&
    {
        Walker walker(m_Program, m_Builder, m_Cursor.frames, m_Cursor.variables);
        const std::optional<Walker::Stop> stop = walker.Walk();
        m_Stage.hasAvoidableBreak = m_Builder.HasAvoidableBreak();
        if (walker.HasMoved())
            m_Cursor.guardValues.clear();
        m_Stage.handover.trips = walker.CountTrips();
        if (stop)
            BreakFor(stop->needed, stop->asSizes);
        else
            End(walker.GetResults());
        if (!m_OpenInputs.empty() || !m_Stage.handover.writes.empty())
            PruneAndFindReads();
        if (stop && stop->needed && FollowsItself())
            m_Stage.handover.counterTests = FindCounterTests(m_Builder.GetGraph(), *stop->needed, m_HandedOn);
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

    /// A port that is dense, and whose memory is the engine's.
    std::size_t OwnPortOf(ValueId value)
    {
        const bool isOpenInput = std::ranges::count(m_OpenInputs, value) > 0;
        return CallersInputOf(value) || isOpenInput ? AddOutput(value) : PortOf(value);
    }

    void PruneAndFindReads()
    {
        const std::vector<bool> isRead = m_Builder.Prune(m_Outputs);
        for (const ValueId input : m_OpenInputs)
            m_SeesGrowth = m_SeesGrowth || isRead[input] || m_Builder.WasSeen(input);
    }

    /// Whether the stage is exactly one iteration of a loop, and the next iteration will do just the same.
    bool FollowsItself() const
    {
        const Handover& handover = m_Stage.handover;
        const Cursor& next = handover.graphBreak->cursor;
        const auto keepsSizes = [](const Carried& before, const Carried& after) {
            SymShape shape = after.value.info.GetShape();
            if (before.openAxis)
                shape[*before.openAxis] = before.value.info.GetShape()[*before.openAxis];
            const auto same = [](const Dim& a, const Dim& b) { return Same(a, b); };
            return Same(shape, before.value.info.GetShape()) &&
                   (!after.value.elements || std::ranges::equal(*after.value.elements, *before.value.elements, same));
        };
        return handover.trips > 0 && !m_SeesGrowth && next.frames.back().phase == Frame::Phase::Decided &&
               next.GetIdentity() == m_Resumed && std::ranges::equal(m_CarriedIn, next.carried, keepsSizes);
    }

    SymInfo TensorInfoOf(ValueId value) const
    {
        SymInfo info = m_Builder.Info(value);
        info.SetConstant(false);
        return info;
    }

    void End(std::vector<ValueId> outputs)
    {
        m_Outputs = std::move(outputs);
        for (std::size_t k = 0; k < m_Cursor.variables.size(); ++k)
        {
            if (m_Program.variables[k].carriedTo)
                PortOf(m_Cursor.variables[k].value());
        }
        m_Stage.handover.modelsOutputs = m_Outputs.size();
        for (const std::optional<ValueId>& variable : m_Cursor.variables)
        {
            m_Stage.handover.state.push_back(variable ? std::optional(TensorInfoOf(*variable)) : std::nullopt);
            if (variable)
                m_Stage.handover.kept.push_back(OwnPortOf(*variable));
        }
    }

    /// Passes a value to the next stage, and returns its id there. Unless it `varies` between iterations, a constant
    /// stays constant, and so becomes part of that stage's cache key, and a size tensor stays one. So does a value that
    /// a read has worked out from the sizes, because the same read must not take a guard value when it is repeated.
    ValueId Carry(ValueId value, bool varies)
    {
        const bool isGuardValue = value == m_Promoted;
        SymValue carried = isGuardValue || varies ? SymValue{TensorInfoOf(value), m_Builder.GetName(value)}
                                                  : m_Builder.DescribeContents(value);
        const auto [entry, isNew] = m_Ids.try_emplace({value, carried.IsKnown()}, m_Carried.size());
        if (isNew)
        {
            const Carried item = {std::move(carried), isGuardValue ? std::nullopt : CallersInputOf(value),
                                  isGuardValue};
            if (item.IsTensor())
                m_HandedOn.push_back(value);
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
        // Stop unrolling a loop that contains a graph break, or each iteration would need stages of its own.
        frame.trips = MaxUnrolledTrips;
        m_IsInLoop = true;
        for (std::size_t k = 0; k < frame.loopValues.size(); ++k)
            frame.loopValues[k] = Carry(frame.loopValues[k], !IsInvariant(m_Program.routines[loop->body], k));
        if (frame.condition)
        {
            frame.condition = Carry(*frame.condition, false);
            frame.phase = Frame::Phase::Decided;
        }
    }

    /// An operand that is a graph input is copied, because an in-place write needs sole ownership of the inputs'
    /// buffers.
    Write::Operand OperandOf(ValueId value)
    {
        return {value < m_Cursor.carried.size() ? AddOutput(value) : PortOf(value), TensorInfoOf(value)};
    }

    /// Adds the in-place writes that turn the last kept port into `value`. A run of Concats along one axis, as an
    /// unrolled loop leaves, needs only one write at each end.
    void AddWrites(ValueId value)
    {
        const std::size_t target = m_Stage.handover.kept.size() - 1;
        SymInfo info = TensorInfoOf(m_Builder.GetRoot(value));
        const std::vector<StageBuilder::Step> steps = m_Builder.ListSteps(value);
        const auto findConcat = [&](std::size_t k) {
            return k < steps.size() ? m_Builder.GetGraph().nodes[steps[k].node].operation.As<ConcatDescriptor>()
                                    : nullptr;
        };
        std::vector<ValueId> before; // The nearest first.
        std::vector<ValueId> after;
        for (std::size_t k = 0; k < steps.size(); ++k)
        {
            const SymNode node = m_Builder.GetGraph().nodes[steps[k].node];
            if (const auto* scatter = node.operation.As<ScatterDescriptor>())
            {
                m_Stage.handover.writes.push_back({target, info, OperandOf(node.inputs[2]),
                                                   Write::Update{scatter->addressing, OperandOf(node.inputs[1])},
                                                   node.Describe()});
                continue;
            }
            const ValueId* base = &node.inputs[steps[k].slot];
            before.insert(before.end(), std::make_reverse_iterator(base),
                          std::make_reverse_iterator(node.inputs.begin()));
            after.insert(after.end(), base + 1, node.inputs.end());
            const ConcatDescriptor concat = *findConcat(k);
            if (findConcat(k + 1) && findConcat(k + 1)->axis == concat.axis)
                continue;
            std::ranges::reverse(before);
            m_Builder.SetOrigin(node.origins.front());
            for (std::vector<ValueId>* parts : {&before, &after})
            {
                std::erase_if(*parts, [&](ValueId part) { return m_Builder.Shape(part)[concat.axis] == 0; });
                if (parts->empty())
                    continue;
                const ValueId part = parts->size() == 1 ? parts->front() : m_Builder.Add(concat, *parts);
                m_Stage.handover.writes.push_back(
                    {target, info, OperandOf(part), Write::Extension{concat.axis, parts == &before}, node.Describe()});
                parts->clear();
            }
            info = TensorInfoOf(node.outputs[0]);
        }
    }

    /// Gives each carried tensor its port.
    void HandOn(std::optional<ValueId> needed)
    {
        // Outside a loop a tensor is written once, and the graph does that as well as the engine would.
        const auto writable = m_IsInLoop ? m_Builder.FindWritable(m_HandedOn, needed) : std::unordered_set<ValueId>();
        auto next = m_HandedOn.begin();
        for (Carried& item : m_Carried)
        {
            if (!item.IsTensor())
                continue;
            const ValueId value = *next++;
            const bool isWritten = writable.contains(value);
            m_Stage.handover.kept.push_back(PortOf(isWritten ? m_Builder.GetRoot(value) : value));
            if (isWritten)
                AddWrites(value);
            if (isWritten || value < m_Cursor.carried.size())
                item.openAxis = m_Builder.GetOpenAxis(value);
        }
    }

    OriginPtr GetNextOrigin() const
    {
        const Frame& last = m_Cursor.frames.back();
        return m_Program.routines[last.routine].instructions[last.next].origin;
    }

    /// A value that has no name, such as the count inside a NonZero, is named after its layer.
    std::string NameNeeded(ValueId needed) const
    {
        const std::string name = m_Builder.GetName(needed);
        const OriginPtr origin = GetNextOrigin();
        return name.empty() && origin ? origin->name + ".size" : name;
    }

    std::string DescribeBreak(std::optional<ValueId> needed) const
    {
        const OriginPtr origin = GetNextOrigin();
        const std::string name = needed ? m_Builder.GetName(*needed) : "";
        return Format("{} depends on {}", origin ? origin->Describe() : "a layer",
                      name.empty() ? "the values of its inputs" : Format("the values of '{}'", name));
    }

    void BreakFor(std::optional<ValueId> needed, bool asSizes)
    {
        std::string reason = DescribeBreak(needed);
        std::string neededName = needed ? NameNeeded(*needed) : "";
        // Normally the needed value becomes a constant for all its readers. If this instruction already has guard
        // values, that could make one of its earlier reads constant too, and the guard values would no longer line up
        // with the reads.
        if (m_Cursor.guardValues.empty())
            m_Promoted = needed;
        for (Frame& frame : m_Cursor.frames)
            Carry(frame);
        for (std::optional<ValueId>& variable : m_Cursor.variables)
        {
            if (variable)
                variable = Carry(*variable, true);
        }
        HandOn(needed);
        const auto port = needed ? std::optional(OwnPortOf(*needed)) : std::nullopt;
        m_CarriedIn = std::exchange(m_Cursor.carried, std::move(m_Carried));
        const TensorInfo info = needed ? TensorInfo(TensorInfoOf(*needed)) : TensorInfo();
        const ConstantId identity = Fingerprint().Add(m_Cursor.GetIdentity()).Add(info).Add(asSizes ? 1 : 0).Get();
        std::vector<Dim> sizes = m_Cursor.ListSizes();
        m_Stage.handover.graphBreak = GraphBreak{.cursor = std::move(m_Cursor),
                                                 .sizes = std::move(sizes),
                                                 .identity = identity,
                                                 .needed = port,
                                                 .neededInfo = info,
                                                 .needsSizes = asSizes,
                                                 .neededName = std::move(neededName),
                                                 .reason = std::move(reason)};
    }

    const Program& m_Program;
    Cursor m_Cursor;
    std::optional<ConstantId> m_Resumed; ///< The identity of the cursor that it began at.
    StageBuilder m_Builder;
    Stage m_Stage;
    std::vector<ValueId> m_Outputs;
    std::map<ValueId, std::size_t> m_Ports;
    std::vector<ValueId> m_OpenInputs;
    bool m_SeesGrowth = false;        ///< Whether it uses one of those, other than to extend it.
    std::vector<Carried> m_CarriedIn; ///< The cursor's, once m_Carried has replaced them.

    // For the next stage.
    std::vector<Carried> m_Carried;
    std::map<std::pair<ValueId, bool>, ValueId> m_Ids; ///< By the value, and whether its contents go with it.
    std::vector<ValueId> m_HandedOn;                   ///< Those of the carried values that are tensors.
    std::optional<ValueId> m_Promoted;
    bool m_IsInLoop = false;
};

} // namespace

Stage LowerStage(const Program& program, StageStart start, ConstantFolder folder)
{
    return StageMaker(program, std::move(start), folder).Make();
}

} // namespace ulna
