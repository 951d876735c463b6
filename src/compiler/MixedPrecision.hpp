// Which float32 layers are offered in float16, where the user has asked for that precision and a backend takes it.
//
// Convolutions and matrix products gain most, so they always are. Another layer *follows* only if all its inputs are in
// float16 already, so a sum that a float32 layer feeds, such as a transformer's residual, stays in float32. It must
// also be one that seldom leaves the range of float16, and must lead to another convolution or matrix product, so that
// the arithmetic at the end of a model stays in float32. Norms, softmax, reductions and strict layers never follow.
#pragma once

#include "graph/ir/Graph.hpp"

namespace ulna
{

class MixedPrecision
{
public:
    explicit MixedPrecision(const Graph& graph);

    /// Ask for the nodes in their order.
    bool Suits(const Node& node) const;
    /// Notes that a backend has taken the float16 form of the node, which still has its float32 values.
    void Take(const Node& node);

private:
    const Graph& m_Graph;
    // For each value.
    std::vector<bool> m_LeadsToGemm;
    std::vector<bool> m_IsRounded;
};

} // namespace ulna
