#include "answers/Readers.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::cli
{

void AddDetection(std::vector<Detection>& detections, const Scene& scene, ScoredClass scored, const Box& box)
{
    const auto x = [&](float at) {
        return std::clamp(scene.mapping.ToFrameX(at), 0.0F, static_cast<float>(scene.width));
    };
    const auto y = [&](float at) {
        return std::clamp(scene.mapping.ToFrameY(at), 0.0F, static_cast<float>(scene.height));
    };
    const Box placed = {x(box[0]), y(box[1]), x(box[2]), y(box[3])};
    // A NaN fails these too.
    if (placed[0] < placed[2] && placed[1] < placed[3])
        detections.push_back({std::move(scored), placed});
}

bool IsClassNumber(double value) { return value >= 0 && value <= INT32_MAX && value == std::floor(value); }

} // namespace ulna::cli
