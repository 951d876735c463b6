// Float weights that are packed in 16 bits take half the memory, and half the time to read for each token. Most
// language models are trained in bfloat16 and only widened to float32 by their exporters, and other models are stored
// as float16. Such weights lose nothing by it. With a precision of float16, any large weights are rounded.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

struct ShortWeights
{
    const Microkernel* kernel;
    bool areRounded = false;
    /// Holds what was found by reading the weights, so that they are read once for the model.
    std::shared_ptr<const void> finding = nullptr;
};

/// Whether the layer is a GEMM whose weights are rounded to float16. Such a layer must be in no depth-first chain, and
/// must not use Winograd's method, since both pack float32.
bool RoundsWeights(const Layer& layer, const Kernels& kernels);

/// Nothing unless that is so, or the op is a large matrix product whose weights were stored as float16, or as float32
/// with 0 in all their low 16 bits. Finding the last reads them, which for other weights ends at once.
std::optional<ShortWeights> FindShortWeights(const CpuWorkload& owner, const FusedOp& op);

} // namespace ulna::cpu
