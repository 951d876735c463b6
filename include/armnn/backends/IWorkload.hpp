#pragma once

#include <armnn/Types.hpp>
#include <ulna/backends/IWorkload.hpp>

namespace armnn
{
using ulna::IWorkload;
using ulna::MemoryRequirements;
} // namespace armnn
