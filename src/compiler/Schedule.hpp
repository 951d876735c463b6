// The compiler's output, which says where each layer runs and where each tensor lies, and the passes that produce it.
#pragma once

#include "compiler/InPlaceUpdates.hpp"
#include "compiler/Targets.hpp"
#include "compiler/rewrites/Rewrites.hpp"
#include "graph/ir/Constants.hpp"
#include "graph/ir/Graph.hpp"

#include <unordered_map>

namespace ulna
{

/// How a value shares the memory of another value, which is called its parent.
enum class Alias
{
    None,       ///< It has no parent.
    Transposed, ///< The parent's elements with their axes in another order. `origin` has the parent's axis for each.
    SubTensor,  ///< A box within the parent, at `origin`.
    Strided,    ///< The parent's elements under another shape, or overwritten in place.
    Import,     ///< The parent's memory, under a handle of another factory.
};

struct Storage
{
    const HandleSource* source = nullptr; ///< Null for a value that nothing uses.
    bool isPadded = false; ///< The factory chooses the strides of a padded tensor, so `strides` is then unused.
    Alias alias = Alias::None;
    ValueId parent = 0;
    PerAxis<unsigned> origin = {};
    ByteStrides strides = {};
};

/// The strides of a transposed view, whose axes come from these of its parent.
ByteStrides PermuteStrides(const ByteStrides& strides, const PerAxis<unsigned>& from);

/// The strides of the caller's buffers, where they are not dense. A missing entry stands for a dense buffer.
struct BufferStrides
{
    std::vector<std::optional<ByteStrides>> inputs;
    std::vector<std::optional<ByteStrides>> outputs;

    bool operator==(const BufferStrides&) const = default;
};

struct CopiedValue
{
    ValueId value;
    std::string reason;
};

struct Schedule
{
    Graph graph;
    std::vector<Storage> storage; ///< For each value.
    std::vector<CopiedValue> copies;
    /// Maps each value that the compiler added (a copy, an import or a second instance) to the original value that its
    /// readers had when they were placed.
    std::unordered_map<ValueId, ValueId> standsFor = {};
    /// The updates whose input has become a view of their output.
    std::vector<InPlaceUpdate> updates = {};

    /// Returns the node as its backend sees it. Inputs keep their original value ids, so that they match those in the
    /// node's fused parts and in the subgraph that the backend was offered.
    Layer MakeLayer(const Node& node) const;

    /// Adds a value with the same info as `original` but fresh, dense storage. No view or stride that was chosen for
    /// the original carries over.
    ValueId AddValueLike(ValueId original, const HandleSource* source, bool isPadded);
    void RecordCopy(ValueId value, std::string reason);
};

/// The compiler's passes, in the order in which Compile() runs them.
void Place(Graph& graph, const Targets& targets, ConstantFolder folder);
void Substitute(Graph& graph, const Targets& targets);
Schedule ResolveEdges(Graph graph, const Targets& targets);
void ChooseViews(Schedule& schedule, const Targets& targets, const BufferStrides& buffers,
                 Span<InPlaceUpdate> updates = {});

/// `keepIntermediates` is as in EngineOptions.
Schedule Compile(Graph graph, const Targets& targets, const BufferStrides& buffers, ConstantFolder folder,
                 bool keepIntermediates = false, Span<InPlaceUpdate> updates = {});

} // namespace ulna
