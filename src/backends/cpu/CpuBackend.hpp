#pragma once

#include "backends/cpu/dispatch/Levels.hpp"

#include <ulna/backends/IBackend.hpp>

namespace ulna::cpu
{

/// With the kernels of one level. Its tables must outlive the backend's workloads.
std::shared_ptr<IBackend> CreateBackend(const Level& level = GetDefaultLevel());

} // namespace ulna::cpu
