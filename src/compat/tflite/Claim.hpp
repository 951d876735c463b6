#pragma once

#include "compat/tflite/NodeGroup.hpp"
#include "compat/tflite/Session.hpp"

#include <map>
#include <set>

namespace armnnDelegate
{

/// Which nodes of one subgraph the delegate takes. The interpreter then joins them into as few partitions as it can.
class Claim
{
public:
    /// It takes each node that the session's backends can run by itself, with the shapes that follow from the
    /// subgraph's inputs. The interpreter has not inferred those yet, and the file's own may be stale or missing.
    Claim(TfLiteContext& context, const Session& session);

    /// Their number and then their indices, which is the layout of an IntArray.
    const TfLiteIntArray* GetNodes() const { return reinterpret_cast<const TfLiteIntArray*>(m_Taken.data()); }
    /// The indices of the other nodes, by the reason for leaving them.
    const std::map<std::string, std::vector<int>>& GetLeft() const { return m_Left; }

    NodeGroup MakeGroup(const TfLiteDelegateParams& partition) const;

private:
    void Consider(int index, const Session& session);
    /// Throws if the backends cannot run the node, which is the group's last.
    void Validate(const NodeGroup& group, const Session& session);
    ulna::TensorShape GetBestShape(int tensor) const;
    /// Shapes for the node's inputs, in which an open size is that of another input. Empty if no size is open.
    Shapes GuessOpenSizes(const Operator& node) const;
    void FindNeededOutside(std::span<const int> plan);
    /// Adds a node after the nodes that compute its weights.
    void AddWithWeights(int index, std::set<int>& added, std::vector<Operator>& operators) const;

    TfLiteContext& m_Context;
    std::vector<int> m_Taken = {0};
    std::map<int, Operator> m_Operators; ///< Of the nodes that it takes.
    std::map<std::string, std::vector<int>> m_Left;
    Shapes m_Inferred; ///< For the outputs of the nodes that it takes.
    /// Weights that a node computes from constants, as DEQUANTIZE does from float16, each with that node. Every
    /// partition that reads one has the node too, so that it can pack the weight once.
    std::map<int, int> m_Weights;
    std::set<int> m_NeededOutside; ///< The tensors that the caller, or a node that is left, reads.
};

} // namespace armnnDelegate
