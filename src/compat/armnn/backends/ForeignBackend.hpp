// A *foreign* backend is one that is written for Arm NN. This is what the parts of its adapter share.
#pragma once

#include "compat/armnn/Network.hpp"

#include <armnn/backends/IBackendInternal.hpp>

namespace armnn
{

/// What Optimize() was asked for.
struct ForeignOptions
{
    ModelOptions model = {};
    bool importsInputs = false;
    bool exportsOutputs = false;
};

/// Primitives as Arm NN's layers, after the backend's own substitutions. The network's layers are sorted, and its
/// inputs and outputs have their places as binding ids.
struct ForeignSubgraph
{
    NetworkImpl network;
    std::vector<ulna::ValueId> inputs;
};

/// A foreign backend, with the options of one network.
class ForeignBackend
{
public:
    ForeignBackend(std::shared_ptr<IBackendInternal> given, ForeignOptions chosen);

    /// Why the backend cannot take the primitive. Empty if it can.
    std::string FindUnsupportedReason(const ulna::Layer& primitive) const;

    /// Raises the primitives, and has the backend optimize them. If it reports some as failed, this throws
    /// UnimplementedException, and they are unsupported from then on.
    std::shared_ptr<const ForeignSubgraph> Optimize(ulna::Span<ulna::Layer> primitives,
                                                    ulna::Span<ulna::ValueId> outputs) const;
    /// How many primitives have failed so far.
    std::size_t CountFailures() const;

    const std::shared_ptr<IBackendInternal> backend;
    const ForeignOptions options;

private:
    /// It is the same each time that a model is compiled.
    using PrimitiveKey = std::pair<std::string, ulna::ValueId>;
    static PrimitiveKey KeyOf(const ulna::Layer& primitive);

    std::string Veto(const layers::GraphLayer& layer, const std::vector<TensorInfo>& inputs) const;
    SubgraphView MakeView(const NetworkImpl& network) const;

    ILayerSupportSharedPtr m_Support;
    mutable std::mutex m_Mutex; ///< Guards the next member.
    mutable std::set<PrimitiveKey> m_Failed;
};

} // namespace armnn
