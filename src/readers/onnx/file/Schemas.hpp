// What ONNX, and ONNX Runtime for its own operators, define: the versions, and each operator's attributes in each.
#pragma once

#include "readers/onnx/file/NodeAttributes.hpp"

namespace ulna::onnx
{

/// The domain of ONNX Runtime's own operators, which has one version.
constexpr std::string_view MicrosoftDomain = "com.microsoft";

/// Throws UnimplementedException for a version of the file format that Ulna does not know.
void RequireKnownIrVersion(std::int64_t version);

/// For a node of an operator that Ulna has, whose name has its domain in front as in OperatorEntry. It gives the words
/// that follow that name in the list of what is unsupported, or nothing if the node is one that its opset defines.
/// Throws LayerValidationException for a known attribute with a wrong type or an unknown text.
std::string CheckSchemaSupport(std::string_view name, const NodeAttributes& attrs);

} // namespace ulna::onnx
