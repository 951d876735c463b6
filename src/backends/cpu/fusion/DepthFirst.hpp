// Runs layers on images depth-first: each *stage* makes a few rows at a time, as the next one asks for them. Between
// two stages each thread has a ring of those rows, which stays in its cache, and the whole tensor never exists.
#pragma once

#include "backends/cpu/workloads/Workloads.hpp"

namespace ulna::cpu
{

/// The rows [begin, end) of one image of a stage's result. An element lies at its operand's address, plus the shift,
/// plus the offset that the strides give it.
struct Band
{
    Operands operands;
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

class RowLayer
{
public:
    virtual ~RowLayer() = default;

    const std::string& GetName() const { return m_Name; }
    Size ScratchEach() const { return m_ScratchEach; }

    /// Packs the weights.
    virtual void Configure(const OperandStrides& strides) = 0;
    virtual void Compute(const Band& band) const = 0;

protected:
    std::string m_Name;
    Size m_ScratchEach = 0; ///< The bytes that each thread needs.
};

/// For a depthwise convolution or a pooling.
std::unique_ptr<RowLayer> MakeWindowRowLayer(const CpuWorkload& owner, const FusedOp& op);
/// With the window of the fused op's layer, and float32 terms of the caller's.
std::unique_ptr<RowLayer> MakeDepthwiseRowLayer(const CpuWorkload& owner, const FusedOp& op, ConstantPtr weights,
                                                ConstantPtr bias, const Epilogue& epilogue);
/// For a unary or binary layer, whose input `source` has the result's shape. Any other is its side operand.
std::unique_ptr<RowLayer> MakeElementwiseRowLayer(const Kernels& kernels, const FusedOp& op, std::size_t source);
/// About how long such a layer takes, or 0 if it has no kernel.
double CyclesPerVector(const Layer& layer);

} // namespace ulna::cpu
