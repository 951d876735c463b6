// Between Arm NN's handles of constant tensors and Ulna's constants. Neither direction copies memory that is resident.
#pragma once

#include <armnn/backends/TensorHandle.hpp>
#include <ulna/backends/Constant.hpp>

namespace armnn
{

/// A null handle gives null. The identity is made of two numbers that tell its place in the network, such as the index
/// of its layer and its index among that layer's constants.
ulna::ConstantPtr ShareConstant(std::shared_ptr<const ConstTensorHandle> handle, std::uint64_t layer, std::size_t slot);

/// Reads the constant, and holds the result. A null constant gives null.
std::shared_ptr<ConstTensorHandle> HoldConstant(const ulna::ConstantPtr& constant);

} // namespace armnn
