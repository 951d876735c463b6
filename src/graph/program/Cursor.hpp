// Where lowering stands in a Program, and all that it needs to go on from there.
#pragma once

#include "graph/program/Program.hpp"

namespace ulna
{

/// The type and shape of each of a program's variables that has a value.
using StateInfos = std::vector<std::optional<TensorInfo>>;

/// A loop makes at most so many trips within one graph.
constexpr unsigned MaxUnrolledTrips = 256;

/// One call of a routine.
struct Frame
{
    /// How far the instruction `next` has come.
    enum class Phase
    {
        Start,
        InRoutine,   ///< A branch, a loop's body or a single call: the next frame.
        InCondition, ///< The next frame is a loop's condition.
        Deciding,    ///< That has given `condition`.
        Decided,     ///< The graph was cut, so that `condition` is constant.
    };

    std::size_t routine = 0;
    std::vector<std::optional<ValueId>> locals;
    std::size_t next = 0;
    Phase phase = Phase::Start;

    // Of a loop in progress.
    std::vector<ValueId> loopValues = {};
    std::optional<ValueId> condition = {};
    /// It stays at MaxUnrolledTrips once the loop is no longer unrolled, so that all later trips look alike.
    unsigned trips = 0;
};

/// A value that passes from one stage to the next.
struct Carried
{
    Value value;
    /// It is still the caller's buffer for this input of the entry.
    std::optional<std::size_t> callersInput = {};
    /// It is the value that was read at the cut, and so a constant from here on.
    bool isGuardValue = false;
    /// The engine has extended it along this axis. Its size there is no part of the cursor's identity, and whoever
    /// resumes from the cursor sets it to the present one.
    std::optional<unsigned> openAxis = {};

    bool IsTensor() const { return !value.constant && !isGuardValue; }
};

/// Its ValueIds are indices into `carried`.
struct Cursor
{
    std::vector<Frame> frames;
    std::vector<std::optional<ValueId>> variables;
    std::vector<Carried> carried;
    /// What the present instruction has read at earlier cuts.
    std::vector<ConstantPtr> guardValues = {};

    /// It carries the inputs, and then the variables that have values.
    static Cursor AtStart(const Program& program, const Entry& entry, Span<TensorShape> inputs,
                          const StateInfos& state);

    /// Equal for cursors from which lowering gives the same graph, at the same sizes along their open axes.
    ConstantId GetIdentity() const;
};

} // namespace ulna
