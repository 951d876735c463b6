#pragma once

#include "readers/tflite/file/ModelFile.hpp"

#include <ulna/Metadata.hpp>

namespace ulna::tflite
{

/// Reads the file's TFLITE_METADATA, its other entries and its packed labels, for one subgraph. The outputs of the
/// detection operator get their roles even without those. Throws ParseException.
Metadata ReadMetadata(const ModelFile& file, std::size_t subgraph);

} // namespace ulna::tflite
