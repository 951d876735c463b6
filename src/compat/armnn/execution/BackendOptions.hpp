// Translates Arm NN's backend options into EngineOptions.
#pragma once

#include <armnn/BackendOptions.hpp>
#include <ulna/Engine.hpp>

namespace armnn
{

/// Takes the number of threads, and passes the rest on to the backends. An option that is already set keeps its value.
/// As in Arm NN, an unknown option of one of Ulna's own backends is logged and ignored.
void ApplyBackendOptions(const std::vector<BackendOptions>& groups, ulna::EngineOptions& options);

/// Drops the options of all other backends, which an engine would refuse. Arm NN's programs often give options for
/// backends that this machine lacks, and for groups such as "Global" that are not backends.
void KeepOptionsOf(const std::vector<BackendId>& backends, ulna::EngineOptions& options);

} // namespace armnn
