// A run is a chain of stages, each a static graph. Most models have one.
#pragma once

#include "graph/program/Cursor.hpp"
#include "graph/program/TripCount.hpp"

namespace ulna
{

/// Where a stage ends because lowering needs a value, or so that the engine can make its writes.
struct GraphBreak
{
    Cursor cursor;
    ConstantId identity;               ///< The cursor's.
    std::optional<std::size_t> needed; ///< A port, and never a buffer of the caller.
    TensorInfo neededInfo;
    std::string reason; ///< "layer 'a' (IF) depends on the values of 'b'"
};

/// A Concat or a Scatter that the engine does in place once the graph has run: see graph/Growth.hpp.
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
    TensorInfo info;    ///< The target's before this write, but for the size of an open axis.
    Operand part;
    std::variant<Extension, Update> place;
    std::string layer; ///< For messages.
};

/// The stage serves only this shape of an input that has an open axis.
struct Guard
{
    std::size_t port;
    TensorInfo info;
    bool isRead; ///< If not, only its shape was used.
};

/// What follows a stage's graph. A *port* is an index into the graph's inputs followed by its outputs.
struct Handover
{
    /// Without one, the stage is the last, and the graph's first outputs are the entry's.
    std::optional<GraphBreak> graphBreak;
    /// The ports that become the next stage's inputs or, after the last, the variables that have values.
    std::vector<std::size_t> kept;
    /// After the last stage.
    StateInfos state;
    /// How many trips of loops the graph stands for.
    std::uint64_t trips = 0;
    /// In order. They change the kept ports.
    std::vector<Write> writes;
    /// The graph reads no input with an open axis but these.
    std::vector<Guard> guards;
    /// Only of a stage that follows itself until one of these fails.
    std::vector<CounterTest> counterTests;
};

struct Stage
{
    /// Its inputs are the tensors that the cursor carries.
    Graph graph;
    /// For each of those, the entry's input whose buffer it is.
    std::vector<std::optional<std::size_t>> callersInputs;
    Handover handover;
};

/// Lowers from the cursor until the program ends or a value is needed. `answer` is the value that was needed at the
/// cursor's cut, or null if none was.
Stage LowerStage(const Program& program, Cursor cursor, ConstantPtr guardValue, ConstantFolder folder);

} // namespace ulna
