// The post-processing of a single-shot detector (SSD), decomposed into primitives.
#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

struct DetectionOptions
{
    unsigned classes = 0;    ///< The scores may have one more column, the first, for the background.
    unsigned detections = 0; ///< The most that are kept.
    /// Without `perClass`, this many of each box's best classes are reported. In either mode, each result has this many
    /// slots per detection.
    unsigned classesPerDetection = 1;
    /// If set, boxes are suppressed within each class, keeping up to `detectionsPerClass`. Otherwise each box competes
    /// only with the score of its best class.
    bool perClass = false;
    unsigned detectionsPerClass = 0;
    float leastScore = 0;
    float mostOverlap = 0;
    std::array<float, 4> scales = {1, 1, 1, 1}; ///< What the encoded y, x, height and width are divided by.
};

/// All are float32, best first, and 0 where there is no detection.
struct Detections
{
    ValueId boxes;   ///< [1, places, 4]: top, left, bottom and right.
    ValueId classes; ///< [1, places]
    ValueId scores;  ///< [1, places]
    ValueId count;   ///< [1]
};

/// Decodes boxes [1, N, 4 or more] against anchors [N, 4], both as centre and size, and suppresses them by scores
/// [1, N, columns]. Each input is float or quantized.
Detections Detect(GraphBuilder& builder, ValueId encodings, ValueId scores, ValueId anchors,
                  const DetectionOptions& options);

} // namespace ulna::compose
