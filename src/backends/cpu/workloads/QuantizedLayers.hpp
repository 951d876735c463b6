// CpuAcc's workloads for quantized layers other than products.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// Has nothing to make, and no refusal, if the layer is none of these or has no kernel here.
KernelChoice ChooseQuantizedLayer(const FusedOp& op);

/// Whether it is a Convert that has vector kernels: between float32 and a quantized type, or to float32 from pixels or
/// from a product's int32 sums.
bool ConvertsInVectors(const Layer& layer);

// The parts of ChooseQuantizedLayer(). No tensor is empty, and the quantized ones pass IsPerTensorQuantized().
KernelChoice ChooseQuantizedElementwise(const FusedOp& op);
KernelChoice ChooseQuantizedPooling(const FusedOp& op);
KernelChoice ChooseQuantizedReduce(const FusedOp& op);
KernelChoice ChooseQuantizedResize(const FusedOp& op);
KernelChoice ChooseQuantizedSoftmax(const FusedOp& op);
KernelChoice ChoosePeak(const FusedOp& op);
KernelChoice ChooseDynamicQuantize(const FusedOp& op);
KernelChoice ChooseIntegerLstm(const FusedOp& op);

/// As Kernels::argMax or argMin, for a type that passes IsPerTensorQuantized(). The search's strides count bytes,
/// `step` among them, and its `flip` is unused.
struct BytePeaks;
void FindQuantizedPeaks(const IntegerKernels& kernels, const TensorInfo& info, bool isMax, BytePeaks search, Size step);

} // namespace ulna::cpu
