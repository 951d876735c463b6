// Decides which layers run depth-first, as the chains of DepthFirst.hpp, and how large their line buffers are.
#pragma once

#include "backends/cpu/workloads/Image.hpp"
#include "internal/SmallVector.hpp"

#include <ulna/backends/Layer.hpp>

namespace ulna::cpu
{

constexpr std::size_t MaxChainLength = 8;

/// A layer in a chain: what it costs, and the line buffer that it reads unless it is the first.
struct RowLayerShape
{
    RowLayerShape(const Layer& layer, const Kernels& kernels);
    /// Follows a resize of the layer, which may be weight-only.
    void Adapt(const Layer& layer);

    /// The input's rows [first, last) that the rows [begin, end) need.
    std::pair<Size, Size> InputRows(Size begin, Size end) const;

    Size BufferBytes() const { return bufferRows * bufferRowStride * elementBytes; }
    /// In elements, as if the line buffer were the whole tensor.
    ByteStrides BufferStrides() const { return {inputHeight * bufferRowStride, bufferRowStride, bufferPixelStride, 1}; }
    /// What to add to the offsets from those strides, if `row` of `image` lies at row `place` of the line buffer.
    Size BufferShift(Size image, Size row, Size place) const
    {
        return (place - image * inputHeight - row) * bufferRowStride;
    }

    Size elementBytes; ///< In the line buffer, which holds floats even for a quantized layer.
    WindowAxis window; ///< Down the image.
    Size inputHeight;
    Size height;
    double inputBytes;
    double weightBytes = 0;
    double cyclesPerRow;
    Size rowsAtOnce;
    Size bufferRows;
    Size bufferPixelStride;
    Size bufferRowStride;

private:
    Size m_Lanes;
    bool m_HasWindow;
    double m_CyclesPerVector = 1;
};

/// The first input that is as large as an elementwise layer's result. For other layers it is 0.
std::size_t SourceOf(const Layer& layer);

bool CanStartChain(const Layer& layer, const Kernels& kernels);
bool CanContinueChain(const Layer& layer, ValueId source, const Kernels& kernels);
/// For a convolution in two dimensions. One that is a GEMM cannot continue a chain if it has any.
bool HasPadding(const Layer& layer);
/// Whether a tensor was too small for fusion to matter when the chains were cut, and has now grown so far that it comes
/// from memory. New cuts are then likely to be much better.
bool HasOutgrownCuts(double bytesAtFirst, double bytes, Size threads);

/// Cuts a chain, in which each layer could continue the one before, into the shorter chains that are modelled to be
/// quickest. Returns their lengths. The results do not depend on the cuts.
SmallVector<std::size_t, 4> CutChain(Span<const Layer*> chain, const Kernels& kernels, Size threads);

} // namespace ulna::cpu
