#pragma once

#include "graph/program/Stage.hpp"

namespace ulna
{

/// Declares the start's parameters in `env`, and restates its cursor in terms of them. The value that was read at the
/// graph break takes its place in the cursor.
void AdoptParameters(StageStart& start, ShapeEnv& env);

} // namespace ulna
