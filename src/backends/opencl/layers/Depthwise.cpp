// Depthwise convolution. A work-item computes a run of pixels for a vector of channels.
#include "layers/Sums.hpp"

namespace ulna::opencl
{
namespace
{

/// Loads are clamped into the image rather than skipped, so that no branch keeps them from being issued together.
constexpr const char* DepthwiseBody = R"(
    const int channel = get_global_id(0) * COLUMNS;
    const int source = COLUMNS > 1 ? channel : channel / multiplier;
    BEGIN_RUN(get_global_id(1));
    BEGIN_SUMS(channel, COLUMNS);
#define STORED(position) LOAD(COLUMNS, data, line + clamp(position, 0, inSize.x - 1) * inStride.x)
#define PIXEL(position) (CONVERT(SUM, COLUMNS, STORED(position)) - dataZero)
    FOR_EACH_WINDOW_LINE
    {
        const int line = LINE + source;
        const int filter = get_global_id(0) * tileStride + FIRST_TAP * depthStride;
#ifdef WIDTH
        // Each pixel is loaded once, for all the windows that it is in.
        Sums taps[WIDTH];
        UNROLL for (int tap = 0; tap < WIDTH; ++tap)
            taps[tap] = WEIGHTS(filter + tap * depthStride);
        const int x = LOCATE(x, 0);
        UNROLL for (int i = 0; i < (ROWS - 1) * STRIDE + WIDTH; ++i)
        {
            const Sums pixel = PIXEL(x + i);
            const Sums term = INSIDE(x, x + i) ? pixel : (Sums)0;
            UNROLL for (int tap = i % STRIDE; tap < WIDTH; tap += STRIDE)
            {
                const int r = (i - tap) / STRIDE;
                if (r >= 0 && r < ROWS)
                    sums[r] = MULTIPLY_ADD(term, taps[tap], sums[r]);
            }
        }
        END_STEP
#else
        for (int tap = 0; tap < window.x; ++tap)
        {
            const int x = LOCATE(x, tap);
            if (TRANSPOSED && x == NOWHERE)
                continue;
            const Sums weight = WEIGHTS(filter + tap * depthStride);
            UNROLL for (int r = 0; r < ROWS; ++r)
            {
                const Sums pixel = PIXEL(x + r * IN_STEP);
                sums[r] = MULTIPLY_ADD(INSIDE(x, x + r * IN_STEP) ? pixel : (Sums)0, weight, sums[r]);
            }
            END_STEP
        }
#endif
    }
    END_SUMS
    EMIT_RUN(channel, COLUMNS);
)";

/// Whether adjacent windows overlap, and one row of a window fits in registers.
bool Slides(const Geometry& geometry)
{
    constexpr int maxWidth = 7;
    return !geometry.isTransposed && geometry.dilation[0] == 1 && geometry.stride[0] < geometry.window[0] &&
           geometry.window[0] <= maxWidth;
}

} // namespace

std::vector<Kernel> DescribeDepthwise(const Site& site)
{
    const Geometry geometry = Geometry::OfWindows(site);
    const unsigned last = site.output.Rank() - 1;
    const int channels = site.output.Size(last);
    const int multiplier = channels / site.inputs[0].Size(last);
    const int width = multiplier == 1 ? ChooseVectorWidth(site.limits, channels) : 1;
    const int vectors = channels / width;
    const int runLength = vectors * geometry.CountRuns(4) >= CountBusyItems(site.limits) ? 4 : 2;

    Kernel kernel("depthwise", DepthwiseBody);
    AddGeometry(kernel, geometry, runLength);
    AddSums(kernel, site, width, geometry.CountTaps());
    if (Slides(geometry))
        kernel.Define("WIDTH", geometry.window[0]).Define("STRIDE", geometry.stride[0]);
    kernel.Int("multiplier", multiplier)
        .Items({static_cast<std::size_t>(vectors), static_cast<std::size_t>(geometry.CountRuns(runLength)), 1});
    return WithWeights(std::move(kernel), site,
                       {.columns = channels, .depth = geometry.CountTaps(), .tileColumns = width});
}

} // namespace ulna::opencl
