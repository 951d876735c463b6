#pragma once

#include "backends/cpu/workloads/conv/ImageConvolution.hpp"
#include "backends/cpu/workloads/gemm/GemmFormat.hpp"

namespace ulna::cpu
{

/// What the workloads of quantized depthwise convolutions share.
class IntegerDepthwise : public ImageConvolution
{
protected:
    IntegerDepthwise(const Setup& setup, Requantizer requantizer)
        : ImageConvolution(setup), m_Requantizer(std::move(requantizer))
    {}

    const Requantizer m_Requantizer;
};

/// For 8-bit tensors. Null, with the requantizer left as it is, unless the level's dot products suit the layer.
WorkloadPtr TryDotDepthwise(const Setup& setup, Requantizer& requantizer);

} // namespace ulna::cpu
