#pragma once

#include <ulna/Profile.hpp>

namespace armnn
{

/// Names a workload's event as Arm NN does, because tools recognise the backend and the type of layer in that name:
/// "conv1_NeonConvolution2dWorkload_Execute".
std::string NameEvent(const ulna::WorkloadReport& workload);

} // namespace armnn
