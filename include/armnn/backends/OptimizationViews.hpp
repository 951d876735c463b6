#pragma once

#include <armnn/INetwork.hpp>
#include <armnn/backends/SubgraphView.hpp>

#include <utility>
#include <vector>

namespace armnn
{

/// What a backend wants done with the layers of a subgraph. A layer that it does not mention is untouched.
class ULNA_API OptimizationViews
{
public:
    /// The two views have the same numbers of slots, and each slot takes the place of the one with its index.
    struct SubstitutionPair
    {
        SubgraphView m_SubstitutableSubgraph;
        SubgraphView m_ReplacementSubgraph;
    };
    using Subgraphs = std::vector<SubgraphView>;
    using Substitutions = std::vector<SubstitutionPair>;

    OptimizationViews(const NetworkOptions& options = {}) : m_Network(INetwork::Create(options)) {}

    /// The network to which the backend adds the layers of its replacements.
    INetwork* GetINetwork() { return m_Network.get(); }
    INetwork& GetINetworkRef() { return *m_Network; }

    void AddSubstitution(SubstitutionPair&& substitution) { m_Substitutions.push_back(std::move(substitution)); }
    /// These layers go to the next backend in the list.
    void AddFailedSubgraph(SubgraphView&& subgraph) { m_Failed.push_back(std::move(subgraph)); }
    void AddUntouchedSubgraph(SubgraphView&& subgraph) { m_Untouched.push_back(std::move(subgraph)); }
    /// Layers that nothing reads after the substitutions, such as constants that the backend has compiled in.
    void AddDeletedSubgraph(SubgraphView&& subgraph) { m_Deleted.push_back(std::move(subgraph)); }

    const Substitutions& GetSubstitutions() const { return m_Substitutions; }
    const Subgraphs& GetFailedSubgraphs() const { return m_Failed; }
    const Subgraphs& GetUntouchedSubgraphs() const { return m_Untouched; }
    const Subgraphs& GetDeletedSubgraphs() const { return m_Deleted; }
    Substitutions& GetSubstitutions() { return m_Substitutions; }
    Subgraphs& GetFailedSubgraphs() { return m_Failed; }
    Subgraphs& GetUntouchedSubgraphs() { return m_Untouched; }

    /// Whether each layer of the original is mentioned exactly once, and the slots of each substitution pair up.
    bool Validate(const SubgraphView& original) const;

private:
    INetworkPtr m_Network;
    Substitutions m_Substitutions;
    Subgraphs m_Failed;
    Subgraphs m_Untouched;
    Subgraphs m_Deleted;
};

} // namespace armnn
