// Arm NN keeps this header in its source tree, but backends include it by name for the macros that open events.
#pragma once

#include <armnn/backends/Workload.hpp>
