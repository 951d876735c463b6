// One reader for each kind of output. Each gives nothing if the outputs are not of its kind.
#pragma once

#include "answers/Labels.hpp"
#include "io/Ultralytics.hpp"

namespace ulna::cli
{

/// One run's outputs, and all that tells what they mean.
struct Evidence
{
    const std::vector<OwnedTensor>& outputs;
    const std::vector<TensorMetadata>& metadata; ///< For each output.
    const std::vector<Labels>& labels;           ///< For each output: the user's, or else the model's own.
    const UltralyticsInfo& yolo;
    std::optional<Scene> scene; ///< Nothing if no input is shaped as an image.
    std::optional<float> threshold;
    /// The user has asked for an answer, so a shape that may well be something else is taken for a mask or for scores.
    bool isWanted;
};

/// The four outputs of TFLite's detection operator.
std::optional<Answer> ReadTfLiteDetections(const Evidence& evidence, const Scene& scene);
/// An export of Ultralytics' YOLO v8 or 11.
std::optional<Answer> ReadYolo(const Evidence& evidence, const Scene& scene);
/// A class for each pixel, or a score for each pixel and class.
std::optional<Answer> ReadMask(const Evidence& evidence, const Scene& scene);

/// Adds a detection whose box is in the input's pixels, unless no part of it lies in the picture.
void AddDetection(std::vector<Detection>& detections, const Scene& scene, ScoredClass scored, const Box& box);
/// Whether an output's value can number a class.
bool IsClassNumber(double value);

} // namespace ulna::cli
