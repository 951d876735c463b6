#pragma once

#include <armnn/Tensor.hpp>
#include <armnn/utility/IgnoreUnused.hpp>
#include <ulna/backends/ITensorHandle.hpp>
