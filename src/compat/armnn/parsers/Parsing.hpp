// What the two parsers share. It is part of the library armnn, and each parser is a library of its own.
#pragma once

#include <armnn/Tensor.hpp>
#include <ulna/Model.hpp>

#include <map>

namespace armnn
{

enum class FileFormat
{
    TfLite,
    Onnx,
};

/// These two throw ParseException for a model of the other format, too.
ulna::Model ReadModel(const char* path, FileFormat format);
ulna::Model ReadModel(const std::vector<std::uint8_t>& bytes, FileFormat format);

/// Arm NN's networks are static. This gives the same model, declared with these shapes for its inputs and with the
/// outputs that result, unless only a run can tell those. Throws ParseException if the model cannot run on them.
/// The types are those of ConvertAtBoundary(), which may add outputs after the model's own.
ulna::Model FixShapes(const ulna::Model& model, FileFormat format,
                      const std::map<std::string, TensorShape>& inputShapes);

/// As Arm NN's parsers give it: an input is constant, and a scalar has one dimension.
BindingPointInfo MakeBinding(LayerBindingId id, TensorInfo info, bool isInput);

} // namespace armnn
