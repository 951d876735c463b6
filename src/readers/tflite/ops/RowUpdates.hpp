#pragma once

#include "graph/program/Program.hpp"
#include "readers/tflite/file/ModelFile.hpp"

namespace ulna::tflite
{

/// Merges the pattern that TensorFlow's converter uses to update one row of a list, as a Keras RNN does in each
/// iteration:
///
///     CONCATENATION(SLICE(list, the rows before), row, SLICE(list, the rows after))
///
/// The slices have different shapes in each iteration. One instruction that overwrites the row replaces all three, so
/// that the iterations share their plans and the engine writes the row in place. `routine` is the translation of
/// `graph`.
void MergeRowUpdates(const FileSubgraph& graph, Routine& routine);

} // namespace ulna::tflite
