// The table of the float16 kernels. Nearly all are those of kernels/float, compiled for another type.
#define ULNA_FLOAT16
#ifndef ULNA_VECTOR_HEADER
#define ULNA_VECTOR_HEADER "backends/cpu/kernels/f16/Vector.hpp"
#endif

#include "backends/cpu/kernels/Float16Kernels.hpp"
#include "backends/cpu/kernels/float/Gemm.hpp"
#include "backends/cpu/kernels/float/MapRows.hpp"
#include "backends/cpu/kernels/float/Pool.hpp"

ULNA_BEGIN_KERNELS

namespace
{

struct WideVector
{
    WideHalf low;
    WideHalf high;
};

void WidenRow(const Real* from, float* to, Size count)
{
    const auto widen = [&](Size i, Size lanes) __attribute__((always_inline)) {
        const Vec x = LoadUpTo(from + i, lanes);
        const WideVector wide = {WidenLow(x), WidenHigh(x)};
        __builtin_memcpy(to + i, &wide, static_cast<std::size_t>(lanes) * sizeof(float));
    };
    for (Size i = 0; i + Lanes <= count; i += Lanes)
        widen(i, Lanes);
    if (const Size rest = count % Lanes; rest > 0)
        widen(count - rest, rest);
}

void NarrowRow(const float* from, Real* to, Size count)
{
    const auto narrow = [&](Size i, Size lanes) __attribute__((always_inline)) {
        WideVector wide = {};
        __builtin_memcpy(&wide, from + i, static_cast<std::size_t>(lanes) * sizeof(float));
        StoreUpTo(to + i, Narrow(wide.low, wide.high), lanes);
    };
    for (Size i = 0; i + Lanes <= count; i += Lanes)
        narrow(i, Lanes);
    if (const Size rest = count % Lanes; rest > 0)
        narrow(count - rest, rest);
}

} // namespace

extern const Float16Kernels kernels;
constinit const Float16Kernels kernels = {
    .lanes = Lanes,
    .gemm = {FindGemm<1, PackInterleaved>(), FindGemm<2, PackInterleaved>(), FindGemm<3, PackInterleaved>(),
             FindGemm<4, PackInterleaved>()},
    .multipliesByLane = MultipliesByLane,
    .depthwise = Depthwise,
    .depthwiseSliding = {{DepthwiseSliding<3, 1>, DepthwiseSliding<3, 2>},
                         {DepthwiseSliding<5, 1>, DepthwiseSliding<5, 2>},
                         {DepthwiseSliding<7, 1>, nullptr}},
    .maxPool = Pool<Reduction::Max>,
    .averagePool = Pool<Reduction::Sum>,
    .clamp = Unary<ClampTo>,
    .add = Binary<function::Total>,
    .sub = Binary<function::Difference>,
    .mul = Binary<function::Product>,
    .max = Binary<Larger>,
    .min = Binary<Smaller>,
    .widen = WidenRow,
    .narrow = NarrowRow,
};

ULNA_END_KERNELS
