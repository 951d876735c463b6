// The graph that front ends build and rewrites work on. Its sizes are Dims, so it stands for the model at every input
// shape that passes its guards. Specialise() turns it into the concrete Graph that backends are given.
#pragma once

#include "graph/ir/Graph.hpp"
#include "graph/sizes/ShapeEnv.hpp"

namespace ulna
{

struct SymNode
{
    SymOperation operation;
    ValueIds inputs;
    ValueIds outputs;
    Origins origins;       ///< As Node's.
    bool isStrict = false; ///< See Operation::IsStrict().

    LayerKind Kind() const { return operation.GetKind(); }
    const std::string& Name() const { return origins.front()->name; }
    std::string Describe() const { return origins.front()->Describe(); }
};

struct SymValue
{
    SymInfo info;
    ValueName name;
    ConstantPtr constant = {};     ///< Its shape is constant too.
    bool standsForFloat16 = false; ///< As Value's.
    /// Set for a *size tensor*: a few int32 or int64 elements that are expressions, such as a model's own shape
    /// arithmetic gives. It has no producer. If a layer reads it, the engine fills it in. An empty tensor whose shape
    /// is not constant is a size tensor too.
    SizeElements elements = {};
    /// Set for the output of a layer that depends on nothing but sizes and constants, such as a causal mask. It is that
    /// layer as it was added, so that the value can be worked out if lowering needs it.
    std::shared_ptr<const SymNode> fromSizes = {};

    /// Whether its elements follow from the sizes, with no run.
    bool IsKnown() const { return constant || elements || fromSizes; }
};

/// Each graph output is produced by a node, and appears only once in `outputs`.
struct SymGraph
{
    std::shared_ptr<ShapeEnv> env = std::make_shared<ShapeEnv>();
    std::vector<SymValue> values;
    std::vector<SymNode> nodes; ///< Each comes after those whose outputs it reads.
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;

    ValueId AddValue(SymValue&& value);
    /// Drops the values that nothing uses, and renumbers the rest. After that, SymValue::fromSizes is only a flag.
    void Compact();
    /// Throws RuntimeException unless every value is made before it is read, and every node keeps to its rule.
    void Check() const;
    /// The distinct expressions that its layers depend on. Two runs in which they agree can use the same plan
    /// unchanged.
    std::vector<Dim> ListSizes() const;
};

} // namespace ulna
