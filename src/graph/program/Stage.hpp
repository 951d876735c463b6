// A stage is the part of a run between two graph breaks, lowered to one static graph. Most models have a single stage.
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
    ConstantId identity; ///< The identity of `cursor`.
    /// The port of the value that lowering needs. It is never one of the caller's buffers.
    std::optional<std::size_t> needed;
    TensorInfo neededInfo;
    std::string reason; ///< "layer 'a' (IF) depends on the values of 'b'"
};

/// A Concat or Scatter that the engine performs in place after the graph has run. See Growth.hpp.
struct Write
{
    /// An output of the graph.
    struct Operand
    {
        std::size_t port;
        TensorInfo info;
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
    TensorInfo info;    ///< The target's info before this write. The size of an open axis is not meaningful.
    Operand part;
    std::variant<Extension, Update> place;
    std::string layer; ///< For messages.
};

/// Restricts a stage to one shape of an input that has an open axis.
struct Guard
{
    std::size_t port;
    TensorInfo info;
    bool isRead; ///< If not, only its shape was used.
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
    StateInfos state;
    /// How many loop iterations the graph contains.
    std::uint64_t trips = 0;
    /// The in-place writes to the kept ports, in order.
    std::vector<Write> writes;
    /// One guard for each input with an open axis that the stage uses.
    std::vector<Guard> guards;
    /// Set only for a stage that repeats itself until one of these tests fails.
    std::vector<CounterTest> counterTests;
};

struct Stage
{
    /// Its inputs are the tensors that the cursor carries.
    Graph graph;
    /// For each graph input that is a buffer of the caller, the index of that input of the entry.
    std::vector<std::optional<std::size_t>> callersInputs;
    Handover handover;
};

/// Lowers from the cursor to the end of the program or to the next graph break. `guardValue` is the value that the
/// previous break asked for, or null if it asked for none.
Stage LowerStage(const Program& program, Cursor cursor, ConstantPtr guardValue, ConstantFolder folder);

} // namespace ulna
