// From Arm NN's options to an engine's.
#pragma once

#include <armnn/BackendOptions.hpp>
#include <ulna/Engine.hpp>

namespace armnn
{

/// Takes the number of threads, and passes the rest on to the backends. An option that is set already stays.
void ApplyBackendOptions(const std::vector<BackendOptions>& groups, ulna::EngineOptions& options);

} // namespace armnn
