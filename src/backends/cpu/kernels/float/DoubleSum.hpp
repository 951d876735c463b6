#pragma once

#include "backends/cpu/kernels/float/Lanes.hpp"

ULNA_BEGIN_KERNELS

/// An accumulator of twice the width for each lane of a vector: a double for float32, and a float32 for float16. It
/// starts at 0. No sum of float32 that fits in memory overflows it, or loses as much as one rounding to float32 does.
class DoubleSum
{
public:
    /// Adds a vector in memory. Loading its halves one by one saves the shuffle that would part them.
    ULNA_INLINE void Add(const Real* from)
    {
#if defined(ULNA_LANES) && !defined(ULNA_FLOAT16)
        m_Low = m_Low + hn::PromoteTo(Doubles(), hn::LoadU(Half(), from));
        m_High = m_High + hn::PromoteTo(Doubles(), hn::LoadU(Half(), from + Lanes / 2));
#else
        Add(Load(from));
#endif
    }

#if defined(ULNA_FLOAT16)
    ULNA_INLINE void Add(Vec x)
    {
        m_Low += WidenLow(x);
        m_High += WidenHigh(x);
    }
    ULNA_INLINE void Add(const DoubleSum& other)
    {
        m_Low += other.m_Low;
        m_High += other.m_High;
    }
    ULNA_INLINE Vec Round(double scale = 1) const
    {
        return Narrow(m_Low * static_cast<float>(scale), m_High * static_cast<float>(scale));
    }

private:
    WideHalf m_Low = {};
    WideHalf m_High = {};
#elif defined(ULNA_LANES)
    ULNA_INLINE DoubleSum() : m_Low(hn::Zero(Doubles())), m_High(hn::Zero(Doubles())) {}

    ULNA_INLINE void Restore(const double* from)
    {
        m_Low = hn::LoadU(Doubles(), from);
        m_High = hn::LoadU(Doubles(), from + Lanes / 2);
    }

    ULNA_INLINE void Save(double* to) const
    {
        hn::StoreU(m_Low, Doubles(), to);
        hn::StoreU(m_High, Doubles(), to + Lanes / 2);
    }

    ULNA_INLINE void Add(Vec x)
    {
        m_Low = m_Low + hn::PromoteTo(Doubles(), hn::LowerHalf(Half(), x));
        m_High = m_High + hn::PromoteTo(Doubles(), hn::UpperHalf(Half(), x));
    }

    ULNA_INLINE void Add(const DoubleSum& other)
    {
        m_Low = m_Low + other.m_Low;
        m_High = m_High + other.m_High;
    }

    /// Multiplies in double, so a mean that float32 can hold comes out exact even though 1 / n is not.
    ULNA_INLINE Vec Round(double scale = 1) const
    {
        const auto factor = hn::Set(Doubles(), scale);
        return hn::Combine(Tag(), hn::DemoteTo(Half(), m_High * factor), hn::DemoteTo(Half(), m_Low * factor));
    }

    ULNA_INLINE double AddLanes() const { return hn::GetLane(hn::SumOfLanes(Doubles(), m_Low + m_High)); }

private:
    using Half = hn::Half<Tag>;
    using Doubles = hn::Repartition<double, Tag>;

    hn::Vec<Doubles> m_Low;
    hn::Vec<Doubles> m_High;
#else
    // Highway's emulated conversion to float would turn an infinity into the largest number.
    void Restore(const double* from) { __builtin_memcpy(&m_Lanes, from, sizeof m_Lanes); }

    void Save(double* to) const { __builtin_memcpy(to, &m_Lanes, sizeof m_Lanes); }

    void Add(Vec x) { m_Lanes += __builtin_convertvector(__builtin_bit_cast(Floats, x), Doubles); }
    void Add(const DoubleSum& other) { m_Lanes += other.m_Lanes; }
    Vec Round(double scale = 1) const
    {
        return __builtin_bit_cast(Vec, __builtin_convertvector(m_Lanes * scale, Floats));
    }

    double AddLanes() const
    {
        double total = 0;
        for (Size i = 0; i < Lanes; ++i)
            total += m_Lanes[i];
        return total;
    }

private:
    using Floats [[gnu::vector_size(Lanes * sizeof(float))]] = float;
    using Doubles [[gnu::vector_size(Lanes * sizeof(double))]] = double;

    Doubles m_Lanes = {};
#endif
};

/// Moves a block's float accumulators into their totals.
template <Size Count>
ULNA_INLINE void EndBlock(Vec (&sums)[Count], DoubleSum (&totals)[Count])
{
    ULNA_UNROLL
    for (Size i = 0; i < Count; ++i)
    {
        totals[i].Add(sums[i]);
        sums[i] = Splat(0);
    }
}

ULNA_END_KERNELS
