#pragma once

#include "backends/cpu/dispatch/Levels.hpp"

#include <vector>

namespace ulna::cpu
{

/// The levels for VNNI and AMX, built from their own source on EmulatedDotProduct.hpp and EmulatedAmx.hpp. One for VNNI
/// needs a CPU with vectors as wide.
const std::vector<Level>& GetEmulatedLevels();

} // namespace ulna::cpu
