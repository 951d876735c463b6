#pragma once

#include "graph/program/Program.hpp"
#include "readers/tflite/file/ModelFile.hpp"

namespace ulna::tflite
{

/// TensorFlow's converter spells the update of a row of a list, as each trip of a Keras RNN makes one, as
///
///     CONCATENATION(SLICE(list, the rows before), row, SLICE(list, the rows after))
///
/// whose shapes differ on each trip. This merges the three into one instruction that overwrites the row, so that the
/// trips share their plans and the engine writes the row in place. `routine` is the translation of `graph`.
void MergeRowUpdates(const FileSubgraph& graph, Routine& routine);

} // namespace ulna::tflite
