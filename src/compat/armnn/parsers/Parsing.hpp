// What the parsers and the delegate share. Each is a library of its own, so the Arm NN library exports these functions
// to them.
#pragma once

#include "internal/Interface.hpp"

#include <armnn/INetwork.hpp>
#include <armnn/Tensor.hpp>

#include <map>

namespace armnn::internal
{

using ulna::internal::FileFormat;

/// These two also throw ParseException if the model has another format.
ULNA_API ulna::Model ReadModel(const char* path, FileFormat format);
/// Copies the bytes, because Arm NN lets the caller free them as soon as the parser returns.
ULNA_API ulna::Model ReadModel(const std::vector<std::uint8_t>& bytes, FileFormat format);

/// Gives the model as Arm NN's programs expect it: with static shapes, and with the types of GetBoundaryInfo(). It may
/// have range checks after its own outputs: see Boundary.hpp. Throws ParseException if it cannot run on these shapes.
ULNA_API ulna::Model AdaptModel(const ulna::Model& model, FileFormat format,
                                const std::map<std::string, TensorShape>& inputShapes);

/// An input or output as Arm NN's parsers report it. Arm NN has no plain 8- or 16-bit integers, so those become
/// quantized types with a scale of 1. Its ONNX parser has no 64-bit integers, so those become Signed32.
ULNA_API TensorInfo GetBoundaryInfo(TensorInfo info, FileFormat format);

/// As Arm NN's parsers give it: an input is marked constant, and a scalar has one dimension.
ULNA_API BindingPointInfo MakeBinding(LayerBindingId id, TensorInfo info, bool isInput);

/// Makes a read-only network that stands for a parsed model: Input layers, one PreCompiled layer, and Output layers.
/// There is one id for each input and output of the model, except its range checks.
ULNA_API INetworkPtr WrapModel(const ulna::Model& model, FileFormat format, const std::vector<LayerBindingId>& inputIds,
                               const std::vector<LayerBindingId>& outputIds);

} // namespace armnn::internal
