#include "runtime/frames/AxisFilter.hpp"

#include "backends/cpu/kernels/Kernels.hpp"

namespace ulna::frames
{

std::array<Placement, 2> Place(const Frame& frame, unsigned width, unsigned height, Fit fit)
{
    std::array<Placement, 2> axes = {{{0, frame.width, 0, width}, {0, frame.height, 0, height}}};
    // Stretching would shrink the frame more along the long axis than along the short one.
    const bool isWide = axes[0].GetScale() > axes[1].GetScale();
    Placement& along = axes[isWide ? 0 : 1];
    Placement& across = axes[isWide ? 1 : 0];
    const auto centre = [](unsigned& start, unsigned& count, double wanted) {
        const auto kept = static_cast<unsigned>(std::clamp<double>(std::nearbyint(wanted), 1, count));
        start = (count - kept) / 2;
        count = kept;
    };
    if (fit == Fit::Crop)
        centre(along.frameStart, along.frameCount, along.inputCount * across.GetScale());
    if (fit == Fit::Letterbox)
        centre(across.inputStart, across.inputCount, across.frameCount / along.GetScale());
    return axes;
}

AxisFilter::AxisFilter(const Placement& placement, bool antialias)
    : firsts(placement.inputCount), distances(firsts.size() + cpu::MaxLanes), gains(distances.size())
{
    const double scale = placement.GetScale();
    const double halfWidth = antialias ? std::max(scale, 1.0) : 1;
    taps = scale == 1 ? 1 : static_cast<unsigned>(std::min<double>(std::ceil(2 * halfWidth), placement.frameCount));
    step = static_cast<float>(1 / halfWidth);
    for (std::size_t pixel = 0; pixel < firsts.size(); ++pixel)
    {
        // Pixels are aligned by their centres.
        const double peak = (static_cast<double>(pixel) + 0.5) * scale - 0.5;
        const double first = std::clamp<double>(std::floor(peak - halfWidth) + 1, 0, placement.frameCount - taps);
        firsts[pixel] = placement.frameStart + static_cast<unsigned>(first);
        distances[pixel] = static_cast<float>((first - peak) / halfWidth);
        gains[pixel] = 1;
        double sum = 0;
        for (unsigned tap = 0; tap < taps; ++tap)
            sum += GetWeight(pixel, tap);
        gains[pixel] = static_cast<float>(1 / sum);
    }
}

} // namespace ulna::frames
