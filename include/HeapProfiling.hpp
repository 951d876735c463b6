// Arm NN keeps this header in its source tree, but backends and tools include it by name.
#pragma once

/// It does nothing, as in Arm NN's usual builds.
#define ARMNN_SCOPED_HEAP_PROFILING(tag)
