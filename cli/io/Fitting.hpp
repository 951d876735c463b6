// Converts one file to the tensor that one model input takes.
#pragma once

#include "Options.hpp"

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
    const Normalization& normalization;

    /// Throws "MODEL: input 'x' expects ..., but " and what was found.
    [[noreturn]] void Refuse(const std::string& found) const;
};

struct Fitted
{
    OwnedTensor tensor;                    ///< With the input's type and quantization.
    std::string source;                    ///< "cat.npy holds uint8 [224,224,3]"
    std::vector<std::string> changes = {}; ///< What was done to it, in order: "added a batch dimension".
    bool isImage = false;

    /// Rounds `tensor`, which holds floats, to the integers of `info`, and notes any that are clipped.
    void RoundTo(const TensorInfo& info, const Target& target);
};

/// Whether the name has the extension of a format that FitFile reads.
bool HasInputExtension(const std::string& path);

/// A raw file is recognised by its extension, and every other format by its content.
Fitted FitFile(const Target& target, const std::string& path);

/// Resizes the image, lays it out and scales its values. `source` is as in Fitted.
Fitted FitImage(const Target& target, const Image& image, const std::string& source);

} // namespace ulna::cli
