// How Winograd's method cuts a convolution along one axis.
//
// A *tile* is four outputs, and a *run* is up to three taps. Both are spaced so that neighbours lie the same distance
// apart in the input: the least common multiple of the stride and the dilation. Then a tile and a run of r taps read
// r + 3 evenly spaced pixels, as F(4, r) needs. With a stride of 2, the even taps thus make runs, and so do the odd
// ones. With a dilation of 3, three tiles interleave, and the 12 outputs that they cover are a *span*.
#pragma once

#include "backends/cpu/workloads/Image.hpp"

#include <numeric>
#include <vector>

namespace ulna::cpu
{

struct LineTiling
{
    static constexpr Size Tile = 4;

    struct Run
    {
        Size firstTap;
        Size taps;
        Size firstPoint;
    };

    explicit LineTiling(const WindowAxis& axis)
        : spacing(std::lcm(axis.stride, axis.dilation)), tapStep(spacing / axis.dilation),
          outputStep(spacing / axis.stride)
    {
        for (Size phase = 0; phase < std::min(tapStep, axis.size); ++phase)
        {
            for (Size tap = phase; tap < axis.size; tap += 3 * tapStep)
                runs.push_back({tap, std::min<Size>(DivideUp(axis.size - tap, tapStep), 3), 0});
        }
        std::ranges::stable_sort(runs, std::greater(), &Run::taps);
        for (Run& run : runs)
        {
            run.firstPoint = std::exchange(points, points + run.taps + Tile - 1);
            ++counts.ofTaps[run.taps - 1];
        }
    }

    Size Span() const { return Tile * outputStep; }

    Size spacing;    ///< In the input.
    Size tapStep;    ///< Between the taps of a run.
    Size outputStep; ///< Between the outputs of a tile, and so also the tiles of a span.
    std::vector<Run> runs;
    LineRuns counts = {};
    Size points = 0; ///< Of all the runs.
};

/// The axis of the window along which a 1-D convolution, or a 2-D one with filters of one row, slides.
inline unsigned LineAxisOf(const Layer& layer) { return layer.GetInputs()[0].info.GetNumDimensions() - 3; }

} // namespace ulna::cpu
