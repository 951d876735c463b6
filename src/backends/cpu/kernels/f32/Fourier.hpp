// The FFT of FourierRun. Each lane has a line of its own, so every butterfly is plain arithmetic on whole vectors, with
// no shuffle. It is Stockham's form, which sorts as it goes, from one buffer to the other. For each factor r of the
// length, with s the product of the factors before it and m = length / (s r):
//
//     to[q + s (r p + j)] = w^(p j s) * sum over i of from[q + s (p + i m)] * w^(i j m s)       w = exp(-2 pi i /
//     length)
//
// for p < m, q < s and j < r. A factor above 5 takes r times as long as a small one.
//
// Registers: a butterfly of 4 holds 8 of data and 6 of roots.
#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

namespace fft
{

struct Complex
{
    Vec re;
    Vec im;

    // GCC does not compile an implicit constructor for the level's instruction set.
    ULNA_INLINE Complex() : re(Splat(0)), im(Splat(0)) {}
    ULNA_INLINE Complex(Vec a, Vec b) : re(a), im(b) {}
};

ULNA_INLINE Complex Read(const float* buffer, Size k)
{
    return {Load(buffer + 2 * k * Lanes), Load(buffer + (2 * k + 1) * Lanes)};
}

ULNA_INLINE void Write(float* buffer, Size k, const Complex& x)
{
    Store(buffer + 2 * k * Lanes, x.re);
    Store(buffer + (2 * k + 1) * Lanes, x.im);
}

ULNA_INLINE Complex Plus(const Complex& a, const Complex& b) { return {a.re + b.re, a.im + b.im}; }
ULNA_INLINE Complex Minus(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }
/// a - i b, and a + i b.
ULNA_INLINE Complex MinusTurned(const Complex& a, const Complex& b) { return {a.re + b.im, a.im - b.re}; }
ULNA_INLINE Complex PlusTurned(const Complex& a, const Complex& b) { return {a.re - b.im, a.im + b.re}; }
ULNA_INLINE Complex AddScaled(const Complex& a, Vec factor, const Complex& b)
{
    return {Fma(factor, b.re, a.re), Fma(factor, b.im, a.im)};
}
ULNA_INLINE Complex Times(const Complex& a, const Complex& b)
{
    return {a.re * b.re - a.im * b.im, Fma(a.re, b.im, a.im * b.re)};
}

struct Pass
{
    const float* from;
    float* to;
    Size radix;
    Size before; ///< s
    Size after;  ///< m
    const float* roots;
    Size rootStep; ///< In floats.

    ULNA_INLINE Complex Root(Size power) const
    {
        return {Splat(roots[power * rootStep]), Splat(roots[power * rootStep + 1])};
    }
};

template <Size Radix>
void EvenPass(const Pass& argument)
{
    const Pass pass = argument;
    const Size s = pass.before;
    for (Size p = 0; p < pass.after; ++p)
    {
        Complex roots[Radix];
        ULNA_UNROLL
        for (Size j = 1; j < Radix; ++j)
            roots[j] = pass.Root(p * j * s);
        for (Size q = 0; q < s; ++q)
        {
            Complex x[Radix];
            ULNA_UNROLL
            for (Size i = 0; i < Radix; ++i)
                x[i] = Read(pass.from, q + s * (p + i * pass.after));
            const auto put = [&](Size j, const Complex& y) __attribute__((always_inline)) {
                Write(pass.to, q + s * (Radix * p + j), j == 0 || p == 0 ? y : Times(y, roots[j]));
            };
            if constexpr (Radix == 2)
            {
                put(0, Plus(x[0], x[1]));
                put(1, Minus(x[0], x[1]));
            }
            else
            {
                put(0, Plus(Plus(x[0], x[2]), Plus(x[1], x[3])));
                put(1, MinusTurned(Minus(x[0], x[2]), Minus(x[1], x[3])));
                put(2, Minus(Plus(x[0], x[2]), Plus(x[1], x[3])));
                put(3, PlusTurned(Minus(x[0], x[2]), Minus(x[1], x[3])));
            }
        }
    }
}

/// Outputs j and r - j share their products: the cosines meet the sums of inputs i and r - i, and the sines their
/// differences. With a `Radix` of 0 it takes the pass's.
template <Size Radix>
void OddPass(const Pass& argument)
{
    const Pass pass = argument;
    const Size r = Radix > 0 ? Radix : pass.radix;
    const Size s = pass.before;
    const Complex zero = {Splat(0), Splat(0)};
    for (Size p = 0; p < pass.after; ++p)
    {
        for (Size q = 0; q < s; ++q)
        {
            const auto input = [&](Size i) __attribute__((always_inline)) {
                return Read(pass.from, q + s * (p + i * pass.after));
            };
#pragma GCC unroll 3
            for (Size j = 0; 2 * j < r; ++j)
            {
                Complex even = input(0);
                Complex odd = zero;
#pragma GCC unroll 2
                for (Size i = 1, power = j; 2 * i < r; ++i, power += power + j < r ? j : j - r)
                {
                    const Complex root = pass.Root(power * pass.after * s);
                    even = AddScaled(even, root.re, Plus(input(i), input(r - i)));
                    odd = AddScaled(odd, root.im, Minus(input(i), input(r - i)));
                }
                Write(pass.to, q + s * (r * p + j), j == 0 ? even : Times(PlusTurned(even, odd), pass.Root(p * j * s)));
                if (j > 0)
                    Write(pass.to, q + s * (r * p + r - j), Times(MinusTurned(even, odd), pass.Root(p * (r - j) * s)));
            }
        }
    }
}

/// From the transform Z of z[k] = x[2 k] + i x[2 k + 1] to that of x. With h the length, E = (Z[k] + conj Z[h - k]) / 2
/// is the even samples' transform, and O = (Z[k] - conj Z[h - k]) / 2i the odd ones'. Then X[k] = E + O * root^k, and
/// X[h - k] is the conjugate of E - O * root^k.
inline void SeparateHalves(float* buffer, Size length, const float* roots)
{
    const Complex first = Read(buffer, 0);
    Write(buffer, 0, {first.re + first.im, Splat(0)});
    Write(buffer, length, {first.re - first.im, Splat(0)});
    const Vec half = Splat(0.5F);
    for (Size k = 1; 2 * k <= length; ++k)
    {
        const Complex a = Read(buffer, k);
        const Complex b = Read(buffer, length - k);
        const Complex even = {(a.re + b.re) * half, (a.im - b.im) * half};
        const Complex odd =
            Times({(a.im + b.im) * half, (b.re - a.re) * half}, {Splat(roots[2 * k]), Splat(roots[2 * k + 1])});
        Write(buffer, length - k, {even.re - odd.re, odd.im - even.im});
        Write(buffer, k, Plus(even, odd));
    }
}

} // namespace fft

inline float* Fourier(const FourierRun& run)
{
    float* data = run.signal;
    float* spare = run.spare;
    for (Size before = 1, left = run.length; left > 1;)
    {
        Size radix = left % 4 == 0 ? 4 : 2;
        while (left % radix != 0)
            ++radix;
        left /= radix;
        const auto pass = radix == 4   ? fft::EvenPass<4>
                          : radix == 2 ? fft::EvenPass<2>
                          : radix == 3 ? fft::OddPass<3>
                          : radix == 5 ? fft::OddPass<5>
                                       : fft::OddPass<0>;
        pass({data, spare, radix, before, left, run.roots, run.isReal ? 4 : 2});
        before *= radix;
        float* const written = spare;
        spare = data;
        data = written;
    }
    if (run.isReal)
        fft::SeparateHalves(data, run.length, run.roots);
    return data;
}

ULNA_END_KERNELS
