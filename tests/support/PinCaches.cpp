// CpuAcc plans for the machine's caches. Every test program pins them, so that no test depends on the machine.
#include <cstdlib>

namespace
{

[[maybe_unused]] const int pinnedCaches = setenv("ULNA_CACHE_KIB", "32,512,4096", /*overwrite=*/0);

} // namespace
