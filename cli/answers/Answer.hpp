// What a run's outputs mean: classes, boxes or a mask.
#pragma once

#include <ulna/Frame.hpp>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace ulna::cli
{

/// The picture that the model was given, and where it lies in the input. For an array, it is the input itself.
struct Scene
{
    unsigned width = 0;
    unsigned height = 0;
    unsigned inputWidth = 0;
    unsigned inputHeight = 0;
    bool isChannelsFirst = false;
    FrameMapping mapping = {};
};

/// A class that the model has found.
struct ScoredClass
{
    std::size_t index = 0;
    std::string label = {}; ///< Empty if the class has no name.
    double score = 0;       ///< In a mask, the share of the picture that has the class.

    /// "cat", or "class 3"
    std::string GetName() const { return label.empty() ? "class " + std::to_string(index) : label; }
};

/// Left, top, right and bottom, in pixels.
using Box = std::array<float, 4>;

struct Detection
{
    ScoredClass scored;
    Box box; ///< In the picture, and within it.
};

/// A class for each cell of a grid that covers the model's input, row by row.
struct Mask
{
    static constexpr std::int32_t NoClass = -1;

    unsigned width = 0;
    unsigned height = 0;
    std::vector<std::int32_t> classes = {};

    /// The x and y of a cell's centre, in the input's pixels.
    std::array<float, 2> Locate(std::size_t cell, const Scene& scene) const
    {
        const auto centre = [](std::size_t k, unsigned cells, unsigned pixels) {
            return (static_cast<float>(k) + 0.5F) * static_cast<float>(pixels) / static_cast<float>(cells);
        };
        return {centre(cell % width, width, scene.inputWidth), centre(cell / width, height, scene.inputHeight)};
    }
};

/// The best classes of one batch item of one output, the best first.
struct Ranking
{
    std::size_t output = 0;
    std::size_t item = 0;
    std::vector<ScoredClass> best = {};
};

/// Boxes and masks are those of the batch's first item.
struct Answer
{
    std::optional<Scene> scene = {};
    std::vector<Ranking> rankings = {};
    std::optional<std::vector<Detection>> detections = {}; ///< The best first. Set if the model is a detector.
    float threshold = 0;                                   ///< The least score of a detection.
    std::optional<Mask> mask = {};
    std::vector<ScoredClass> segments = {}; ///< The classes of a mask that has no detections, the largest first.
    std::string reading = {};               ///< How boxes or a mask were read: "output 0 as YOLO's boxes and scores".

    bool CanBeDrawn() const { return detections || mask; }
};

} // namespace ulna::cli
