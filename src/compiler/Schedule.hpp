// What the compiler makes of a graph: where each layer runs, and where each tensor lies.
#pragma once

#include "compiler/Targets.hpp"
#include "compiler/rewrites/Rewrites.hpp"
#include "graph/ir/Constants.hpp"
#include "graph/ir/Graph.hpp"

#include <ulna/PlanReport.hpp>

#include <unordered_map>

namespace ulna
{

/// How a value lies in its parent's memory.
enum class Alias
{
    None,      ///< It has no parent.
    SubTensor, ///< A box within the parent, at `origin`.
    Strided,   ///< The parent's elements under another shape, or overwritten in place.
    Import,    ///< The parent's memory, under a handle of another factory.
};

struct Storage
{
    const HandleSource* source = nullptr; ///< Null for a value that nothing uses.
    bool isPadded = false;                ///< Its factory chooses the strides, so `strides` means nothing.
    Alias alias = Alias::None;
    ValueId parent = 0;
    PerAxis<unsigned> origin = {};
    ByteStrides strides = {};
};

/// The strides of the caller's buffers, where they are not dense. A missing entry stands for a dense buffer.
struct BufferStrides
{
    std::vector<std::optional<ByteStrides>> inputs;
    std::vector<std::optional<ByteStrides>> outputs;

    bool operator==(const BufferStrides&) const = default;
};

/// What the front end gave, and how it was then rewritten.
struct WrittenGraph
{
    Graph graph;
    RewriteOptions options;
};

struct Schedule
{
    Graph graph;
    std::vector<Storage> storage; ///< For each value.
    std::vector<PlanReport::Copy> copies;
    /// For each copy, import or second instance of a value, the value that its readers were placed with.
    std::unordered_map<ValueId, ValueId> standsFor = {};
    std::optional<WrittenGraph> written = {}; ///< Kept only for verification.

    /// The node as its backend sees it, with the value ids that its parts and its subgraph have.
    Layer MakeLayer(const Node& node) const;

    /// A new value like `original`, which is neither a view nor dense by any choice made for the original.
    ValueId AddValueLike(ValueId original, const HandleSource* source, bool isPadded);
    void RecordCopy(ValueId value, std::string reason);
};

struct CompileOptions
{
    RewriteOptions rewriting;
    bool keepIntermediates = false; ///< As in EngineOptions.
    bool keepWritten = false;       ///< Fills Schedule::written.
};

/// The passes, in order. Compile() runs them all.
void Place(Graph& graph, const Targets& targets, ConstantFolder folder);
void Substitute(Graph& graph, const Targets& targets);
Schedule ResolveEdges(Graph graph, const Targets& targets);
void ChooseViews(Schedule& schedule, const Targets& targets, const BufferStrides& buffers);

Schedule Compile(Graph graph, const Targets& targets, const BufferStrides& buffers, const CompileOptions& options);

} // namespace ulna
