#pragma once

#include <ulna/backends/Layer.hpp>
#include <ulna/backends/Workload.hpp>

#include <cstdint>
#include <vector>

namespace ulna::c_api
{

/// An int8 convolution or matrix product, with the rounding that FixedPoint.hpp explains. Each channel's scale, which
/// is inputScale * weightScale / outputScale, is written as multiplier / 2^31 / 2^shift. Both divisions round halves
/// up:
///
///     result = round(round(sum * multiplier / 2^31) / 2^shift) + outputOffset
///
/// The exception is the channels of a depthwise convolution that follow its last whole set of 8. TensorFlow Lite has
/// scalar code for them, whose second division rounds halves away from zero. A matrix product is taken as a 1 x 1
/// convolution over its rows.
class FixedPointWorkload final : public ReplaceableWorkload<OperationQueueDescriptor>
{
public:
    static bool Takes(const Layer& layer);

    FixedPointWorkload(const Layer& layer, const QueueDescriptor& handles, const WorkloadInfo& info);

    void PostAllocationConfigure() override;
    void Execute() const override;
    bool ReadsInputHandle(unsigned slot) const override { return slot == 0; }
    std::string GetKernelName() const override { return "fixed-point"; }
    Precision GetPrecision() const override { return {.steps = 1}; }

private:
    struct Image
    {
        unsigned batch, height, width, channels;
    };

    struct Channel
    {
        std::int32_t bias;
        std::int64_t multiplier;
        int shift; ///< Negative for a scale of 1 or more, by which the sum is first shifted left.
    };

    static Image AsImage(const TensorInfo& info, bool isMatrix);
    void GatherPatch(const std::int8_t* image, unsigned y, unsigned x) const;
    void ComputePixel(std::int8_t* output) const;

    const Layer m_Layer;
    ConvolutionDescriptor m_Convolution;
    Image m_Input;
    Image m_Output;
    unsigned m_KernelHeight = 1;
    unsigned m_KernelWidth = 1;
    std::size_t m_Depth; ///< The terms of one sum, rounded up to whole blocks. The extra ones are zeros.

    std::vector<Channel> m_Channels;
    std::vector<std::int16_t> m_Weights;       ///< [output channel, depth]
    mutable std::vector<std::int16_t> m_Patch; ///< [group, depth]: the inputs of one pixel, less their offset.
};

} // namespace ulna::c_api
