#pragma once

#include <armnn/backends/ITensorHandle.hpp>
#include <ulna/backends/IMemoryManager.hpp>
#include <ulna/backends/ITensorHandleFactory.hpp>

namespace armnn
{
using ulna::Capability;
using ulna::CapabilityClass;
using ulna::EdgeStrategy;
using ulna::IMemoryManager;
using ulna::ITensorHandleFactory;
} // namespace armnn
