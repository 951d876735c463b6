// Checks nodes against the operator schemas of ONNX and ONNX Runtime: which versions exist, and which attributes each
// has.
#pragma once

#include "readers/onnx/file/NodeAttributes.hpp"

namespace ulna::onnx
{

/// The domain of ONNX Runtime's own operators, which has one version.
constexpr std::string_view MicrosoftDomain = "com.microsoft";

/// Throws UnimplementedException for a version of the file format that Ulna does not know.
void RequireKnownIrVersion(std::int64_t version);

/// Checks a node whose operator Ulna implements. `name` includes the domain, as in OperatorEntry. Returns an empty
/// string if the node's opset defines it, and otherwise the words that follow the name in the list of unsupported
/// operators. Throws LayerValidationException if a known attribute has the wrong type or an unknown string value.
std::string CheckSchemaSupport(std::string_view name, const NodeAttributes& attrs);

} // namespace ulna::onnx
