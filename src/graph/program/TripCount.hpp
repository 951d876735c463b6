// Predicts how many iterations (trips) a loop has left, by analysing the stage that each iteration runs.
#pragma once

#include "graph/ir/SymGraph.hpp"

namespace ulna
{

/// Each trip adds `step` to a counter, and the loop goes on only while the sum is below a bound.
struct CounterTest
{
    /// An int32 or int64 operand: either the counter, or a value that no iteration changes.
    struct Integer
    {
        std::optional<std::size_t> input; ///< Of the stage's graph.
        DataType type;
        Dim size = 0; ///< If it is no input.
    };

    Integer counter;
    Integer bound;
    std::int64_t step;
};

/// Returns the counter tests that make up a loop's condition, or none if anything else could end the loop. The graph
/// holds one iteration and the test after it. `next` has the value that each graph input takes in the next iteration.
std::vector<CounterTest> FindCounterTests(const SymGraph& graph, ValueId condition, Span<ValueId> next);

/// How many more trips pass the test, after the one that starts with this value of the counter.
std::uint64_t CountFurtherTrips(std::int64_t counter, std::int64_t bound, std::int64_t step);

/// Reads an int32 or an int64 that need not be aligned.
std::int64_t LoadCounter(const void* memory, DataType type);

} // namespace ulna
