#pragma once

#include <armnn/BackendRegistry.hpp>
#include <ulna/Engine.hpp>

namespace armnn
{

/// The backends that an engine with these options could use. It loads the plug-ins, and logs why any is unavailable.
BackendIdVector FindBackends(ulna::EngineOptions options);

/// Registers the backend of a plug-in that is written for Arm NN. It takes the place of an earlier plug-in's, but not
/// of one that the program registered.
void RegisterPlugin(const BackendId& id, BackendRegistry::FactoryFunction factory);

/// A new object of the registered backend, if that is written for Arm NN. Otherwise null. It loads no plug-in.
IBackendInternalUniquePtr CreateForeignBackend(const BackendId& id);
/// The ids of all such backends.
BackendIdVector ListForeignBackends();

} // namespace armnn
