// A position in a Program, together with everything that lowering needs in order to resume from there.
#pragma once

#include "graph/program/Program.hpp"

namespace ulna
{

/// The type and shape of each of a program's variables that has a value.
using StateInfos = std::vector<std::optional<TensorInfo>>;

/// A loop is unrolled for at most this many iterations (trips) within one graph.
constexpr unsigned MaxUnrolledTrips = 256;

/// One call of a routine.
struct Frame
{
    /// How far the instruction at index `next` has progressed.
    enum class Phase
    {
        Start,
        InRoutine,   ///< The next frame is running a branch, a loop's body or a one-time call.
        InCondition, ///< The next frame is a loop's condition.
        Deciding,    ///< The loop's condition has been lowered, and its result is in `condition`.
        Decided,     ///< A graph break has made `condition` constant.
    };

    std::size_t routine = 0;
    std::vector<std::optional<ValueId>> locals;
    std::size_t next = 0;
    Phase phase = Phase::Start;

    // The loop-carried values, while a loop is in progress.
    std::vector<ValueId> loopValues = {};
    std::optional<ValueId> condition = {};
    /// The iterations unrolled so far. It stays at MaxUnrolledTrips once unrolling has stopped, so that all later
    /// iterations have equal cursors.
    unsigned trips = 0;
};

/// A value that passes from one stage to the next.
struct Carried
{
    SymValue value; ///< A tensor, a constant or a size tensor.
    /// Set if the value still lies in the caller's buffer: the index of that input of the entry.
    std::optional<std::size_t> callersInput = {};
    /// True for the value that was read at the graph break, which is a constant or a size tensor from here on.
    bool isGuardValue = false;
    /// The axis along which the engine has grown the tensor in place. It is a symbol from the start.
    std::optional<unsigned> openAxis = {};
    /// At the start of a run, what the model declares for it, if anything. The sizes that this leaves open are symbols.
    const TensorSpec* spec = nullptr;

    bool IsTensor() const { return !value.constant && !value.elements && !isGuardValue; }
};

/// The state of lowering at the start of a stage. Every ValueId in it is an index into `carried`.
///
/// Its sizes belong to the stage before. A run evaluates them, and they become the *parameters* of this stage, which
/// has symbols and guards of its own.
struct Cursor
{
    std::vector<Frame> frames;
    std::vector<std::optional<ValueId>> variables;
    std::vector<Carried> carried;
    /// The values that the current instruction has read at earlier graph breaks.
    std::vector<SymValue> guardValues = {};

    /// The cursor at the start of a run. It carries the inputs, followed by the variables that have values.
    static Cursor AtStart(const Program& program, const Entry& entry, Span<TensorShape> inputs,
                          const StateInfos& state);

    /// In the order of the parameters: the shape and the elements of each value that is not constant. The value that
    /// was read at the graph break is left out.
    std::vector<Dim> ListSizes() const;
    /// A hash that is equal for cursors that lower to the same graph, given equal parameters.
    ConstantId GetIdentity() const;
};

} // namespace ulna
