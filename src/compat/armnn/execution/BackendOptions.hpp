// From Arm NN's options to an engine's.
#pragma once

#include <armnn/BackendOptions.hpp>
#include <ulna/Engine.hpp>

namespace armnn
{

/// Takes the number of threads, and passes the rest on to the backends. An option that is set already stays.
/// As in Arm NN, a name that one of Ulna's own backends does not know is no error: it is logged and left out.
void ApplyBackendOptions(const std::vector<BackendOptions>& groups, ulna::EngineOptions& options);

/// Drops the options of all other backends. A program may give some for backends that this machine lacks, and for
/// groups such as "Global" that are no backend at all, but an engine refuses those.
void KeepOptionsOf(const std::vector<BackendId>& backends, ulna::EngineOptions& options);

} // namespace armnn
