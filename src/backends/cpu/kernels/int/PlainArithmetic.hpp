// The rarer kernels of MaskKernels.hpp: integer functions beyond sums and products, float64, and the casts of float16,
// int16 and complex64. Most are formulas for one element, which the compiler vectorises.
#pragma once

#include "backends/cpu/kernels/int/Masks.hpp"

ULNA_BEGIN_KERNELS
namespace masks
{

/// `Function` takes one, two or three elements.
template <typename T, auto Function>
void Map(void* output, const MaskInput* inputs, Size length)
{
    constexpr int arguments = requires(T x) { Function(x); } ? 1 : requires(T x) { Function(x, x); } ? 2 : 3;
    const Reader<T> a(inputs[0]);
    const Reader<T> b(inputs[arguments > 1 ? 1 : 0]);
    const Reader<T> c(inputs[arguments - 1]);
    ForEachElement<T, true>(output, length, [&](Size i, Size lane) HWY_ATTR {
        if constexpr (arguments == 1)
            return Function(a.Element(i, lane));
        else if constexpr (arguments == 2)
            return Function(a.Element(i, lane), b.Element(i, lane));
        else
            return Function(a.Element(i, lane), b.Element(i, lane), c.Element(i, lane));
    });
}

/// Merges a row into one element, from `Start`, by a `Function` for which the order does not matter.
template <typename T, auto Function, T Start>
void Fold(void* output, const MaskInput* inputs, Size length)
{
    constexpr auto lanes = static_cast<Size>(hn::MaxLanes(hn::ScalableTag<T>()));
    const Reader<T> row(inputs[0]);
    T totals[lanes];
    for (T& total : totals)
        total = Start;
    Size index = 0;
    for (; index + lanes <= length; index += lanes)
    {
#pragma GCC unroll 1 // Unrolled first, it would not be vectorised.
        for (Size lane = 0; lane < lanes; ++lane)
            totals[lane] = Function(totals[lane], row.Element(index, lane));
    }
    T result = Start;
    for (const T total : totals)
        result = Function(result, total);
    for (; index < length; ++index)
        result = Function(result, row.Element(index, 0));
    __builtin_memcpy(output, &result, sizeof result);
}

template <typename T>
struct Whole
{
    /// Unsigned arithmetic wraps, where signed overflow is undefined.
    using Bits = hwy::MakeUnsigned<T>;

    static HWY_INLINE T Negate(T x) { return static_cast<T>(Bits{0} - static_cast<Bits>(x)); }
    static HWY_INLINE T Add(T a, T b) { return static_cast<T>(static_cast<Bits>(a) + static_cast<Bits>(b)); }
    static HWY_INLINE T Abs(T x) { return x < 0 ? Negate(x) : x; }
    static HWY_INLINE T Sign(T x) { return T{x > 0} - T{x < 0}; }
    static HWY_INLINE T Max(T a, T b) { return a < b ? b : a; }
    static HWY_INLINE T Min(T a, T b) { return b < a ? b : a; }
    static HWY_INLINE T Clamp(T x, T low, T high) { return Min(Max(x, low), high); }
    static HWY_INLINE T And(T a, T b) { return a & b; }
    static HWY_INLINE T Or(T a, T b) { return a | b; }
    static HWY_INLINE T Xor(T a, T b) { return a ^ b; }

    /// Dividing the least number by -1 would trap. A quotient of int32 is exact enough in double to be truncated, and
    /// that division has a vector instruction.
    static HWY_INLINE T Divide(T a, T b)
    {
        const T negates = -T{b == -1};
        const T divisor = b - 2 * negates;
        const T quotient =
            sizeof(T) == 4 ? static_cast<T>(static_cast<double>(a) / static_cast<double>(divisor)) : a / divisor;
        return static_cast<T>(static_cast<Bits>(quotient ^ negates) - static_cast<Bits>(negates));
    }
    static HWY_INLINE T TruncatedMod(T a, T b)
    {
        return static_cast<T>(static_cast<Bits>(a) - static_cast<Bits>(Divide(a, b)) * static_cast<Bits>(b));
    }
    static HWY_INLINE T RoundsUp(T rest, T b) { return T{rest != 0} & T{(rest ^ b) < 0}; }
    static HWY_INLINE T FloorDivide(T a, T b) { return Divide(a, b) - RoundsUp(TruncatedMod(a, b), b); }
    static HWY_INLINE T FloorMod(T a, T b) { return TruncatedMod(a, b) + (b & -RoundsUp(TruncatedMod(a, b), b)); }

    static constexpr void List(TypedMaskKernels& kernels)
    {
        kernels.divide = Map<T, Divide>;
        kernels.floorDivide = Map<T, FloorDivide>;
        kernels.floorMod = Map<T, FloorMod>;
        kernels.truncatedMod = Map<T, TruncatedMod>;
        kernels.max = Map<T, Max>;
        kernels.min = Map<T, Min>;
        kernels.clamp = Map<T, Clamp>;
        kernels.abs = Map<T, Abs>;
        kernels.negate = Map<T, Negate>;
        kernels.sign = Map<T, Sign>;
        kernels.logicalAnd = Map<T, And>;
        kernels.logicalOr = Map<T, Or>;
        kernels.logicalXor = Map<T, Xor>;
    }
};

struct Doubles
{
    static HWY_INLINE double Add(double a, double b) { return a + b; }
    static HWY_INLINE double Subtract(double a, double b) { return a - b; }
    static HWY_INLINE double Multiply(double a, double b) { return a * b; }
    static HWY_INLINE double Divide(double a, double b) { return a / b; }
    static HWY_INLINE double Max(double a, double b) { return a > b || __builtin_isnan(a) ? a : b; }
    static HWY_INLINE double Min(double a, double b) { return a < b || __builtin_isnan(a) ? a : b; }
    static HWY_INLINE double Abs(double x) { return __builtin_fabs(x); }
    static HWY_INLINE double Negate(double x) { return -x; }

    static void Sqrt(void* output, const MaskInput* inputs, Size length)
    {
        const Reader<double> input(inputs[0]);
        ForEachVector<double>(output, length, [&](auto d, Size i) HWY_ATTR { return hn::Sqrt(input(d, i)); });
    }
};

template <typename From, typename To>
HWY_INLINE To Cast(From x)
{
    return static_cast<To>(x);
}

/// A complex64 is read as one word, whose low half is the real part.
HWY_INLINE float RealPart(I64 pair) { return __builtin_bit_cast(float, static_cast<I32>(pair)); }

// Elsewhere, the workload that falls back on scalars converts float16.
#if defined(ULNA_LANES) && (HWY_ARCH_ARM_A64 || ULNA_LANES > 4)
inline void WidenHalves(void* output, const MaskInput* inputs, Size length)
{
    const Reader<std::uint16_t> input(inputs[0]);
    ForEachVector<float>(output, length, [&](auto d, Size i) HWY_ATTR { return WidenFloat16(d, input(d, i)); });
}

inline void NarrowToHalves(void* output, const MaskInput* inputs, Size length)
{
    const Reader<float> input(inputs[0]);
    ForEachVector<float>(output, length, [&](auto d, Size i) HWY_ATTR { return NarrowToFloat16(input(d, i)); });
}
#else
constexpr MaskKernel WidenHalves = nullptr;
constexpr MaskKernel NarrowToHalves = nullptr;
#endif

constexpr MaskKernels ListAllKernels()
{
    MaskKernels kernels = ListKernels();
    Whole<I32>::List(kernels.int32);
    Whole<I64>::List(kernels.int64);
    kernels.int32.sumOfRow = Fold<I32, Whole<I32>::Add, 0>;
    kernels.int32.maxOfRow = Fold<I32, Whole<I32>::Max, INT32_MIN>;
    kernels.int32.minOfRow = Fold<I32, Whole<I32>::Min, INT32_MAX>;
    kernels.int16.toFloat32 = Map<std::int16_t, Cast<std::int16_t, float>>;
    kernels.float16.toFloat32 = WidenHalves;
    kernels.float32.toFloat16 = NarrowToHalves;
    kernels.float32.toFloat64 = Map<float, Cast<float, double>>;
    kernels.complex64.toFloat32 = Map<I64, RealPart>;
    kernels.float64 = {.toFloat32 = Map<double, Cast<double, float>>,
                       .add = Map<double, Doubles::Add>,
                       .subtract = Map<double, Doubles::Subtract>,
                       .multiply = Map<double, Doubles::Multiply>,
                       .divide = Map<double, Doubles::Divide>,
                       .max = Map<double, Doubles::Max>,
                       .min = Map<double, Doubles::Min>,
                       .abs = Map<double, Doubles::Abs>,
                       .negate = Map<double, Doubles::Negate>,
                       .sqrt = Doubles::Sqrt};
    return kernels;
}

} // namespace masks
ULNA_END_KERNELS
