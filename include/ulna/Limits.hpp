#pragma once

#include <cstdint>

namespace ulna
{

/// The resources that a model may use, while it loads and in all its engines. The defaults are above what real models
/// need.
///
///     ulna::Limits limits;
///     limits.maxMemoryBytes = 256 << 20;
///     const ulna::Model model = ulna::Model::Load("upload.onnx", limits);
struct Limits
{
    /// The rank of any tensor. It can only be lowered, because Ulna does not support more than 8.
    unsigned maxRank = 8;
    /// The number of layers in the file, and in any one graph once functions and branches are inlined.
    std::uint64_t maxLayers = 1 << 20;
    /// How deeply branches, loops and functions may nest. At most 256.
    unsigned maxNesting = 64;
    /// The total iterations of all the loops in one run.
    std::uint64_t maxLoopTrips = 1 << 20;
    /// The size of any one constant that is computed or unpacked. Constants stored in the file are not limited.
    std::uint64_t maxConstantBytes = std::uint64_t{2} << 30;
    /// The tensors, scratch and packed weights that the model and all its engines hold at one time. 0 means three
    /// quarters of the machine's memory, or of its container's.
    std::uint64_t maxMemoryBytes = 0;
};

} // namespace ulna
