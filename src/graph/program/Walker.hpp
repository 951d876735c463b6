#pragma once

#include "graph/program/Cursor.hpp"
#include "graph/program/Growth.hpp"

#include <unordered_set>

namespace ulna
{

/// Whether a loop's body passes its value `index` on untouched, as it does weights and handles.
bool IsInvariant(const Routine& body, std::size_t index);

/// Lowers a program's instructions in execution order, which inlines branches and unrolls loops. It keeps its call
/// stack in a vector of frames instead of recursing, so that it can stop and resume anywhere.
class Walker
{
public:
    /// The ValueIds in `frames` and `variables` refer to the builder's values. The walker updates both vectors in
    /// place.
    Walker(const Program& program, StageBuilder& builder, std::vector<Frame>& frames,
           std::vector<std::optional<ValueId>>& variables)
        : m_Program(program), m_Builder(builder), m_Frames(frames), m_Variables(variables)
    {}

    /// Why the walk stopped before the end of the outermost routine.
    struct Stop
    {
        /// The value whose contents are needed in order to continue. If empty, the next instruction reads a tensor that
        /// the engine should first update in place.
        std::optional<ValueId> needed;
        bool asSizes = false; ///< As in UnknownValueException.
    };

    std::optional<Stop> Walk();

    /// Whether it is past the instruction at which it began.
    bool HasMoved() const { return m_HasMoved; }
    /// How many times it has entered a loop's body.
    std::uint64_t CountTrips() const { return m_Trips; }
    /// The results of the innermost frame, which must have reached its end.
    std::vector<ValueId> GetResults();

private:
    const Routine& GetRoutine() const { return m_Program.routines[m_Frames.back().routine]; }
    const Instruction& GetInstruction() const { return GetRoutine().instructions[m_Frames.back().next]; }

    ValueId Get(LocalId id);
    std::vector<ValueId> GetAll(Span<LocalId> ids);
    void Set(LocalId id, ValueId value);
    ValueId Adopt(LocalId id, ValueId value);
    bool ReadCondition(ValueId value) const;
    bool TestsOpenSize(StageBuilder::Inputs inputs, Span<ValueId> outputs) const;
    std::size_t ReadHandle(std::size_t inputs, std::size_t outputs);

    void Call(std::size_t routine, Span<ValueId> arguments, Frame::Phase phase);
    void Return(std::vector<ValueId> results);
    void Complete(Span<ValueId> results);
    void NoteProgress();
    void NoteInstruction(StageBuilder::Inputs inputs, Span<ValueId> outputs, NodeId first);

    void Do(const action::Compute& compute);
    void Do(const action::Branch& branch);
    void Do(const action::Loop& loop);
    void Do(const action::CallOnce& call);
    void Do(const action::Handle& handle);
    void Do(const action::Read& read);
    void Do(const action::Assign& assign);

    const Program& m_Program;
    StageBuilder& m_Builder;
    std::vector<Frame>& m_Frames;
    std::vector<std::optional<ValueId>>& m_Variables;
    std::size_t m_Steps = 0;
    std::uint64_t m_Layers = 0; ///< Without those that only unrolling has added.
    std::uint64_t m_Trips = 0;
    bool m_HasMoved = false;
    /// The constant bools that comparing an open size has decided. A loop that one of them controls would be unrolled
    /// for one value of that size alone.
    std::unordered_set<ValueId> m_OpenTests;
};

} // namespace ulna
