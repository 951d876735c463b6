#pragma once

#include <cstdint>

namespace ulna
{

/// What a model may ask for, as it loads and in all its engines. The defaults are above what real models need.
struct Limits
{
    /// The dimensions of one tensor. It can only be lowered: a model that needs more than 8 is unsupported.
    unsigned maxRank = 8;
    /// In the file, and in one graph once functions and branches are written out.
    std::uint64_t maxLayers = 1 << 20;
    /// How deep branches, loops and functions lie within each other. At most 256.
    unsigned maxNesting = 64;
    /// Of all the loops of one run together.
    std::uint64_t maxLoopTrips = 1 << 20;
    /// Of one constant that is computed or unpacked, as opposed to one that the file holds.
    std::uint64_t maxConstantBytes = std::uint64_t{2} << 30;
    /// The tensors, scratch and packed weights that the model and all its engines hold at one time. 0 means three
    /// quarters of the machine's memory, or of its container's.
    std::uint64_t maxMemoryBytes = 0;
};

} // namespace ulna
