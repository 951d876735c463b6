// A stage is the part of a run between two graph breaks, lowered to one graph. Most models have a single stage.
#pragma once

#include "graph/program/Cursor.hpp"
#include "graph/program/TripCount.hpp"

namespace ulna
{

/// The end of a stage that is not the last. Either lowering needs the contents of a value, or the engine has to make
/// its in-place writes first.
struct GraphBreak
{
    Cursor cursor;
    std::vector<Dim> sizes; ///< Those of the cursor.
    ConstantId identity;    ///< Of the cursor, and of how the needed value is read.
    /// The port of the value that lowering needs. It is never one of the caller's buffers.
    std::optional<std::size_t> needed;
    TensorInfo neededInfo;
    /// If set, the elements of the needed value are further parameters of the next stage. Otherwise that stage is
    /// lowered once for each content.
    bool needsSizes;
    std::string neededName;
    std::string reason; ///< "layer 'a' (IF) depends on the values of 'b'"
};

/// A Concat or Scatter that the engine performs in place after the graph has run. See Growth.hpp.
struct Write
{
    /// An output of the graph.
    struct Operand
    {
        std::size_t port;
        SymInfo info;
    };
    struct Extension
    {
        unsigned axis;
        bool atFront;
    };
    struct Update
    {
        Addressing addressing;
        Operand indices;
    };

    std::size_t target; ///< An index into `Handover::kept`.
    SymInfo info;       ///< The target's info before this write.
    Operand part;
    std::variant<Extension, Update> place;
    std::string layer; ///< For messages.
};

/// What the engine does after a stage's graph has run. A *port* is an index into the list of the graph's inputs
/// followed by its outputs.
struct Handover
{
    /// Empty for the last stage, whose first graph outputs are the entry's outputs.
    std::optional<GraphBreak> graphBreak;
    /// The ports that become the next stage's inputs or, after the last, the variables that have values.
    std::vector<std::size_t> kept;
    /// The variables' infos after the run. Set only for the last stage.
    std::vector<std::optional<SymInfo>> state;
    /// How many of the graph's first outputs are the model's own, including those that are carried to its inputs.
    std::size_t modelsOutputs = 0;
    /// How many loop iterations the graph contains.
    std::uint64_t trips = 0;
    /// The in-place writes to the kept ports, in order.
    std::vector<Write> writes;
    /// Set only for a stage that repeats itself until one of these tests fails.
    std::vector<CounterTest> counterTests;
};

struct Stage
{
    /// Its inputs are the tensors that the cursor carries.
    SymGraph graph;
    /// For each graph input that is a buffer of the caller, the index of that input of the entry.
    std::vector<std::optional<std::size_t>> callersInputs;
    Handover handover;
    bool pinsToAvoidBreaks = true;  ///< As in its StageStart.
    bool hasAvoidableBreak = false; ///< Whether that made a difference.
};

/// All that a stage is lowered from.
struct StageStart
{
    const Entry& entry;
    Cursor cursor;
    /// This run's values of the cursor's sizes, and then those of the needed value's elements if they are sizes.
    std::vector<std::int64_t> parameters;
    /// Which of them are to be symbols, besides those that were in the stage before or that the entry leaves open. It
    /// may be short.
    std::vector<bool> varying = {};
    /// Two things need either a pin or a graph break: a loop whose condition tests an open size, and a size that is
    /// computed from open ones in a way that no expression follows, as with a square root. Pinning runs quicker and
    /// tells the shapes of the results, but serves only one value of the size.
    bool pinsToAvoidBreaks = true;
    /// The value that the previous break asked for, if any.
    ConstantPtr guardValue = {};
    bool isGuardValueSizes = false;
    std::string guardValueName = {};
};

/// Lowers from the cursor to the end of the program or to the next graph break.
/// The stage borrows the names of its values from the program, which must outlive it.
Stage LowerStage(const Program& program, StageStart start, ConstantFolder folder);

} // namespace ulna
