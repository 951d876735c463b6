// A graph of primitives as plain data, with the shapes of one run. The passes from placement on work on it. It also
// remembers which of its sizes vary, and how, so that a plan can be resized.
#pragma once

#include "graph/ir/Origin.hpp"
#include "graph/ir/ValueName.hpp"
#include "internal/SymOperation.hpp"

#include <ulna/backends/Layer.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ulna
{

/// The elements of a size tensor. See SymValue::elements.
using SizeElements = std::shared_ptr<const std::vector<Dim>>;

struct Value
{
    TensorInfo info;
    ValueName name;
    ConstantPtr constant = {};
    /// A float32 value that the model has as float16. A backend may hold it as either.
    bool standsForFloat16 = false;
    std::optional<std::uint32_t> openShape = {}; ///< An index into Graph::openShapes, if its shape varies.
};

/// Filled in by the compiler.
struct Placement
{
    /// An index into the engine's backends. A copy or import that the engine makes by itself has none.
    std::optional<std::size_t> backend = {};
    std::string reason = {}; ///< Why each earlier backend refused.
    bool isView = false;     ///< The outputs lie where the inputs do, so there is nothing to run.
    /// The node as its backend sees it. It is made once for all the passes, and released when the node has its
    /// workload.
    std::shared_ptr<Layer> layer = {};
};

/// An operation whose descriptor has sizes that vary.
struct OpenOperation
{
    std::size_t part; ///< Of a node that has parts. Otherwise 0.
    SymOperation operation;
};

struct Node
{
    Operation operation;
    ValueIds inputs;
    ValueIds outputs;
    /// Never empty. The first names the node. A rewrite that absorbs a node takes over its origins.
    Origins origins;
    std::vector<Layer> parts = {}; ///< Of a Fused or PreCompiled node.
    Placement placement = {};
    std::vector<OpenOperation> openOperations = {};

    LayerKind Kind() const { return operation.GetKind(); }
    const std::string& Name() const { return origins.front()->name; }
    std::string Describe() const { return origins.front()->Describe(); }
};

using NodeId = std::size_t;
using NodeIds = SmallVector<NodeId, 2>;
constexpr NodeId NoNode = static_cast<NodeId>(-1);

/// Each graph output is produced by a node, and appears only once in `outputs`.
struct Graph
{
    std::vector<Value> values;
    std::vector<Node> nodes; ///< Each comes after those whose outputs it reads.
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    std::vector<SymShape> openShapes = {};
    /// The elements of the last inputs, which the plan fills in by itself.
    std::vector<SizeElements> sizeInputs = {};

    ValueId AddValue(Value value);
    /// The node as backends see it.
    Layer MakeLayer(const Node& node) const;
};

/// The producer and consumers of each value. It is a snapshot, and does not follow later changes to the graph.
class Uses
{
public:
    /// Of a Graph or a SymGraph.
    template <typename AnyGraph>
    explicit Uses(const AnyGraph& graph);

    NodeId Producer(ValueId value) const { return m_Producers[value]; }
    /// In running order, each once.
    const NodeIds& Consumers(ValueId value) const { return m_Consumers[value]; }
    bool IsOutput(ValueId value) const { return m_IsOutput[value]; }

private:
    std::vector<NodeId> m_Producers;
    std::vector<NodeIds> m_Consumers;
    std::vector<bool> m_IsOutput;
};

} // namespace ulna
