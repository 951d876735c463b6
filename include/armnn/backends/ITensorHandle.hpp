#pragma once

#include <armnn/Tensor.hpp>
#include <ulna/backends/ITensorHandle.hpp>
