// Arm NN keeps this header in its source tree, but backends and tools include it by name.
#pragma once

#include <armnn/IWorkingMemHandle.hpp>
