#include "backends/cpu/workloads/gemm/weights/WeightOnlyWeights.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::cpu
{

std::optional<WeightOnlyWeights> WeightOnlyWeights::Find(const Layer& head, std::uint64_t leastWeights)
{
    const Port& port = head.GetInputs()[1];
    const TensorShape& shape = port.info.GetShape();
    const auto* matrices = head.As<MatMulDescriptor>();
    const auto* convolution = head.As<ConvolutionDescriptor>();
    const auto* transposed = head.As<TransposedConvolutionDescriptor>();
    const unsigned axis = matrices ? shape.GetNumDimensions() - (matrices->transposeB ? 2 : 1) : 0;
    const unsigned groups = convolution ? convolution->groups : transposed ? transposed->groups : 1;
    WeightOnlyWeights weights;
    weights.m_Weights = std::dynamic_pointer_cast<const DequantizedWeights>(port.constant);
    if (!weights.m_Weights || shape.GetNumElements() < leastWeights || shape[axis] / groups < LeastChannels)
        return std::nullopt;

    const Constant& scales = weights.m_Weights->GetScales();
    const Constant& zeroPoints = weights.m_Weights->GetZeroPoints();
    const std::uint64_t count = scales.GetInfo().GetNumElements();
    const bool isPerChannel = count == shape[axis] && scales.GetInfo().GetShape()[axis] == count;
    if ((count > 1 && !isPerChannel) || zeroPoints.GetInfo().GetNumElements() > 1)
        return std::nullopt;
    const float zeroPoint = *static_cast<const float*>(zeroPoints.Read().get());
    if (zeroPoint != std::trunc(zeroPoint) || std::abs(zeroPoint) > 0x1p23F)
        return std::nullopt;
    weights.m_Offset = static_cast<int>(zeroPoint) - weights.Flip();
    weights.m_ScaleMemory = scales.Read();
    weights.m_Scales = {static_cast<const float*>(weights.m_ScaleMemory.get()), count};
    // The kernels multiply the scales by powers of two, which must stay exact.
    const auto isModerate = [](float scale) { return scale == 0 || (scale > 0x1p-100F && scale < 0x1p100F); };
    return std::ranges::all_of(weights.m_Scales, isModerate) ? std::optional(std::move(weights)) : std::nullopt;
}

} // namespace ulna::cpu
