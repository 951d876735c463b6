// A run is a chain of stages, each a static graph. Most models have one.
#pragma once

#include "graph/Cursor.hpp"

namespace ulna
{

/// Where a stage ends because lowering needs a value.
struct Cut
{
    Cursor cursor;
    ConstantId identity; ///< The cursor's.
    std::size_t needed;  ///< A port, and never a buffer of the caller.
    TensorInfo neededInfo;
    std::string reason; ///< "layer 'a' (IF) depends on the values of 'b'"
};

/// What follows a stage's graph. A *port* is an index into the graph's inputs followed by its outputs.
struct Handover
{
    /// Without one, the stage is the last, and the graph's first outputs are the entry's.
    std::optional<Cut> cut;
    /// The ports that become the next stage's inputs or, after the last, the variables that have values.
    std::vector<std::size_t> kept;
    /// After the last stage.
    StateInfos state;
    /// How many trips of loops the graph stands for.
    std::uint64_t trips = 0;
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
/// cursor's cut, and null at the start.
Stage LowerStage(const Program& program, Cursor cursor, ConstantPtr answer, ConstantFolder folder);

} // namespace ulna
