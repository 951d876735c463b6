// The transforms of Winograd's F(4, r) along one axis, for a *run* of r = 1, 2 or 3 taps. A run has r + 3 points:
//
// - Three taps take the six points of F(4, 3).
// - Two taps take its first five, since the last one's weight would be the third tap.
// - One tap gains nothing from a transform, so its four points are the pixels themselves.
//
// The output transform adds up all the runs of a filter. Vectors lie along the channels, as in Winograd.hpp.
#pragma once

#include "backends/cpu/kernels/f32/Winograd.hpp"

ULNA_BEGIN_KERNELS

template <Size Taps>
void LineFilter(const float* taps, Size tapStride, Size count, float* points, Size pointStride)
{
    for (Size i = 0; i < count; i += Lanes)
    {
        const auto tap = [&](Size k) { return k < Taps ? Load(taps + k * tapStride + i) : Splat(0); };
        Vec line[6];
        FilterLine(tap(0), tap(1), tap(2), line);
        ULNA_UNROLL
        for (Size k = 0; k < Taps + 3; ++k)
            Store(points + k * pointStride + i, Taps == 1 ? tap(0) : line[k]);
    }
}

/// One vector of channels, or `count` of them. A `Plain` patch lies inside the line and fills the vector.
template <Size Taps, bool Plain>
ULNA_INLINE void LineInputVector(const float* image, const Patch& patch, Size count, float* points, Size pointStride)
{
    Vec pixels[6];
    ULNA_UNROLL
    for (Size x = 0; x < 6; ++x)
    {
        const Size offset = patch.corner + x * patch.pixelStride;
        const bool isInside = x < Taps + 3 && (Plain || (x >= patch.left && x < patch.right));
        pixels[x] = !isInside ? Splat(0) : Plain ? Load(image + offset) : LoadUpTo(image + offset, count);
    }
    Vec line[6];
    InputLine(pixels, line);
    ULNA_UNROLL
    for (Size k = 0; k < Taps + 3; ++k)
        Store(points + k * pointStride, Taps == 1 ? pixels[k] : line[k]);
}

template <Size Taps>
void LineInput(const float* image, const Patch& argument, Size channels, float* points, Size pointStride)
{
    const Patch patch = argument;
    const bool plain = channels >= Lanes && patch.left <= 0 && patch.right >= Taps + 3;
    for (Size next = 0; next < channels; next += Lanes)
    {
        const Size c = VectorStart(next, channels);
        if (plain)
            LineInputVector<Taps, true>(image + c, patch, Lanes, points + c, pointStride);
        else
            LineInputVector<Taps, false>(image + c, patch, channels, points + c, pointStride);
    }
}

/// Adds the points of so many runs to `totals`, and returns where the next run's are.
template <Size Points, Size Count>
ULNA_INLINE const float* AddRuns(Vec (&totals)[Count], const float* sums, Size pointStride, Size runs)
{
    for (; runs > 0; --runs, sums += Points * pointStride)
    {
        ULNA_UNROLL
        for (Size k = 0; k < Points; ++k)
            totals[k] = totals[k] + Load(sums + k * pointStride);
    }
    return sums;
}

template <bool Plain>
ULNA_INLINE void LineOutputVector(const WinogradResult& result, const LineRuns& runs, Size c)
{
    Vec points[6] = {Splat(0), Splat(0), Splat(0), Splat(0), Splat(0), Splat(0)};
    const float* sums = AddRuns<6>(points, result.sums + c, result.pointStride, runs.ofTaps[2]);
    sums = AddRuns<5>(points, sums, result.pointStride, runs.ofTaps[1]);
    Vec line[4];
    OutputLine(points, line);
    AddRuns<4>(line, sums, result.pointStride, runs.ofTaps[0]);
    StoreResults<Plain>(result, line, Load(result.bias + c), 0, c);
}

inline void LineOutput(const WinogradResult& argument, const LineRuns& given)
{
    const WinogradResult result = argument;
    const LineRuns runs = given;
    const bool plain = result.channels >= Lanes && result.outputPatch.right >= 4;
    for (Size next = 0; next < result.channels; next += Lanes)
    {
        if (plain)
            LineOutputVector<true>(result, runs, VectorStart(next, result.channels));
        else
            LineOutputVector<false>(result, runs, VectorStart(next, result.channels));
    }
}

inline void LineEnergies(const float* pixels, Size count, Size stride, const float* importance, Size channels,
                         float* energies)
{
    for (Size k = 0; k < count; ++k)
    {
        const float energy = PixelEnergy(pixels + k * stride, importance, channels);
        energies[k] = energy < Infinity ? energy : Infinity;
    }
}

constexpr LineWinogradKernels WinogradAlongLines = {.filter = {LineFilter<1>, LineFilter<2>, LineFilter<3>},
                                                    .input = {LineInput<1>, LineInput<2>, LineInput<3>},
                                                    .output = LineOutput,
                                                    .energies = LineEnergies};

ULNA_END_KERNELS
