// Programs include this by name.
#pragma once

#include <armnn/backends/TensorHandle.hpp>
