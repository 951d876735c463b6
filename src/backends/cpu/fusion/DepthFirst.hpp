// Depth-first fusion. A *chain* of layers on images runs a few rows at a time: each layer computes rows only as the
// next one asks for them. Between two layers each thread has a *line buffer*, a ring of those rows that stays in its
// cache, and the whole tensor never exists.
//
//     input -> [1 x 1] -> line buffer -> [3 x 3 depthwise] -> line buffer -> [1 x 1] -> output
//                         rows y-1..y+1                       row y
//
// A depthwise convolution or a pooling that is not fused runs as a chain of one layer.
#pragma once

#include "backends/cpu/workloads/Workloads.hpp"

namespace ulna::cpu
{

/// The rows [begin, end) of one image of a layer's result. An element lies at its operand's address, plus the shift,
/// plus the offset that the strides give it. The shifts move rows to their places in a line buffer.
struct RowRange
{
    OperandsOf<void> operands;
    Size sourceShift;
    Size resultShift;
    /// The source's rows from this one on lie `wrapOffset` earlier.
    Size wrapRow;
    Size wrapOffset;
    Size image;
    Size begin;
    Size end;
    std::byte* scratch; ///< The thread's.
};

/// A layer that can compute any range of its output rows. It is set up in the same steps as a CpuWorkload.
class RowLayer
{
public:
    virtual ~RowLayer() = default;

    virtual std::string GetName() const = 0;
    Size ScratchEach() const { return m_ScratchEach; }

    virtual bool Adapt(const Layer& head) = 0;
    virtual void PackWeights() {}
    virtual void Configure(const OperandStrides& strides) = 0;
    virtual void Compute(const RowRange& range) const = 0;

protected:
    Size m_ScratchEach = 0; ///< The bytes that each thread needs.
};

/// For a depthwise convolution or a pooling.
std::unique_ptr<RowLayer> MakeWindowRowLayer(const CpuWorkload& owner, const FusedOp& op);
/// The bare sums of a float depthwise convolution, with the op's window and the caller's weights. It takes a whole
/// vector at each pixel, however few the channels are. So a vector must be readable from each input pixel on, and the
/// result's pixels must be at least that far apart.
std::unique_ptr<RowLayer> MakeDepthwiseSums(const CpuWorkload& owner, const FusedOp& op, ConstantPtr weights);
/// For a unary or binary layer, whose input `source` has the result's shape. Any other is its side operand.
std::unique_ptr<RowLayer> MakeElementwiseRowLayer(const CpuWorkload& owner, const FusedOp& op, std::size_t source);
/// About how long such a layer takes. It is 0 for any other layer, and for a function that has no kernel.
double CyclesPerVector(const Layer& layer);

} // namespace ulna::cpu
