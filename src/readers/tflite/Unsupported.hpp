// What keeps Ulna from running a part of a file, in the words of the message that lists it.
#pragma once

#include "readers/tflite/file/ModelFile.hpp"

namespace ulna::tflite
{

/// The operator's name, with the kind of tensor if that is what stands in the way. Empty if it can be lowered.
std::string FindUnsupportedReason(const FileSubgraph& graph, const FileOperator& op);

/// For a tensor that a caller would pass or get. Empty if it can.
std::string FindUnsupportedReason(const FileTensor& ioTensor);

} // namespace ulna::tflite
