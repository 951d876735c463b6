#pragma once

#include "backends/cpu/kernels/AttentionKernels.hpp"
#include "backends/cpu/kernels/Vector.hpp"

ULNA_BEGIN_KERNELS

constexpr AttentionKernels AttentionTable = {};

ULNA_END_KERNELS
