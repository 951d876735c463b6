#pragma once

#include <string>

namespace ulna::test
{

/// The folder that this build's plug-ins are in, for EngineOptions::backendPath.
std::string GetPluginFolder();

} // namespace ulna::test
