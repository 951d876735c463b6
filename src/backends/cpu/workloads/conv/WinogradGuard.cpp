#include "backends/cpu/workloads/conv/WinogradGuard.hpp"

#include <ulna/backends/Cancellation.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace ulna::cpu
{
namespace
{

constexpr Size FilterTaps = 9; ///< Of a square tile.
/// How many times a filter's strongest tap may exceed its weakest, in magnitude.
constexpr float MostTapRatio = 1024;
/// Taps cancel a flat image if their sum is less than this share of their magnitudes. For random ones it is a third.
constexpr float LeastFlatResponse = 1.0F / 128;
/// The same across the channels too, where a small sum is common, so only one that was made to be 0 counts.
constexpr float LeastMeanResponse = 1e-5F;
/// A filter below this is dead, and may be as uneven as it likes. Above the other, a finite energy no longer shows that
/// the sums cannot overflow.
constexpr float LeastFilterNorm = 1e-20F;
constexpr float MostFilterNorm = 1e15F;
/// A channel that no filter reads still counts so much, since a transform that overflowed in it would make NaNs.
constexpr float LeastImportance = 1e-30F;

const float* PixelOf(const float* image, const Patch& patch, Size y, Size x)
{
    return image + (patch.corner + y * patch.rowStride + x * patch.pixelStride);
}

} // namespace

/// A channel's importance is the square of the most that it counts in any filter, beside that filter's strongest
/// channel. So a channel of large values with small weights does not hide an outlier in another.
void WinogradGuard::WriteProfile(float* profile, const float* weights, Size filters, Size taps) const
{
    std::fill_n(profile, ProfileSize(), 0.0F);
    std::fill_n(profile, m_Channels, LeastImportance);
    const Size length = taps * m_Channels;
    std::vector<float> tapNorms(static_cast<std::size_t>(taps));
    std::vector<float> memory(static_cast<std::size_t>(length + 4 * m_Channels));
    float* magnitudes = memory.data();
    // For each channel: over one filter's taps, then over all the filters.
    float* norms = magnitudes + length;
    float* sums = norms + m_Channels;
    float* allNorms = sums + m_Channels;
    float* allResponses = allNorms + m_Channels;
    constexpr auto sum = static_cast<std::size_t>(Reduction::Sum);
    bool rejects = false;
    bool cancelsMean = false;
    for (const float* filter = weights; filter < weights + filters * length; filter += length)
    {
        CheckCancelled();
        m_Kernels.unary.abs({1, length, magnitudes, 0, filter, 0, nullptr, 0, false, false, 0, 0});
        m_Kernels.reduceRows[sum](
            {taps, m_Channels, tapNorms.data(), 1, magnitudes, m_Channels, nullptr, 0, false, false, 0, 0});
        const float norm = std::accumulate(tapNorms.begin(), tapNorms.end(), 0.0F);
        if (norm < LeastFilterNorm)
            continue;
        m_Kernels.reducePixels[sum]({magnitudes, 1, 0, taps, m_Channels, norms, m_Channels, false, nullptr, 1});
        m_Kernels.reducePixels[sum]({filter, 1, 0, taps, m_Channels, sums, m_Channels, false, nullptr, 1});
        const float scale = 1 / *std::max_element(norms, norms + m_Channels);
        float flatResponse = 0;
        float meanResponse = 0;
        for (Size c = 0; c < m_Channels; ++c)
        {
            profile[c] = std::max(profile[c], norms[c] * scale * norms[c] * scale);
            allNorms[c] += norms[c] * scale;
            allResponses[c] += std::abs(sums[c]) * scale;
            flatResponse += std::abs(sums[c]);
            meanResponse += sums[c];
        }
        const auto [weakest, strongest] = std::ranges::minmax(tapNorms);
        rejects |=
            !(norm < MostFilterNorm) || strongest > MostTapRatio * weakest || flatResponse < LeastFlatResponse * norm;
        cancelsMean |= std::abs(meanResponse) < LeastMeanResponse * norm;
    }
    for (Size c = 0; c < m_Channels; ++c)
        rejects |= allResponses[c] < LeastFlatResponse * allNorms[c];
    profile[m_Padded + RejectsFlag] = rejects;
    profile[m_Padded + CancelsMeanFlag] = cancelsMean;
}

const float* WinogradGuard::CentreOf(const float* image, const Patch& patch) const
{
    return PixelOf(image, patch, std::clamp(m_Tile / 2, patch.top, patch.bottom - 1),
                   std::clamp(m_Tile / 2, patch.left, patch.right - 1));
}

bool WinogradGuard::IsSameInEveryChannel(const float* pixel) const
{
    const float bound = std::abs(pixel[0]) / 4;
    return std::all_of(pixel, pixel + m_Channels, [&](float x) { return std::abs(x - pixel[0]) < bound; });
}

bool WinogradGuard::Judge(const float* profile, const TileBlock& block, const Image& output,
                          const TileGrid::Position* places, Verdict* verdicts) const
{
    std::array<float, MostTiles> energies; // Only what is written is read.
    const bool cancelsMean = profile[m_Padded + CancelsMeanFlag] != 0;
    if (m_Kernels.winograd[m_Tile == 4].screen(block, profile, energies.data()) && !cancelsMean)
        return false;
    for (Size k = 0; k < block.count; ++k)
    {
        verdicts[k] = {.needsDirect = cancelsMean && IsSameInEveryChannel(CentreOf(block.image, block.patches[k]))};
        if (!verdicts[k].needsDirect && energies[k] != 0)
            verdicts[k] = JudgeWindows(profile, block.image, block.patches[k], energies[k],
                                       std::min(m_Tile, output.height - places[k].y),
                                       std::min(m_Tile, output.width - places[k].x));
    }
    return true;
}

WinogradGuard::Verdict WinogradGuard::JudgeWindows(const float* profile, const float* image, const Patch& patch,
                                                   float tileEnergy, Size rows, Size columns) const
{
    if (!std::isfinite(tileEnergy))
        return {.needsDirect = true};
    constexpr Size most = 6;
    float energies[most][most] = {};
    for (Size y = std::max<Size>(patch.top, 0); y < std::min(patch.bottom, m_Tile + 2); ++y)
    {
        for (Size x = std::max<Size>(patch.left, 0); x < std::min(patch.right, m_Tile + 2); ++x)
        {
            const float* pixel = PixelOf(image, patch, y, x);
            energies[y][x] = m_Kernels.pixelEnergy(pixel, profile, m_Channels);
            // The squares of tiny values underflow.
            if (energies[y][x] == 0 && std::any_of(pixel, pixel + m_Channels, [](float value) { return value != 0; }))
                energies[y][x] = std::numeric_limits<float>::min();
        }
    }
    Verdict verdict;
    for (Size y = 0; y < rows; ++y)
    {
        for (Size x = 0; x < columns; ++x)
        {
            float window = 0;
            for (Size tap = 0; tap < FilterTaps; ++tap)
                window = std::max(window, energies[y + tap / 3][x + tap % 3]);
            if (window == 0)
                verdict.zeroWindows |= static_cast<std::uint16_t>(1U << (y * m_Tile + x));
            else if (tileEnergy > MostEnergyRatio * window)
                return {.needsDirect = true};
        }
    }
    return verdict;
}

bool WinogradGuard::RejectsSpan(const float* profile, const Line& line, const WindowAxis& axis, Size first, Size end,
                                Size span) const
{
    const Size from = axis.First(first);
    const Size to = axis.First(first + span - 1) + axis.Extent();
    const Size begin = std::max<Size>(from, 0);
    const Size stop = std::min(to, line.length);
    if (begin >= stop)
        return false;
    float least = line.energies[begin];
    float most = least;
    for (Size x = begin + 1; x < stop; ++x)
    {
        least = std::min(least, line.energies[x]);
        most = std::max(most, line.energies[x]);
    }
    if (std::isinf(most) || (profile[m_Padded + CancelsMeanFlag] != 0 &&
                             IsSameInEveryChannel(line.pixels + std::midpoint(begin, stop) * line.pixelStride)))
        return true;
    // Away from the padding every window has a pixel, so the faintest pixel is a bound for them all.
    const float needed = most / MostEnergyRatio;
    if (least >= needed && from == begin && to == stop)
        return false;
    for (Size output = first; output < end; ++output)
    {
        const WindowAxis::Taps taps = axis.TapsInside(output, line.length);
        float window = 0;
        for (Size tap = 0; tap < taps.count; ++tap)
            window = std::max(window, line.energies[taps.position + tap * axis.dilation]);
        if (window < needed)
            return true;
    }
    return false;
}

} // namespace ulna::cpu
