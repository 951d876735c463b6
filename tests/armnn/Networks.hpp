// Building small networks through Arm NN's API, and running them.
#pragma once

#include "support/Expect.hpp"

#include <armnn/ArmNN.hpp>

namespace armnn
{

using Floats = std::vector<float>;
inline const TensorInfo Pair({2}, DataType::Float32);

/// Sets the source's info, and returns the layer.
inline IConnectableLayer* Join(IOutputSlot& source, IConnectableLayer* layer, unsigned slot = 0,
                               const TensorInfo& info = Pair)
{
    source.SetTensorInfo(info);
    source.Connect(layer->GetInputSlot(slot));
    return layer;
}

inline IOutputSlot& Out(IConnectableLayer* layer, unsigned slot = 0) { return layer->GetOutputSlot(slot); }

class ArmnnNetwork : public testing::Test
{
protected:
    IOptimizedNetworkPtr Optimized() const { return Optimize(*net, backends, runtime->GetDeviceSpec(), options); }

    /// The inputs have the ids from 0, and the one output has the id 0.
    Floats Run(const std::vector<Floats>& inputs) const
    {
        NetworkId id = 0;
        EXPECT_EQ(runtime->LoadNetwork(id, Optimized()), Status::Success);
        InputTensors tensors;
        for (LayerBindingId k = 0; k < std::ssize(inputs); ++k)
            tensors.emplace_back(k, ConstTensor(runtime->GetInputTensorInfo(id, k), inputs[tensors.size()]));
        const TensorInfo info = runtime->GetOutputTensorInfo(id, 0);
        Floats result(info.GetNumElements());
        EXPECT_EQ(runtime->EnqueueWorkload(id, tensors, {{0, Tensor(info, result.data())}}), Status::Success);
        return result;
    }

    std::vector<BackendId> backends = {"CpuAcc", "CpuRef"};
    OptimizerOptionsOpaque options;
    IRuntimePtr runtime = IRuntime::Create({});
    INetworkPtr net = INetwork::Create();
};

} // namespace armnn
