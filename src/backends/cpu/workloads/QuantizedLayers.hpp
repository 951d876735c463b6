// CpuAcc's workloads for quantized layers other than products.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// Has nothing to make, and no refusal, if the layer is none of these or has no kernel here.
Offer OfferQuantizedLayer(const Chain& chain);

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

/// As Kernels::argMax or argMin, for a type that passes HasSteps(). The search's strides count bytes, `step` among
/// them, and its `flip` is unused.
struct BytePeaks;
void FindQuantizedPeaks(const IntegerKernels& kernels, const TensorInfo& info, bool isMax, BytePeaks search, Size step);

} // namespace ulna::cpu
