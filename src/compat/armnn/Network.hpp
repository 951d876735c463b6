// The implementations of INetwork, IConnectableLayer and the slots.
#pragma once

#include "readers/armnn/ops/LayerGraph.hpp"

#include <armnn/INetwork.hpp>
#include <ulna/Model.hpp>

#include <mutex>
#include <set>

namespace armnn
{

class NetworkLayer;
struct OutputSlot;

struct InputSlot final : IInputSlot
{
    InputSlot(NetworkLayer& layer, unsigned slot) : owner(layer), index(slot) {}

    const IOutputSlot* GetConnection() const override;
    IOutputSlot* GetConnection() override;
    const IConnectableLayer& GetOwningIConnectableLayer() const override;
    IConnectableLayer& GetOwningIConnectableLayer() override;
    unsigned GetSlotIndex() const override { return index; }
    void SetTensorInfo(const TensorInfo& tensor) override;
    const TensorInfo& GetTensorInfo() const override;
    bool IsTensorInfoSet() const override;
    bool IsTensorInfoOverridden() const override { return info.has_value(); }

    /// Leaves its source for this one, which may be null, or of another network.
    void Reconnect(OutputSlot* newSource);

    NetworkLayer& owner;
    unsigned index;
    OutputSlot* source = nullptr;
    std::optional<TensorInfo> info;
};

struct OutputSlot final : IOutputSlot
{
    OutputSlot(NetworkLayer& layer, unsigned slot) : owner(layer), index(slot) {}

    unsigned GetNumConnections() const override { return static_cast<unsigned>(readers.size()); }
    const IInputSlot* GetConnection(unsigned connection) const override { return Reader(connection); }
    IInputSlot* GetConnection(unsigned connection) override { return Reader(connection); }
    int Connect(IInputSlot& destination) override;
    void Disconnect(IInputSlot& destination) override;
    void SetTensorInfo(const TensorInfo& tensor) override;
    const TensorInfo& GetTensorInfo() const override;
    bool IsTensorInfoSet() const override { return info.has_value(); }
    unsigned CalculateIndexOnOwner() const override { return index; }
    LayerGuid GetOwningLayerGuid() const override;
    const IConnectableLayer& GetOwningIConnectableLayer() const override;
    IConnectableLayer& GetOwningIConnectableLayer() override;

    NetworkLayer& owner;
    unsigned index;
    std::vector<InputSlot*> readers;
    std::optional<TensorInfo> info;

private:
    InputSlot* Reader(unsigned connection) const;
};

class NetworkLayer final : public IConnectableLayer
{
public:
    NetworkLayer(NetworkImpl& owner, std::size_t place, layers::LayerSpec layer);
    NetworkLayer(const NetworkLayer&) = delete;

    const char* GetName() const override { return spec.name.c_str(); }
    LayerGuid GetGuid() const override { return guid; }
    LayerType GetType() const override { return spec.type; }
    const BaseDescriptor& GetParameters() const override { return *spec.parameters; }
    ConstantTensors GetConstantTensorsByRef() override { return {tensors.begin(), tensors.end()}; }
    ImmutableConstantTensors GetConstantTensorsByRef() const override { return {tensors.begin(), tensors.end()}; }
    unsigned GetNumInputSlots() const override { return static_cast<unsigned>(inputs.size()); }
    unsigned GetNumOutputSlots() const override { return static_cast<unsigned>(outputs.size()); }
    const IInputSlot& GetInputSlot(unsigned slot) const override { return inputs[Checked(slot, true)]; }
    IInputSlot& GetInputSlot(unsigned slot) override { return inputs[Checked(slot, true)]; }
    const IOutputSlot& GetOutputSlot(unsigned slot) const override { return outputs[Checked(slot, false)]; }
    IOutputSlot& GetOutputSlot(unsigned slot) override { return outputs[Checked(slot, false)]; }
    std::vector<TensorShape> InferOutputShapes(const std::vector<TensorShape>& inputShapes) const override;
    void ExecuteStrategy(IStrategy& strategy) const override;
    void BackendSelectionHint(Optional<BackendId>) override {}
    void SetBackendId(const BackendId& id) override { backend = id; }

    layers::Declared GetDeclared() const;

    NetworkImpl& network;
    const std::size_t index; ///< Its position in the network's layers.
    layers::LayerSpec spec;
    LayerGuid guid;
    LayerBindingId binding = 0;
    BackendId backend = Compute::CpuAcc; ///< Only IWorkloadFactory::IsLayerSupported() reads it.
    /// The handles that hold the memory of the spec's constants.
    std::vector<std::shared_ptr<ConstTensorHandle>> tensors;
    // These two vectors are never resized, so pointers to slots stay valid.
    std::vector<InputSlot> inputs;
    std::vector<OutputSlot> outputs;

private:
    unsigned Checked(unsigned slot, bool isInput) const;
};

/// The layers as plain data, in the same order. A slot that reads a layer outside the list is not connected.
layers::LayerGraph DescribeLayers(ulna::Span<const NetworkLayer*> list);

/// The model behind a network that a parser made.
struct ParsedModel
{
    ulna::Model model;
    /// As written, such a model has a Transpose on each side of each convolution.
    bool isChannelsFirst;
};

class NetworkImpl final : public INetwork
{
public:
    static NetworkImpl& Of(INetwork& network) { return static_cast<NetworkImpl&>(network); }
    static const NetworkImpl& Of(const INetwork& network) { return static_cast<const NetworkImpl&>(network); }

    NetworkLayer& AddLayer(layers::LayerSpec spec);
    NetworkLayer& AddInputOrOutput(LayerType type, LayerBindingId id, const char* name);
    /// Throws UnimplementedException if the network wraps a parsed model.
    void RequireEditable() const;

    /// Adds the graph's layers, with handles on their constants.
    void AddLayers(const layers::LayerGraph& graph);
    layers::LayerGraph Describe() const;

    /// The layers in the order in which ExecuteStrategy() visits them. Throws GraphValidationException for a cycle.
    std::vector<const NetworkLayer*> Sort() const;

    std::vector<std::unique_ptr<NetworkLayer>> layers;
    bool infersShapes = false; ///< An output slot may lack its info, or some sizes.
    /// For a network that a parser made. Its layers are then the inputs, one PreCompiled layer, and the outputs.
    std::optional<ParsedModel> parsed;

private:
    /// A parsed network as Arm NN's layers. It is made on first use, because it holds all the weights in memory.
    const NetworkImpl& GetRaised() const;

    friend class INetwork;
    mutable std::once_flag m_Raising;
    mutable std::unique_ptr<NetworkImpl> m_Raised;
    std::set<std::pair<LayerType, LayerBindingId>> m_Bindings;
};

} // namespace armnn
