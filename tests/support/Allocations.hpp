#pragma once

#include <cstddef>

namespace ulna::test
{

/// The calls so far, on any thread, to any form of operator new.
std::size_t CountAllocations();

} // namespace ulna::test
