// Checks each rewrite of a graph against the original model, on the inputs of one run.
#pragma once

#include "compiler/Schedule.hpp"

#include <ulna/Verify.hpp>

namespace ulna::verify
{

/// The graph as the front end built it, before any rewrite, and the options with which it was rewritten.
struct WrittenGraph
{
    SymGraph graph;
    RewriteOptions options;
};

/// Evaluates the graph on CpuRef, rewrites it again, and compares what each patch gives with what it replaces. Both
/// sides read the same tensors, so errors do not add up and a fault is blamed on one rule. `report` gets each fault.
void AuditRewrites(const WrittenGraph& written, Span<OwnedTensor> inputs,
                   const std::function<void(const VerifyEvent&)>& report);

} // namespace ulna::verify
