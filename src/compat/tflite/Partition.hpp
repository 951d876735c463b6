#pragma once

#include "compat/tflite/NodeGroup.hpp"
#include "compat/tflite/Session.hpp"

#include <ulna/Engine.hpp>

namespace armnnDelegate
{

/// The kernel that runs one group of delegated nodes. It reads and writes the interpreter's tensors in place.
class Partition
{
public:
    Partition(std::shared_ptr<Session> session, NodeGroup group)
        : m_Session(std::move(session)), m_Group(std::move(group))
    {}
    ~Partition() { Unload(); }
    Partition(const Partition&) = delete;
    Partition& operator=(const Partition&) = delete;

    /// The interpreter calls this whenever an input may have a new shape. It gives the outputs their shapes, or makes
    /// them dynamic if only a run can tell those.
    void Prepare(TfLiteContext& context);
    void Invoke(TfLiteContext& context);

private:
    /// Follows the shapes that the inputs have now, and returns whether that tells the outputs' shapes.
    bool Adapt(TfLiteContext& context);
    void Unload();
    void BindInputs(const TfLiteContext& context);

    std::shared_ptr<Session> m_Session;
    NodeGroup m_Group;
    std::optional<armnn::NetworkId> m_Network;
    ulna::Engine* m_Engine = nullptr;
    bool m_IsDynamic = false;
    std::vector<ulna::TensorInfo> m_InputInfos;
    std::vector<ulna::TensorInfo> m_OutputInfos;
    /// For each input that is a variable tensor, a copy of it, since the run writes the tensor itself.
    std::vector<ulna::OwnedTensor> m_States;
    // These keep their capacity from run to run.
    std::vector<ulna::ConstTensor> m_Inputs;
    std::vector<ulna::Tensor> m_Outputs;
};

} // namespace armnnDelegate
