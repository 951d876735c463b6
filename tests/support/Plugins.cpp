#include "support/Plugins.hpp"

namespace ulna::test
{

std::string GetPluginFolder() { return ULNA_PLUGIN_FOLDER; }

} // namespace ulna::test
