#pragma once

#include "backends/cpu/workloads/Workloads.hpp"

namespace ulna::cpu
{

/// The base of the workloads that convolve 2-D images with constant weights in a way of their own: by Winograd's
/// method, or depthwise in integers.
class ImageConvolution : public CpuWorkload
{
protected:
    explicit ImageConvolution(const Setup& setup)
        : CpuWorkload(setup), m_Weights(setup.op.Constant(1)), m_ResidualSlot(setup.op.residualSlot),
          m_Y(WindowAlong(setup.op.head, 0)), m_X(WindowAlong(setup.op.head, 1))
    {
        // Plain integers come with their zero points, and the data's may vary.
        if (setup.op.slots.size() == 4)
            PackInput(setup.op.Slot(1));
        else
            PackInputsFrom(setup.op, 1);
    }

    bool Adapt(const Layer& layer) override
    {
        m_Y.Adapt(PartsOf(layer)[0], 0);
        m_X.Adapt(PartsOf(layer)[0], 1);
        m_In = Image(m_InputInfo.GetShape());
        m_Residual = m_Out = Image(m_OutputInfo.GetShape());
        return true;
    }

    /// Gives the images their strides, in elements.
    void Configure() override
    {
        const Size outputBytes = GetDataTypeSize(m_OutputInfo.GetDataType());
        m_In = Image(m_InputInfo.GetShape(), InputStrides(0, GetDataTypeSize(m_InputInfo.GetDataType())));
        m_Out = Image(m_OutputInfo.GetShape(), OutputStrides(outputBytes));
        if (m_ResidualSlot)
            m_Residual = Image(m_OutputInfo.GetShape(), InputStrides(*m_ResidualSlot, outputBytes));
    }

    const ConstantPtr m_Weights;
    const std::optional<unsigned> m_ResidualSlot;
    WindowAxis m_Y;
    WindowAxis m_X;
    Image m_In{m_InputInfo.GetShape()};
    Image m_Out{m_OutputInfo.GetShape()};
    Image m_Residual = m_Out;
    std::shared_ptr<const void> m_Packed;
};

} // namespace ulna::cpu
