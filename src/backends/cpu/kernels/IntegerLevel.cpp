// The table of one level's integer kernels. The build compiles this file once for each such level, as ULNA_LEVEL.
#include "backends/cpu/kernels/ByteRows.hpp"

ULNA_BEGIN_KERNELS

extern const IntegerKernels integerKernels;
constinit const IntegerKernels integerKernels = {
    .products = {},

    .lookUp = LookUpRows,
    .add = AddRows,
    .multiply = MultiplyRows,
};

ULNA_END_KERNELS
