// Converts one file to the tensor that one model input takes.
#pragma once

#include "Options.hpp"
#include "io/Ultralytics.hpp"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ulna::cli
{

class Image;

/// The model input that a file is converted for.
struct Target
{
    const std::string& modelName;
    const TensorSpec& spec;
    const std::optional<TensorShape>& shape; ///< From --shape. It has the input's rank.
    const ImageOptions& options;
    const TensorMetadata& metadata;
    const UltralyticsInfo& yolo;

    /// Throws "MODEL: input 'x' expects ..., but " and what was found.
    [[noreturn]] void Refuse(const std::string& found) const;
};

/// An image, and where it lies in the input that it became.
struct Picture
{
    std::shared_ptr<const Image> image;
    std::string path;
    std::string layout; ///< Of the input, as is the shape.
    TensorShape shape;
    FrameMapping mapping;
};

struct Fitted
{
    OwnedTensor tensor;                    ///< With the input's type and quantization.
    std::string source;                    ///< "cat.npy holds uint8 [224,224,3]"
    std::vector<std::string> changes = {}; ///< What was done to it, in order: "added a batch dimension".
    std::optional<Picture> picture = {};
};

/// Whether the name has the extension of a format that FitFile reads.
bool HasInputExtension(const std::string& path);

/// A raw file is recognised by its extension, and every other format by its content.
Fitted FitFile(const Target& target, const std::string& path);

/// Resizes the image, lays it out and scales its values.
Fitted FitImage(const Target& target, const std::shared_ptr<const Image>& image, const std::string& path);

} // namespace ulna::cli
