// The kernels of MaskKernels.hpp. Each is a formula for one vector, which ForEachVector() applies along a row.
//
// A kernel's widest type sets the number of lanes, and narrower types use part of a register. With 256 bits:
//
//     Less on int64     | a0 | a1 | a2 | a3 |  <  | b0 | b1 | b2 | b3 |   gives 4 bytes
//     Select on float   8 bytes widen to 8 masks of 32 bits
//
// The end of a row takes the same formula one lane at a time, so no kernel touches memory beyond it.
#pragma once

#include "backends/cpu/kernels/MaskKernels.hpp"
#include "backends/cpu/kernels/int/Bytes.hpp"

ULNA_BEGIN_KERNELS
namespace masks
{

using U8 = std::uint8_t;
using I8 = std::int8_t;
using I32 = std::int32_t;
using I64 = std::int64_t;

/// Loads vectors from an input. A scalar is written out once as a vector, and every index is masked to 0, so that one
/// loop without branches serves each way of broadcasting.
template <typename T>
class Reader
{
public:
    explicit Reader(const MaskInput& input)
        : m_First(input.isScalar ? m_Repeated : static_cast<const T*>(input.first)),
          m_IndexMask(input.isScalar ? 0 : -1)
    {
        T first;
        __builtin_memcpy(&first, input.first, sizeof first);
        hn::StoreU(hn::Set(Whole(), first), Whole(), m_Repeated);
    }

    /// As many lanes as `D` has.
    template <typename D>
    HWY_INLINE auto operator()(D /*d*/, Size index) const
    {
        return hn::LoadU(hn::Rebind<T, D>(), m_First + (index & m_IndexMask));
    }

    /// One lane of the vector that starts at `index`.
    HWY_INLINE T Element(Size index, Size lane) const
    {
        T element;
        __builtin_memcpy(&element, m_First + (index & m_IndexMask) + lane, sizeof element);
        return element;
    }

private:
    using Whole = hn::ScalableTag<T>;

    T m_Repeated[hn::MaxLanes(Whole())];
    const T* m_First;
    Size m_IndexMask;
};

/// Stores formula(d, index) along a row from `index` on, where `d` is a tag for lanes of `Widest`.
template <typename Widest, typename Formula>
HWY_INLINE void ForEachVector(void* output, Size length, const Formula& formula, Size index = 0)
{
    const auto step = [&](auto d, Size at) HWY_ATTR {
        const auto result = formula(d, at);
        const hn::DFromV<decltype(formula(d, at))> stored;
        hn::StoreU(result, stored, static_cast<hn::TFromD<decltype(stored)>*>(output) + at);
    };
    constexpr auto lanes = static_cast<Size>(hn::MaxLanes(hn::ScalableTag<Widest>()));
    for (; index + lanes <= length; index += lanes)
        step(hn::ScalableTag<Widest>(), index);
    for (; index < length; ++index)
        step(hn::CappedTag<Widest, 1>(), index);
}

/// Stores formula(index, lane) along a row. It is for the operations that only some levels have an instruction
/// for, which Highway 1.0 lacks, and for rare ones. The compiler vectorises the loop over the lanes where it can.
/// Where it cannot, as for most of int64 below AVX-512, gathering the lanes' results would stall.
template <typename Widest = I64, bool Vectorises = Lanes == 16, typename Formula>
HWY_INLINE void ForEachElement(void* output, Size length, const Formula& formula)
{
    using Result = decltype(formula(0, 0));
    constexpr auto lanes = static_cast<Size>(hn::MaxLanes(hn::ScalableTag<Widest>()));
    Size index = 0;
    for (; Vectorises && index + lanes <= length; index += lanes)
    {
        Result results[lanes];
#pragma GCC unroll 1 // Unrolled first, it would not be vectorised.
        for (Size lane = 0; lane < lanes; ++lane)
            results[lane] = formula(index, lane);
        // With memcpy(), the results would go through the stack.
        const hn::CappedTag<Result, lanes> d;
        for (Size lane = 0; lane < lanes; lane += static_cast<Size>(hn::MaxLanes(d)))
            hn::StoreU(hn::LoadU(d, results + lane), d, static_cast<Result*>(output) + index + lane);
    }
#pragma GCC unroll 4
    for (; index < length; ++index)
    {
        const Result result = formula(index, 0);
        __builtin_memcpy(static_cast<Result*>(output) + index, &result, sizeof result);
    }
}

/// Converts integers as C++ does: a narrower type keeps the low bits.
template <typename To, typename V>
HWY_INLINE auto CastIntegers(V x)
{
    using D = hn::DFromV<V>;
    using From = hn::TFromD<D>;
    const hn::Rebind<To, D> to;
    if constexpr (sizeof(To) == sizeof(From))
        return hn::BitCast(to, x);
    else if constexpr (sizeof(To) < sizeof(From))
        return hn::BitCast(
            to, hn::TruncateTo(hn::Rebind<hwy::MakeUnsigned<To>, D>(), hn::BitCast(hn::RebindToUnsigned<D>(), x)));
    else if constexpr (sizeof(To) == 8 * sizeof(From))
        return hn::PromoteTo(to, hn::PromoteTo(hn::Rebind<I32, D>(), x));
    else
        return hn::PromoteTo(to, x);
}

/// As ForEachVector(), for a formula that gives integers from 0 to 255 in lanes as wide as `Widest`. It stores bytes.
/// Four vectors of 32 bits narrow to one of bytes in fewer steps than each would by itself.
template <typename Widest, typename Formula>
HWY_INLINE void ForEachByte(void* output, Size length, const Formula& formula)
{
    Size index = 0;
#ifdef ULNA_LANES
    if constexpr (sizeof(Widest) == sizeof(I32))
    {
        const auto ints = [&](Size v) HWY_ATTR {
            return hn::BitCast(IntTag(), formula(hn::ScalableTag<Widest>(), index + v * Lanes));
        };
        for (; index + ByteLanes <= length; index += ByteLanes)
            Store(static_cast<U8*>(output) + index,
                  Unscramble(Narrow(Narrow(ints(0), ints(1)), Narrow(ints(2), ints(3)))));
    }
#endif
    ForEachVector<Widest>(
        output, length, [&](auto d, Size i) HWY_ATTR { return CastIntegers<U8>(formula(d, i)); }, index);
}

/// Integers that are 1 where the mask holds, or with `Negated` where it does not.
template <bool Negated = false, typename D, typename M>
HWY_INLINE auto ToBooleans(D d, M mask)
{
    const hn::RebindToUnsigned<D> bits;
    const auto holds = hn::BitCast(bits, hn::VecFromMask(d, mask));
    return Negated ? hn::AndNot(holds, hn::Set(bits, 1)) : hn::And(holds, hn::Set(bits, 1));
}

/// Any byte but 0 becomes 1.
template <typename V>
HWY_INLINE V NormalizeBooleans(V bytes)
{
    return hn::Min(bytes, hn::Set(hn::DFromV<V>(), 1));
}

enum class Relation
{
    Equal,
    NotEqual,
    Less,
    LessEqual,
};

/// A `T` of U8 stands for Booleans.
template <typename T, Relation R>
void Compare(void* output, const MaskInput* inputs, Size length)
{
    const Reader<T> left(inputs[0]);
    const Reader<T> right(inputs[1]);
    ForEachByte<T>(output, length, [&](auto d, Size i) HWY_ATTR {
        auto a = left(d, i);
        auto b = right(d, i);
        if constexpr (hwy::IsSame<T, U8>())
        {
            a = NormalizeBooleans(a);
            b = NormalizeBooleans(b);
        }
        if constexpr (R == Relation::Equal || R == Relation::NotEqual)
            return ToBooleans < R == Relation::NotEqual > (d, hn::Eq(a, b));
        else if constexpr (R == Relation::Less)
            return ToBooleans(d, hn::Lt(a, b));
        else if constexpr (hwy::IsFloat<T>())
            return ToBooleans(d, hn::Le(a, b));
        else
            return ToBooleans<true>(d, hn::Lt(b, a));
    });
}

/// It moves bits, so an integer type serves all types of its size.
template <typename T>
void Select(void* output, const MaskInput* inputs, Size length)
{
    const Reader<U8> condition(inputs[0]);
    const Reader<T> yes(inputs[1]);
    const Reader<T> no(inputs[2]);
    ForEachVector<T>(output, length, [&](auto d, Size i) HWY_ATTR {
        return hn::IfThenElse(hn::Eq(CastIntegers<T>(condition(d, i)), hn::Zero(d)), no(d, i), yes(d, i));
    });
}

/// Whether each element is not 0, or with `IsZero` whether it is.
template <typename T, bool IsZero = false>
void TestZero(void* output, const MaskInput* inputs, Size length)
{
    const Reader<T> input(inputs[0]);
    ForEachByte<T>(output, length,
                   [&](auto d, Size i) HWY_ATTR { return ToBooleans<!IsZero>(d, hn::Eq(input(d, i), hn::Zero(d))); });
}

template <typename From, typename To>
void ConvertIntegers(void* output, const MaskInput* inputs, Size length)
{
    const Reader<From> input(inputs[0]);
    ForEachVector<hwy::SignedFromSize<HWY_MAX(sizeof(From), sizeof(To))>>(
        output, length, [&](auto d, Size i) HWY_ATTR { return CastIntegers<To>(input(d, i)); });
}

template <typename To>
void ConvertBooleans(void* output, const MaskInput* inputs, Size length)
{
    const Reader<U8> input(inputs[0]);
    ForEachVector<To>(output, length, [&](auto d, Size i) HWY_ATTR {
        const auto booleans = NormalizeBooleans(input(d, i));
        if constexpr (hwy::IsFloat<To>())
            return hn::ConvertTo(d, CastIntegers<I32>(booleans));
        else
            return CastIntegers<To>(booleans);
    });
}

/// Truncates and saturates, and NaN gives 0. `To` has 8 or 32 bits.
template <typename To>
void ConvertFloats(void* output, const MaskInput* inputs, Size length)
{
    const Reader<float> input(inputs[0]);
    const auto number = [&](auto d, Size i) HWY_ATTR {
        const auto x = input(d, i);
        return hn::IfThenElseZero(hn::Eq(x, x), x);
    };
    if constexpr (sizeof(To) == 1)
        ForEachByte<float>(output, length, [&](auto d, Size i) HWY_ATTR {
            const auto raised = hn::Max(number(d, i), hn::Set(d, hwy::LimitsMin<To>()));
            const auto whole = hn::Trunc(hn::Min(raised, hn::Set(d, hwy::LimitsMax<To>())));
            // Adding 1.5 * 2^23 leaves a whole number in the low bits.
            const hn::Rebind<I32, decltype(d)> integers;
            return hn::And(hn::BitCast(integers, hn::Add(whole, hn::Set(d, 0x1.8p23F))), hn::Set(integers, 255));
        });
    else
        ForEachVector<float>(output, length, [&](auto d, Size i) HWY_ATTR {
            return hn::ConvertTo(hn::Rebind<I32, decltype(d)>(), number(d, i)); // This saturates.
        });
}

inline void ConvertFloatsToInt64(void* output, const MaskInput* inputs, Size length)
{
    const Reader<float> input(inputs[0]);
    ForEachElement(output, length, [&](Size i, Size lane) -> I64 {
        const float x = input.Element(i, lane);
        if (Lanes < 16 && __builtin_fabsf(x) < 0x1p63F) [[likely]]
            return static_cast<I64>(x);
        // Selections by bits, so that the loop has no branch.
        const auto bits = __builtin_bit_cast(I32, x);
        const I32 fits = -I32{(bits & INT32_MAX) < 0x5F000000}; // Below 2^63.
        const I32 saturates = ~fits & -I32{(bits & INT32_MAX) <= 0x7F800000};
        return static_cast<I64>(__builtin_bit_cast(float, bits& fits)) | ((INT64_MAX ^ I64{bits >> 31}) & saturates);
    });
}

inline void ConvertInt64ToFloats(void* output, const MaskInput* inputs, Size length)
{
    const Reader<I64> input(inputs[0]);
    ForEachElement(output, length, [&](Size i, Size lane) { return static_cast<float>(input.Element(i, lane)); });
}

enum class Operator
{
    Add,
    Subtract,
    Multiply,
    And,
    Or,
};

/// `T` is unsigned, so that it wraps. And and Or are for Booleans.
template <typename T, Operator O>
void Apply(void* output, const MaskInput* inputs, Size length)
{
    const Reader<T> a(inputs[0]);
    const Reader<T> b(inputs[1]);
    if constexpr (O == Operator::Multiply && sizeof(T) == 8)
        ForEachElement<I64, Lanes >= 8>(output, length,
                                        [&](Size i, Size lane) { return a.Element(i, lane) * b.Element(i, lane); });
    else
        ForEachVector<T>(output, length, [&](auto d, Size i) HWY_ATTR {
            if constexpr (O == Operator::Add)
                return hn::Add(a(d, i), b(d, i));
            else if constexpr (O == Operator::Subtract)
                return hn::Sub(a(d, i), b(d, i));
            else if constexpr (O == Operator::Multiply)
                return hn::Mul(a(d, i), b(d, i));
            else if constexpr (O == Operator::And)
                return NormalizeBooleans(hn::Min(a(d, i), b(d, i)));
            else
                return NormalizeBooleans(hn::Or(a(d, i), b(d, i)));
        });
}

template <typename T>
constexpr void ListComparisons(TypedMaskKernels& kernels)
{
    kernels.equal = Compare<T, Relation::Equal>;
    kernels.notEqual = Compare<T, Relation::NotEqual>;
    kernels.less = Compare<T, Relation::Less>;
    kernels.lessEqual = Compare<T, Relation::LessEqual>;
}

/// Bytes and int32 become floats by the kernels that dequantize.
template <typename T>
constexpr TypedMaskKernels ListIntegerKernels()
{
    using Unsigned = hwy::MakeUnsigned<T>;
    TypedMaskKernels kernels = {.toBoolean = TestZero<Unsigned>,
                                .toUint8 = ConvertIntegers<Unsigned, U8>,
                                .toInt8 = ConvertIntegers<Unsigned, U8>,
                                .toInt32 = ConvertIntegers<T, I32>,
                                .toInt64 = ConvertIntegers<T, I64>};
    if constexpr (sizeof(T) == 1)
        kernels.select = Select<U8>;
    else
    {
        ListComparisons<T>(kernels);
        kernels.select = Select<T>;
        kernels.add = Apply<Unsigned, Operator::Add>;
        kernels.subtract = Apply<Unsigned, Operator::Subtract>;
        kernels.multiply = Apply<Unsigned, Operator::Multiply>;
    }
    return kernels;
}

constexpr MaskKernels ListKernels()
{
    MaskKernels kernels = {
        .boolean = {.select = Select<U8>,
                    .toUint8 = TestZero<U8>,
                    .toInt8 = TestZero<U8>,
                    .toInt32 = ConvertBooleans<I32>,
                    .toInt64 = ConvertBooleans<I64>,
                    .toFloat32 = ConvertBooleans<float>,
                    .logicalAnd = Apply<U8, Operator::And>,
                    .logicalOr = Apply<U8, Operator::Or>,
                    .logicalNot = TestZero<U8, true>},
        .uint8 = ListIntegerKernels<U8>(),
        .int8 = ListIntegerKernels<I8>(),
        .int16 = {},
        .int32 = ListIntegerKernels<I32>(),
        .int64 = ListIntegerKernels<I64>(),
        .float16 = {},
        .float32 = {.select = Select<I32>,
                    .toBoolean = TestZero<float>,
                    .toUint8 = ConvertFloats<U8>,
                    .toInt8 = ConvertFloats<I8>,
                    .toInt32 = ConvertFloats<I32>,
                    .toInt64 = ConvertFloatsToInt64},
        .float64 = {},
        .complex64 = {},
    };
    ListComparisons<U8>(kernels.boolean);
    ListComparisons<float>(kernels.float32);
    kernels.int64.toFloat32 = ConvertInt64ToFloats;
    return kernels;
}

} // namespace masks
ULNA_END_KERNELS
