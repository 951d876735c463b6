#pragma once

#include "backends/cpu/workloads/gemm/IntegerProduct.hpp"

namespace ulna::cpu
{

/// What the workloads of convolutions and matrix products on integers share.
class IntegerWorkload : public CpuWorkload
{
protected:
    IntegerWorkload(const Setup& setup, IntegerProduct::Terms terms)
        : CpuWorkload(setup), m_Terms(std::move(terms)), m_Weights(setup.op.Constant(1)),
          m_Input(setup.op.Input(0).info), m_ResidualSlot(setup.op.residualSlot)
    {
        if (setup.op.slots.size() == 4)
            m_OffsetSlot = setup.op.Slot(2);
        else
            PackInputsFrom(setup.op, m_Weights ? 1 : 2);
        if (m_OffsetSlot && m_Weights)
            PackInput(1);
    }

    /// In elements.
    OperandStrides ReadStrides()
    {
        m_SourceBytes = static_cast<Size>(SpanBytes(m_Input, InputStrides(0)));
        return {InputStrides(0, GetDataTypeSize(m_Input.GetDataType())), OutputStrides(m_Terms.resultSize),
                m_ResidualSlot ? InputStrides(*m_ResidualSlot) : ByteStrides{}};
    }

    std::shared_ptr<const void> PackBytes(const std::string& packing, Size bytes,
                                          const std::function<void(std::int8_t*, const Byte*)>& fill) const
    {
        return Pack({m_Weights}, "integer panels " + packing, DivideUp(bytes, FloatSize), [&](float* packed) {
            fill(reinterpret_cast<std::int8_t*>(packed), static_cast<const Byte*>(m_Weights->Read().get()));
        });
    }

    IntegerProduct::Addresses AddressesWith(const void* packed) const
    {
        const auto* source = Input<std::byte>(0);
        int offset = m_Input.GetQuantizationOffset();
        if (m_OffsetSlot)
            offset = m_Terms.source == Stored::Signed8 ? int{*Input<std::int8_t>(*m_OffsetSlot)}
                                                       : *Input<Byte>(*m_OffsetSlot);
        return {source,
                source + m_SourceBytes,
                offset,
                Output<std::byte>(),
                m_ResidualSlot ? Input<Byte>(*m_ResidualSlot) : nullptr,
                static_cast<const std::int8_t*>(packed),
                m_Scratch,
                m_ScratchEach};
    }

    const IntegerProduct::Terms m_Terms;
    const ConstantPtr m_Weights;
    Size m_ScratchEach = 0;

private:
    const TensorInfo m_Input;
    const std::optional<unsigned> m_ResidualSlot;
    std::optional<unsigned> m_OffsetSlot; ///< Of the data's offset, if that comes at run time.
    Size m_SourceBytes = 0;
};

/// Null, with the terms left as they are, unless the convolution is depthwise and its sums fit in 32 bits.
WorkloadPtr TryIntegerDepthwise(const Setup& setup, IntegerProduct::Terms& terms);
/// The same for one of those on bytes, if the level's quads suit it.
WorkloadPtr TryDotDepthwise(const Setup& setup, IntegerProduct::Terms& terms);

} // namespace ulna::cpu
