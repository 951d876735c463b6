// The kernels of attention and of rotary embeddings. The rules of Kernels.hpp hold here too.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

namespace ulna::cpu
{

struct AttentionKernels
{};

} // namespace ulna::cpu
