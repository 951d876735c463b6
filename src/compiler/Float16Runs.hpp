// Gives float16 layers back to the backends that compute in float16.
//
// The rewrites work on float32, and flag the values that the model has as float16 (Value::standsForFloat16). A layer
// whose float tensors are all flagged has a float16 form, which placement offers before the float32 one. Each flagged
// value that such a layer touches gets a float16 twin, and a Convert joins the two wherever both are needed.
#pragma once

#include "graph/ir/Constants.hpp"
#include "graph/ir/Graph.hpp"

#include <unordered_map>

namespace ulna
{

class Float16Runs
{
public:
    Float16Runs(Graph& graph, ConstantFolder folder);

    /// The layer with float16 in place of float32, under the same value ids. Nothing if it has no such form.
    /// With `rounds`, values that are not flagged are narrowed too.
    std::optional<Layer> Narrow(const Layer& layer, bool rounds = false) const;
    /// The float16 twin of a value, for a node that has been placed in its float16 form.
    ValueId TwinOf(ValueId value, const Node& node);
    /// Call it once, after all nodes are placed. The nodes that it adds are not placed yet.
    void AddConversions();

private:
    /// The two values that a Convert joins, in whichever direction turns out to be needed.
    struct Pair
    {
        ValueId wide;
        ValueId half;
        Origins origins;
    };

    Graph& m_Graph;
    ConstantFolder m_Folder;
    std::unordered_map<ValueId, NodeId> m_Converts; ///< For a flagged value, a Convert between it and float16.
    std::unordered_map<ValueId, ValueId> m_Twins;
    std::vector<Pair> m_Pairs;
    std::vector<bool> m_IsReplaced; ///< For each node, whether it is a Convert that a pair stands for.
};

} // namespace ulna
