// Decides which layers run depth-first, as the stages of workloads/Bands, and what rings they need.
#pragma once

#include "backends/cpu/workloads/Image.hpp"

#include <ulna/backends/Layer.hpp>

namespace ulna::cpu
{

constexpr std::size_t MaxStages = 8;

/// A layer as a stage: what it costs, and the ring of its input's rows that it reads if it is not the first.
struct RowLayerShape
{
    RowLayerShape(const Layer& layer, const Kernels& kernels);

    /// The input's rows [first, last) that the rows [begin, end) need.
    std::pair<Size, Size> InputRows(Size begin, Size end) const;

    Size RingBytes() const { return ringRows * ringRowStride * Size{sizeof(float)}; }
    /// In floats, as if the ring were the whole tensor.
    ByteStrides RingStrides() const { return {inputHeight * ringRowStride, ringRowStride, ringPixelStride, 1}; }
    /// What to add to those strides' offsets, where a row lies at some place in the ring.
    Size RingShift(Size image, Size row, Size place) const
    {
        return (place - image * inputHeight - row) * ringRowStride;
    }

    WindowAxis window; ///< Down the image.
    Size inputHeight;
    Size height;
    double inputBytes;
    double weightBytes = 0;
    double cyclesPerRow;
    Size rowsAtOnce;
    Size ringRows;
    Size ringPixelStride;
    Size ringRowStride;
};

/// The first input that is as large as an elementwise layer's result. For other layers it is 0.
std::size_t SourceOf(const Layer& layer);

bool CanStartBands(const Layer& layer, const Kernels& kernels);
bool CanContinueBands(const Layer& layer, ValueId source);

/// Cuts a line of layers, each of which could continue the one before, into the groups that are modelled to be
/// quickest. Returns their lengths. The results do not depend on the cuts.
std::vector<std::size_t> CutIntoBands(const std::vector<const Layer*>& line, const Kernels& kernels, Size threads);

} // namespace ulna::cpu
