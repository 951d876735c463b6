// The kernels of quantized convolutions and matrix products. The rules of Kernels.hpp hold here too.
#pragma once

#include "backends/cpu/Kernels.hpp"

namespace ulna::cpu
{

struct ProductKernels
{};

} // namespace ulna::cpu
