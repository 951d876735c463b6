// The table of one level's integer kernels. The build compiles this file once for each such level, as ULNA_LEVEL.
#include "backends/cpu/kernels/ByteRows.hpp"
#include "backends/cpu/kernels/IntegerProducts.hpp"

ULNA_BEGIN_KERNELS

extern const IntegerKernels integerKernels;
constinit const IntegerKernels integerKernels = {
    .products = ListProducts(),

    .lookUp = LookUpRows,
    .add = AddRows,
    .multiply = MultiplyRows,
};

ULNA_END_KERNELS
