// Finds the kernel of an elementwise function, in the lists of kernels/Functions.hpp.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <ulna/backends/Descriptors.hpp>

namespace ulna::cpu
{

/// A row of those lists. It has no name if the function has no kernel.
struct Function
{
    const char* name = nullptr;
    RowKernel UnaryKernels::* unary = nullptr;
    RowKernel BinaryKernels::* binary = nullptr;
    double cycles = 0; ///< For each vector.
};

#define ULNA_UNARY(Name, member, text, cost, kernel)                                                                   \
    function == UnaryFunction::Name ? Function{.name = text, .unary = &UnaryKernels::member, .cycles = cost}:
#define ULNA_BINARY(Name, member, text, cost, kernel)                                                                  \
    function == BinaryFunction::Name ? Function{.name = text, .binary = &BinaryKernels::member, .cycles = cost}:
inline Function FindFunction(UnaryFunction function) { return ULNA_UNARY_KERNELS(ULNA_UNARY) Function{}; }
inline Function FindFunction(BinaryFunction function) { return ULNA_BINARY_KERNELS(ULNA_BINARY) Function{}; }
#undef ULNA_UNARY
#undef ULNA_BINARY

} // namespace ulna::cpu
