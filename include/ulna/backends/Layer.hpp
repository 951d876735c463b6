#pragma once

#include <ulna/backends/Constant.hpp>
#include <ulna/backends/Operation.hpp>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace ulna
{

/// Names a tensor within one graph: layers are connected where an output and an input have the same id.
using ValueId = std::uint32_t;

/// One input or output of a layer.
struct Port
{
    ValueId value = 0;
    TensorInfo info;
    ConstantPtr constant = {}; ///< Set for an input whose elements are known before any run.
};

/// A layer as backends see it. It is a self-contained copy, which a backend may keep.
///
///     if (const auto* convolution = layer.As<ulna::ConvolutionDescriptor>())
///     {
///         const ulna::Port& weights = layer.GetInputs()[1];
///         const bool canPackOnce = weights.constant && convolution->groups == 1;
///     }
class Layer
{
public:
    Layer(Operation operation, std::string name, std::vector<Port> inputs, std::vector<Port> outputs,
          std::vector<Layer> parts = {})
        : m_Operation(std::move(operation)), m_Name(std::move(name)), m_Inputs(std::move(inputs)),
          m_Outputs(std::move(outputs)), m_Parts(std::move(parts))
    {}

    const Operation& GetOperation() const { return m_Operation; }
    LayerKind GetKind() const { return m_Operation.GetKind(); }
    /// Null if the layer is of another kind.
    template <typename Descriptor>
    const Descriptor* As() const
    {
        return m_Operation.As<Descriptor>();
    }

    /// The name comes from the model's file, so it may contain any bytes.
    const std::string& GetName() const { return m_Name; }
    const std::vector<Port>& GetInputs() const { return m_Inputs; }
    const std::vector<Port>& GetOutputs() const { return m_Outputs; }

    /// The layers that a Fused or PreCompiled layer stands for, in running order. Its inputs are the values that they
    /// take from outside, once each, in order of first use; its outputs are those of theirs that are used outside.
    const std::vector<Layer>& GetParts() const { return m_Parts; }

    /// For giving a layer new sizes in place, as the engine does before IWorkload::Resize().
    std::vector<Port>& GetInputs() { return m_Inputs; }
    std::vector<Port>& GetOutputs() { return m_Outputs; }
    std::vector<Layer>& GetParts() { return m_Parts; }

private:
    Operation m_Operation;
    std::string m_Name;
    std::vector<Port> m_Inputs;
    std::vector<Port> m_Outputs;
    std::vector<Layer> m_Parts;
};

} // namespace ulna
