// Graph rewrites that benefit every backend and preserve the results up to rounding. See docs/rewrites.md.
#pragma once

#include "graph/ir/Constants.hpp"
#include "graph/ir/SymGraph.hpp"

#include <limits>

namespace ulna
{
namespace rewrites
{
struct Rule;
class IPatchObserver;
} // namespace rewrites

struct RewriteOptions
{
    ConstantFolder folder;
    bool strictMath = false; ///< As in EngineOptions.
    /// The graph's outputs from this one on go to a later stage or a later run, and not to the caller.
    std::size_t firstCarriedOutput = std::numeric_limits<std::size_t>::max();
    /// Rules that are tried after all the others. Tests use them to inject faults.
    Span<rewrites::Rule> extraRules = {};
};

/// Runs the passes in order, and checks the graph. Inputs and outputs keep their order and their names.
void Rewrite(SymGraph& graph, const RewriteOptions& options, rewrites::IPatchObserver* observer = nullptr);

/// Tells backends, through Operation::IsStrict(), which layers they may not regroup. With strict math, it also turns
/// each DynamicBlockMatMul into a WeightOnlyMatMul, which does not quantize its data.
void MarkStrictLayers(SymGraph& graph, const RewriteOptions& options);

/// Makes weight-only layers of the products whose weights are dequantized constants. It runs after all the other
/// passes, which so need know only the float layers. It keeps every node, and every bit of the results unless the
/// weights are in blocks and rounded to float16.
void FindWeightOnlyLayers(Graph& graph);

} // namespace ulna
