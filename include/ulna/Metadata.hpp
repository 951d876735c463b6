// What a model's file says about the model, beyond its layers. Model::ReadMetadata() gives it:
//
//     const ulna::Metadata metadata = ulna::Model::Load("mobilenet.tflite").ReadMetadata();
//     std::cout << metadata.outputs[0].labels.at(bestClass);
//
// All text is as the file has it, and may hold any bytes.
#pragma once

#include <ulna/Export.hpp>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ulna
{

/// What an input or output holds.
enum class TensorRole
{
    Unknown,
    Image,   ///< A picture, or as an output a mask.
    Boxes,   ///< Four numbers for each detection: see BoxFormat.
    Classes, ///< Each value is the number of a class.
    Scores,  ///< One for each class, or for each detection.
    Count,   ///< How many of the detections are valid.
};

/// "unknown", "image", "boxes", "classes", "scores" or "count".
ULNA_API const char* ToString(TensorRole role);

/// How four numbers describe a box. The default is that of TFLite's detection operator: top, left, bottom and right,
/// as fractions of the input's sizes.
struct BoxFormat
{
    enum class Kind
    {
        Corners,   ///< left, top, right, bottom
        UpperLeft, ///< left, top, width, height
        Center,    ///< the centre's x and y, width, height
    };

    Kind kind = Kind::Corners;
    /// Where each of the kind's four numbers lies among a box's elements.
    std::array<unsigned, 4> order = {1, 0, 3, 2};
    bool isInPixels = false; ///< Of the model's input.
};

/// "corners", "upper_left" or "center".
ULNA_API const char* ToString(BoxFormat::Kind kind);

/// A member is empty where the file says nothing.
struct TensorMetadata
{
    std::string name = {}; ///< For people. It need not be the tensor's own.
    std::string description = {};
    TensorRole role = TensorRole::Unknown;
    /// An input is to be given (x - mean) / deviation, where a pixel x runs from 0 to 255, and that is then quantized
    /// if the input is. Each has one number, or one for each channel.
    std::vector<float> mean = {};
    std::vector<float> deviation = {};
    /// The name of each class. Of several languages, these are the English ones, or else the first.
    std::vector<std::string> labels = {};
    std::string labelFile = {};               ///< The packed file that the labels come from.
    std::optional<float> scoreThreshold = {}; ///< The score below which the model's author advises to drop a result.
    BoxFormat boxFormat = {};                 ///< Only for TensorRole::Boxes.
};

/// A member is empty where the file says nothing.
struct Metadata
{
    std::string name = {}; ///< For ONNX, the graph's.
    std::string description = {};
    std::string graphDescription = {};
    std::string version = {}; ///< The model's own, and not its format's.
    std::string author = {};
    std::string license = {};
    std::string producer = {}; ///< The program that wrote the file.
    std::string domain = {};   ///< ONNX's reverse-DNS name for the model's origin.
    /// ONNX's metadata_props, or those entries of a TFLite file's metadata that are text.
    std::map<std::string, std::string> properties = {};
    /// One for each of Model::GetInputs() and GetOutputs().
    std::vector<TensorMetadata> inputs = {};
    std::vector<TensorMetadata> outputs = {};
    /// The names of the files that are packed into a TFLite model, for Model::ReadPackedFile().
    std::vector<std::string> files = {};
};

/// Reads a label file: UTF-8 text with one name to a line. If all lines are numbered from 0 or 1, as in "3 cat", the
/// numbers give the order. Throws ParseException if it is not such text.
ULNA_API std::vector<std::string> ParseLabels(std::string_view text);

} // namespace ulna
