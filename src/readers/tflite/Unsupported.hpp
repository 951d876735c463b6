// Finds the reasons why Ulna cannot run parts of a file, in the words of the error message that lists them.
#pragma once

#include "readers/tflite/file/ModelFile.hpp"

namespace ulna::tflite
{

/// Returns the operator's name, with the option or tensor type that is unsupported, or an empty string if it can be
/// lowered.
std::string FindUnsupportedReason(const FileSubgraph& graph, const FileOperator& op);

/// The same for an input or output of the model.
std::string FindUnsupportedReason(const FileTensor& ioTensor);

} // namespace ulna::tflite
