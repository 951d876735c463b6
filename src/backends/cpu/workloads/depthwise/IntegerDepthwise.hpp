#pragma once

#include "backends/cpu/workloads/Image.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/gemm/GemmFormat.hpp"

namespace ulna::cpu
{

/// What the workloads of quantized depthwise convolutions share.
class IntegerDepthwise : public CpuWorkload
{
protected:
    IntegerDepthwise(const Setup& setup, Requantizer requantizer)
        : CpuWorkload(setup), m_Requantizer(std::move(requantizer)), m_Weights(setup.op.Constant(1)),
          m_Input(setup.op.Input(0).info), m_Output(setup.op.head.GetOutputs()[0].info),
          m_Y(WindowAlong(setup.op.head, 0)), m_X(WindowAlong(setup.op.head, 1)), m_In(m_Input.GetShape()),
          m_Out(m_Output.GetShape())
    {
        PackInputsFrom(setup.op, 1);
    }

    /// Gives the images their strides, in elements.
    void ReadStrides()
    {
        m_In = Image(m_Input.GetShape(), InputStrides(0, GetDataTypeSize(m_Input.GetDataType())));
        m_Out = Image(m_Output.GetShape(), OutputStrides(GetDataTypeSize(m_Output.GetDataType())));
    }

    const Requantizer m_Requantizer;
    const ConstantPtr m_Weights;
    const TensorInfo m_Input;
    const TensorInfo m_Output;
    const WindowAxis m_Y;
    const WindowAxis m_X;
    Image m_In;
    Image m_Out;
    Size m_ScratchEach = 0;
    std::shared_ptr<const void> m_Packed;
};

/// For 8-bit tensors. Null, with the requantizer left as it is, unless the level's dot products suit the layer.
WorkloadPtr TryDotDepthwise(const Setup& setup, Requantizer& requantizer);

} // namespace ulna::cpu
