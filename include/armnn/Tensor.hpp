#pragma once

#include <armnn/Optional.hpp>
#include <armnn/Types.hpp>
#include <ulna/Tensor.hpp>

#include <utility>
#include <vector>

namespace armnn
{

using ulna::BaseTensor;
using ulna::ConstTensor;
using ulna::Tensor;
using ulna::TensorInfo;
using ulna::TensorShape;

using BindingPointInfo = std::pair<LayerBindingId, TensorInfo>;
using InputTensors = std::vector<std::pair<LayerBindingId, ConstTensor>>;
using OutputTensors = std::vector<std::pair<LayerBindingId, Tensor>>;

} // namespace armnn
