// CpuAcc's workloads for quantized layers other than products, and for the layers that it leaves to CpuRef's kernels.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// Has nothing to make, and no refusal, if the layer is none of these or has no kernel here.
Offer OfferQuantizedLayer(const Chain& chain);

/// For a layer that has been refused. Where it is of a kind or a type that takes no real time in models, a workload
/// that calls CpuRef's kernel; otherwise the refusal.
Offer OfferReference(const Layer& layer, const Offer& refusal);

/// Whether it is a Convert that has vector kernels: between float32 and a quantized type, or to float32 from pixels or
/// from a product's int32 sums.
bool ConvertsInVectors(const Layer& layer);

// The parts of OfferQuantizedLayer(). No tensor is empty, and the quantized ones pass HasSteps().
Offer OfferQuantizedElementwise(const Chain& chain);
Offer OfferQuantizedPooling(const Chain& chain);
Offer OfferQuantizedReduce(const Chain& chain);
Offer OfferQuantizedResize(const Chain& chain);
Offer OfferQuantizedSoftmax(const Chain& chain);
Offer OfferPeak(const Chain& chain);
Offer OfferDynamicQuantize(const Chain& chain);
Offer OfferIntegerLstm(const Chain& chain);

/// A fused layer's parts, or else the layer itself.
inline Span<Layer> PartsOf(const Layer& layer)
{
    return layer.GetParts().empty() ? Span<Layer>(&layer, 1) : layer.GetParts();
}

/// As Kernels::argMax or argMin, for a type that passes HasSteps(). The search's strides count bytes, `step` among
/// them, and its `flip` is unused.
struct BytePeaks;
void FindQuantizedPeaks(const IntegerKernels& kernels, const TensorInfo& info, bool isMax, BytePeaks search, Size step);

} // namespace ulna::cpu
