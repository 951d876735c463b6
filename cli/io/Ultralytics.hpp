#pragma once

#include <ulna/Model.hpp>

namespace ulna::cli
{

/// What Ultralytics' exporter writes into a YOLO model: as ONNX's metadata_props, or as a file packed into a TFLite
/// one. A member is empty if the model does not have it.
struct UltralyticsInfo
{
    std::string task; ///< "detect", "segment", "pose", "obb" or "classify".
    std::vector<std::string> names;
    unsigned height = 0; ///< Of the pictures that it was exported for.
    unsigned width = 0;
};

/// Entries of those names that are not in Ultralytics' form are another program's, and are passed over.
UltralyticsInfo ReadUltralyticsInfo(const Model& model, const Metadata& metadata);

} // namespace ulna::cli
