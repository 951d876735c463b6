// The intermediate representation: a graph of primitives as plain data, with every shape known.
#pragma once

#include <ulna/backends/Layer.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ulna
{

/// A layer of the original model. Every node remembers those that it came from, for error messages and reports.
struct Origin
{
    std::string name;
    std::string type; ///< The operator's name in the model's format.
};
using OriginPtr = std::shared_ptr<const Origin>;

struct Value
{
    TensorInfo info;
    std::string name;
    ConstantPtr constant = {};
    /// A float32 value that the model has as float16. A backend may hold it as either.
    bool standsForFloat16 = false;
};

/// Filled in by the compiler.
struct Placement
{
    /// An index into the engine's backends. A copy or import that the engine makes by itself has none.
    std::optional<std::size_t> backend = {};
    std::string reason = {}; ///< Why each earlier backend refused.
    bool isView = false;     ///< The outputs lie where the inputs do, so there is nothing to run.
};

struct Node
{
    Operation operation;
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    /// Never empty. The first names the node. A rewrite that absorbs a node takes over its origins.
    std::vector<OriginPtr> origins;
    std::vector<Layer> parts = {}; ///< Of a Fused or PreCompiled node.
    Placement placement = {};

    LayerKind Kind() const { return operation.GetKind(); }
    const std::string& Name() const { return origins.front()->name; }
    /// "layer 'conv1' (CONV_2D)"
    std::string Describe() const;
    void AbsorbOrigins(const Node& other);
};

using NodeId = std::size_t;
constexpr NodeId NoNode = static_cast<NodeId>(-1);

/// Each graph output is produced by a node, and appears only once in `outputs`.
struct Graph
{
    std::vector<Value> values;
    std::vector<Node> nodes; ///< Each comes after those whose outputs it reads.
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;

    ValueId AddValue(Value value);
    /// The node as backends see it.
    Layer MakeLayer(const Node& node) const;
    /// Throws RuntimeException unless every value is made before it is read, and every node keeps to its rule.
    void Check() const;
};

/// The producer and consumers of each value. It is a snapshot, and does not follow later changes to the graph.
class Uses
{
public:
    explicit Uses(const Graph& graph);

    NodeId Producer(ValueId value) const { return m_Producers[value]; }
    /// In running order, each once.
    const std::vector<NodeId>& Consumers(ValueId value) const { return m_Consumers[value]; }
    bool IsOutput(ValueId value) const { return m_IsOutput[value]; }

private:
    std::vector<NodeId> m_Producers;
    std::vector<std::vector<NodeId>> m_Consumers;
    std::vector<bool> m_IsOutput;
};

} // namespace ulna
