#include "backends/cpu/dispatch/CpuModel.hpp"

#include "base/Format.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace ulna::cpu
{

CpuModel MakeCpuModel(const platform::Topology& topology, const char* cacheKib)
{
    if (cacheKib && *cacheKib)
    {
        Size l1 = 0, l2 = 0, last = 0;
        char excess = 0;
        if (std::sscanf(cacheKib, "%7td,%7td,%7td%c", &l1, &l2, &last, &excess) != 3 || l1 < 1 || l2 < l1 || last < l2)
            Throw<InvalidArgumentException>("ULNA_CACHE_KIB is '{}', but must be the sizes in KiB of L1, L2 and the "
                                            "last-level cache, from 1 up and in rising order, as in 32,512,4096",
                                            cacheKib);
        return {.l1Bytes = l1 * 1024, .l2Bytes = l2 * 1024, .lastCacheBytes = last * 1024};
    }
    CpuModel model = {.bigCpus = topology.bigCpus, .littleCpus = topology.littleCpus};
    // Hypervisors and firmware sometimes report nonsense, and no real data cache is smaller than 8 KiB.
    if (topology.l1Bytes >= Size{8} * 1024)
        model.l1Bytes = topology.l1Bytes;
    model.l2Bytes = std::max<Size>(topology.l2Bytes > model.l1Bytes ? topology.l2Bytes : model.l2Bytes, model.l1Bytes);
    const Size most = std::max(model.lastCacheBytes, 2 * model.l2Bytes);
    model.lastCacheBytes =
        topology.lastCacheBytes > model.l1Bytes ? std::clamp<Size>(topology.lastCacheBytes, model.l2Bytes, most) : most;
    return model;
}

const CpuModel& GetCpuModel()
{
    static const CpuModel model = MakeCpuModel(platform::ReadTopology(), std::getenv("ULNA_CACHE_KIB"));
    return model;
}

} // namespace ulna::cpu
