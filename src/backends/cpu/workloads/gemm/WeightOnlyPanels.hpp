#pragma once

#include "backends/cpu/workloads/gemm/Panels.hpp"
#include "backends/cpu/workloads/gemm/WeightOnlyWeights.hpp"

namespace ulna::cpu
{

/// The right side of a float product, as panels of bytes or nibbles. They serve inputs of every size: a few rows are
/// multiplied by them as they are, and more rows by float panels that are widened from them, a block at a time.
class WeightOnlyPanels
{
public:
    /// Of one matrix, in elements.
    struct Place
    {
        Size offset;
        Size columnStride;
        Size depthStride;
        Size firstChannel; ///< Whose scale and bias its first column has.
    };

    /// `weights` must outlive it.
    WeightOnlyPanels(const Kernels& kernels, const WeightOnlyWeights& weights, Size columns, Size depth);

    Size Bits() const { return m_Weights.Bits(); }
    Size Width() const { return NarrowVectors * m_Lanes; }
    Size Count() const { return (m_Columns + Width() - 1) / Width(); }
    /// In floats.
    Size PanelSize() const { return NarrowHeadRows * Width() + (m_Depth + m_Depth % 2) * Width() * Bits() / 32; }
    Size TotalSize() const { return Count() * PanelSize(); }

    /// Packs one panel to its place in `packed`. `bias` may be null.
    void Pack(float* packed, Size panel, const void* integers, bool areNibbles, const Place& place,
              const float* bias) const;

    /// As Panels::Multiply(), for up to MaxNarrowRows.
    void Multiply(GemmTile& tile, Size rows, const float* packed, Size begin, Size end) const;

    /// Writes the panels [begin, end) of `wide`, from `to` on.
    void Widen(const float* packed, const Panels& wide, Size begin, Size end, float* to) const;

private:
    const WeightOnlyWeights& m_Weights;
    const WeightOnlyKernels& m_Kernels;
    decltype(Kernels::blockedGemm) m_BlockedGemm;
    Size m_Lanes;
    Size m_Columns;
    Size m_Depth;
};

} // namespace ulna::cpu
