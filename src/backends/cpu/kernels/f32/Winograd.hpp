// The transforms of Winograd's F(m x m, 3 x 3), for m = 2 and 4. With a 3 x 3 filter g and an (m + 2)^2 patch d:
//
//     output = A' [ sum over the channels of (G g G') * (B' d B) ] A
//
// The product in the brackets is elementwise, over (m + 2)^2 *points*, so the sum is one GEMM for each point. Each
// transform is a one-dimensional one, applied down the columns and then along the rows. Vectors lie along the channels:
//
//     points | point 0: tile 0's channels, tile 1's channels, ... | point 1: ...
//
// Registers: a one-dimensional transform holds up to 6 inputs and 6 results. Between the two passes the 16 or 36
// vectors wait on the stack.
#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

/// F(4, 3) interpolates at 0, +-Near, +-Far and infinity, and F(2, 3) at 0, +-1 and infinity. These two and their
/// powers are exact in float32, and amplify rounding errors less than the textbook's 1 and 2.
constexpr float Near = 0.625F;
constexpr float Far = 1.5F;
constexpr float Near2 = Near * Near;
constexpr float Far2 = Far * Far;

ULNA_INLINE Vec AddTimes(Vec x, float factor, Vec y) { return Fma(Splat(factor), y, x); }

template <Size Points>
ULNA_INLINE void FilterLine(Vec first, Vec middle, Vec last, Vec (&to)[Points])
{
    const auto pair = [&](Size index, float at, float scale) {
        const Vec even = AddTimes(first, at * at, last);
        to[index] = AddTimes(even, at, middle) * Splat(scale);
        to[index + 1] = AddTimes(even, -at, middle) * Splat(scale);
    };
    if constexpr (Points == 4)
    {
        to[0] = first;
        pair(1, 1, 0.5F);
    }
    else
    {
        to[0] = first * Splat(1 / (Near2 * Far2));
        pair(1, Near, 1 / (2 * Near2 * (Near2 - Far2)));
        pair(3, Far, 1 / (2 * Far2 * (Far2 - Near2)));
    }
    to[Points - 1] = last;
}

template <Size Points>
ULNA_INLINE void InputLine(const Vec (&x)[Points], Vec (&to)[Points])
{
    if constexpr (Points == 4)
    {
        to[0] = x[0] - x[2];
        to[1] = x[1] + x[2];
        to[2] = x[2] - x[1];
        to[3] = x[3] - x[1];
    }
    else
    {
        const Vec nearEven = AddTimes(x[4], -Far2, x[2]);
        const Vec nearOdd = AddTimes(x[3], -Far2, x[1]);
        const Vec farEven = AddTimes(x[4], -Near2, x[2]);
        const Vec farOdd = AddTimes(x[3], -Near2, x[1]);
        to[0] = AddTimes(AddTimes(x[4], Near2 * Far2, x[0]), -Near2 - Far2, x[2]);
        to[1] = AddTimes(nearEven, Near, nearOdd);
        to[2] = AddTimes(nearEven, -Near, nearOdd);
        to[3] = AddTimes(farEven, Far, farOdd);
        to[4] = AddTimes(farEven, -Far, farOdd);
        to[5] = AddTimes(AddTimes(x[5], Near2 * Far2, x[1]), -Near2 - Far2, x[3]);
    }
}

template <Size Points>
ULNA_INLINE void OutputLine(const Vec (&x)[Points], Vec (&to)[Points - 2])
{
    const Vec nearSum = x[1] + x[2];
    const Vec nearDifference = x[1] - x[2];
    if constexpr (Points == 4)
    {
        to[0] = x[0] + nearSum;
        to[1] = nearDifference + x[3];
    }
    else
    {
        const Vec farSum = x[3] + x[4];
        const Vec farDifference = x[3] - x[4];
        to[0] = x[0] + nearSum + farSum;
        to[1] = AddTimes(nearDifference * Splat(Near), Far, farDifference);
        to[2] = AddTimes(nearSum * Splat(Near2), Far2, farSum);
        to[3] = AddTimes(AddTimes(x[5], Near2 * Near, nearDifference), Far2 * Far, farDifference);
    }
}

template <Size Tile>
void WinogradFilter(const float* taps, Size tapStride, Size count, float* points, Size pointStride)
{
    constexpr Size size = Tile + 2;
    for (Size i = 0; i < count; i += Lanes)
    {
        Vec columns[3][size];
        for (Size x = 0; x < 3; ++x)
        {
            const float* tap = taps + x * tapStride + i;
            FilterLine(Load(tap), Load(tap + 3 * tapStride), Load(tap + 6 * tapStride), columns[x]);
        }
        for (Size y = 0; y < size; ++y)
        {
            Vec line[size];
            FilterLine(columns[0][y], columns[1][y], columns[2][y], line);
            ULNA_UNROLL
            for (Size x = 0; x < size; ++x)
                Store(points + (y * size + x) * pointStride + i, line[x]);
        }
    }
}

/// One vector of channels, or `count` of them. A `Plain` patch lies inside the image and fills the vector.
template <Size Tile, bool Plain>
ULNA_INLINE void InputVector(const float* image, const Patch& patch, Size count, float* points, Size pointStride)
{
    constexpr Size size = Tile + 2;
    Vec halfway[size][size];
    for (Size x = 0; x < size; ++x)
    {
        const bool columnInside = x >= patch.left && x < patch.right;
        Vec column[size];
        ULNA_UNROLL
        for (Size y = 0; y < size; ++y)
        {
            const Size offset = patch.corner + y * patch.rowStride + x * patch.pixelStride;
            if constexpr (Plain)
                column[y] = Load(image + offset);
            else
                column[y] =
                    columnInside && y >= patch.top && y < patch.bottom ? LoadUpTo(image + offset, count) : Splat(0);
        }
        Vec line[size];
        InputLine(column, line);
        ULNA_UNROLL
        for (Size y = 0; y < size; ++y)
            halfway[y][x] = line[y];
    }
    for (Size y = 0; y < size; ++y, points += size * pointStride)
    {
        Vec line[size];
        InputLine(halfway[y], line);
        ULNA_UNROLL
        for (Size x = 0; x < size; ++x)
            Store(points + x * pointStride, line[x]);
    }
}

/// A plain patch of F(4, 3), with nothing on the stack. The inner four rows of points come from the inner four rows of
/// pixels, and fit in 32 registers. The outer two load their pixels again.
ULNA_INLINE void InputInRegisters(const float* image, const Patch& patch, float* points, Size pointStride)
{
    const auto transformRows = [&]<Size First, Size Step, Size Count>() __attribute__((always_inline)) {
        Vec halfway[Count][6];
        const float* top = image + patch.corner;
        ULNA_UNROLL
        for (Size x = 0; x < 6; ++x, top += patch.pixelStride)
        {
            asm volatile("" : "+r"(top)); // Or the compiler keeps all the addresses, on the stack.
            Vec column[6];
            ULNA_UNROLL
            for (Size y = 0; y < 6; ++y)
                column[y] = Load(top + y * patch.rowStride);
            Vec line[6];
            InputLine(column, line);
            ULNA_UNROLL
            for (Size k = 0; k < Count; ++k)
                halfway[k][x] = line[First + k * Step];
        }
        ULNA_UNROLL
        for (Size k = 0; k < Count; ++k)
        {
            Vec line[6];
            InputLine(halfway[k], line);
            float* to = points + (First + k * Step) * 6 * pointStride;
            asm volatile("" : "+r"(to));
            ULNA_UNROLL
            for (Size x = 0; x < 6; ++x)
                Store(to + x * pointStride, line[x]);
        }
    };
    transformRows.template operator()<0, 5, 2>();
    transformRows.template operator()<1, 1, 4>();
}

template <Size Tile>
void WinogradInput(const float* image, const Patch& argument, Size channels, float* points, Size pointStride)
{
    const Patch patch = argument;
    // With fewer channels than lanes, a vector may run on into the pixels to the right, if the image has no gaps.
    const bool fills =
        channels >= Lanes || (patch.pixelStride == channels && (patch.right - Tile - 1) * channels >= Lanes);
    const bool plain = fills && patch.top <= 0 && patch.left <= 0 && Least(patch.bottom, patch.right) >= Tile + 2;
    for (Size next = 0; next < channels; next += Lanes)
    {
        const Size c = VectorStart(next, channels);
        if (plain && Tile == 4 && Registers == 32)
            InputInRegisters(image + c, patch, points + c, pointStride);
        else if (plain)
            InputVector<Tile, true>(image + c, patch, Lanes, points + c, pointStride);
        else
            InputVector<Tile, false>(image + c, patch, channels, points + c, pointStride);
    }
}

/// Finishes row y of a tile, for the vector of channels from c on.
template <bool Plain, Size Tile>
ULNA_INLINE void StoreResults(const WinogradResult& result, Vec (&line)[Tile], Vec bias, Size y, Size c)
{
    const Size count = Plain ? Lanes : result.channels - c;
    const Size columns = Plain ? Tile : result.outputPatch.right;
    const auto at = [&](const Patch& patch, Size x) {
        return patch.corner + y * patch.rowStride + x * patch.pixelStride + c;
    };
    ULNA_UNROLL
    for (Size x = 0; x < Tile; ++x)
    {
        line[x] = line[x] + bias;
        if (result.residual && x < columns)
            line[x] = AddResidual(line[x], LoadUpTo(result.residual + at(result.residualPatch, x), count));
    }
    Finish(line, result.epilogue);
    ULNA_UNROLL
    for (Size x = 0; x < Tile; ++x)
    {
        if (x < columns)
            StoreUpTo(result.output + at(result.outputPatch, x), line[x], count);
    }
}

template <Size Tile, bool Plain>
ULNA_INLINE void OutputVector(const WinogradResult& result, Size c)
{
    constexpr Size size = Tile + 2;
    Vec halfway[Tile][size];
    for (Size x = 0; x < size; ++x)
    {
        Vec column[size];
        ULNA_UNROLL
        for (Size y = 0; y < size; ++y)
            column[y] = Load(result.sums + (y * size + x) * result.pointStride + c);
        Vec line[Tile];
        OutputLine(column, line);
        ULNA_UNROLL
        for (Size y = 0; y < Tile; ++y)
            halfway[y][x] = line[y];
    }
    const Vec bias = Load(result.bias + c);
    for (Size y = 0; y < (Plain ? Tile : Least(result.outputPatch.bottom, Tile)); ++y)
    {
        Vec line[Tile];
        OutputLine(halfway[y], line);
        StoreResults<Plain>(result, line, bias, y, c);
    }
}

template <Size Tile>
void WinogradOutput(const WinogradResult& argument)
{
    const WinogradResult result = argument;
    const bool plain = result.channels >= Lanes && Least(result.outputPatch.bottom, result.outputPatch.right) >= Tile;
    for (Size next = 0; next < result.channels; next += Lanes)
    {
        if (plain)
            OutputVector<Tile, true>(result, VectorStart(next, result.channels));
        else
            OutputVector<Tile, false>(result, VectorStart(next, result.channels));
    }
}

ULNA_INLINE Vec AddEnergy(Vec total, Vec x, Vec importance) { return Fma(x * importance, x, total); }

inline float PixelEnergy(const float* pixel, const float* importance, Size channels)
{
    Vec total = Splat(0);
    for (Size c = 0; c < channels; c += Lanes)
        total = AddEnergy(total, LoadUpTo(pixel + c, channels - c), Load(importance + c));
    return FirstLane(SumOfLanes(total));
}

template <Size Tile, bool HasWholeVectors>
ULNA_INLINE float ScreenTile(const TileBlock& block, const Patch& patch, const float* points, const float* importances)
{
    // Every window holds one of the four central pixels, so the least of their energies is a bound for all windows.
    // Where the image ends before them, every window holds its last row or column.
    constexpr Size middle = Tile / 2;
    Size first = patch.corner + middle * (patch.rowStride + patch.pixelStride);
    Size down = patch.rowStride;
    Size right = patch.pixelStride;
    if (Least(patch.bottom, patch.right) < middle + 2 || (middle < 2 && Most(patch.top, patch.left) > middle))
        [[unlikely]]
    {
        const Size y = Least(Most(middle, patch.top), patch.bottom - 1);
        const Size x = Least(Most(middle, patch.left), patch.right - 1);
        first = patch.corner + y * down + x * right;
        down = y == middle && y + 1 < patch.bottom ? down : 0;
        right = x == middle && x + 1 < patch.right ? right : 0;
    }
    const float* pixel = block.image + first;

    // In F(4, 3) the first point of a line is made of its even pixels and the last of its odd ones, so the four corner
    // points have all 36 pixels between them. In F(2, 3) equal pixels cancel in the corners, so all points are read.
    constexpr Size size = Tile + 2;
    constexpr Size step = Tile == 4 ? size - 1 : 1;
    // The sum of the squares of the coefficients that make those points of a line.
    constexpr float lineGain = Tile == 4 ? 2 * (Near2 * Far2 * Near2 * Far2 + (Near2 + Far2) * (Near2 + Far2) + 1) : 8;
    Vec total = Splat(0);
    Vec pixels[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};
    for (Size c = 0; c < block.channels; c += Lanes)
    {
        const Size count = HasWholeVectors ? Lanes : block.channels - c;
        const Vec importance = Load(importances + c);
        Vec squares = Splat(0);
        ULNA_UNROLL
        for (Size y = 0; y < size; y += step)
        {
            ULNA_UNROLL
            for (Size x = 0; x < size; x += step)
            {
                const Vec point = LoadUpTo(points + (y * size + x) * block.pointStride + c, count);
                squares = Fma(point, point, squares);
            }
        }
        total = Fma(squares, importance, total);
        ULNA_UNROLL
        for (Size k = 0; k < 4; ++k)
            pixels[k] = AddEnergy(pixels[k], LoadUpTo(pixel + k / 2 * down + k % 2 * right + c, count), importance);
    }
    const Vec energy = total * Splat(1 / (lineGain * lineGain));
    const auto covers = [&](Vec bound) {
        return FirstLane(SumOfLanes(Fma(bound, Splat(MostEnergyRatio), Splat(0) - energy))) >= 0;
    };
    // The least in each lane is a bound for all four pixels that takes one sum across the lanes, and mostly is enough.
    if (covers(AtMost(AtMost(pixels[0], pixels[1]), AtMost(pixels[2], pixels[3]))) ||
        (covers(pixels[0]) && covers(pixels[1]) && covers(pixels[2]) && covers(pixels[3])))
        return 0;
    return FirstLane(SumOfLanes(energy));
}

template <Size Tile, bool HasWholeVectors = true>
bool ScreenTiles(const TileBlock& argument, const float* importance, float* energies)
{
    if constexpr (HasWholeVectors)
    {
        if (argument.channels % Lanes != 0)
            return ScreenTiles<Tile, false>(argument, importance, energies);
    }
    const TileBlock block = argument;
    bool allPass = true;
    for (Size k = 0; k < block.count; ++k)
    {
        energies[k] =
            ScreenTile<Tile, HasWholeVectors>(block, block.patches[k], block.points + k * block.tileStride, importance);
        allPass &= energies[k] == 0;
    }
    return allPass;
}

ULNA_END_KERNELS
