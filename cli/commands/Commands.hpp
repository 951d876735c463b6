// Each command prints its result to standard output, or throws.
#pragma once

#include "Options.hpp"

namespace ulna::cli
{

void Run(const Options& options);
void Bench(const Options& options);
void Inspect(const Options& options);
void Profile(const Options& options);
void Verify(const Options& options);
void Backends(const Options& options);

} // namespace ulna::cli
