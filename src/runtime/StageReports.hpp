// Describes compiled stages, for Engine::Inspect() and Engine::InspectLaterStages().
#pragma once

#include "runtime/StageCompiler.hpp"

namespace ulna
{

/// The plan's own report, with the stage's guards and its graph break.
PlanReport ReportStage(const PlannedStage& stage, const Request& request);
std::vector<PlanReport> ReportLaterStages(StageCompiler& compiler, const PlannedStage& first, const Request& request);

} // namespace ulna
