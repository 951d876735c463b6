#pragma once

#include "graph/program/Program.hpp"

namespace ulna
{

/// Returns a program whose only entry has just these of `entry`'s outputs. Its routine lacks the instructions that
/// neither those outputs nor the variables depend on, so they cause no graph break either. It keeps all the inputs.
Program SelectOutputs(const Program& program, const Entry& entry, Span<std::size_t> outputs);

} // namespace ulna
