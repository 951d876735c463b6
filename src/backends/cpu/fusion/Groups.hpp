// A *group* is a connected set of elementwise layers on tensors of one shape, all in float32 or all in quantized bytes.
// It runs in one pass over memory: a block of elements goes through all its layers while it is in L1, and the values
// between them never exist as tensors. It may branch, and have several outputs. A float32 group may convert from
// and to bytes, and may reduce its rows and compute on those results, as a log-softmax does:
//
//     x -> [max of each row] -> [x - max] -> [exp] -> [sum of each row] -> [log] -> [x - max - log]
//
// On tiny tensors, as in an unrolled recurrent cell, a step of a group also costs far less than a workload does. The
// kernels are those of the layers apart, and so are the results.
#pragma once

#include "backends/cpu/fusion/Fusion.hpp"

namespace ulna::cpu
{

constexpr std::size_t MaxGroupLayers = 32;

/// The tensor that a layer walks: its result, or what it reduces. That of a group is its first layer's.
const TensorInfo& DomainOf(const Layer& layer);

/// Finds the groups of two layers or more among those that `isFree`.
std::vector<Members> FindGroups(const std::vector<Layer>& layers, const std::vector<bool>& isFree);

/// Whether a fused layer is a group. A Binary with its Clamp is not: that is one fused op.
bool IsGroup(const FusedOp& op);

} // namespace ulna::cpu
