// Programs include this by name.
#pragma once

#include <armnn/Tensor.hpp>
