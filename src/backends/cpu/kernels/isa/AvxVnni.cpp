// The core on bytes for AVX-VNNI. Its tile takes 15 of the 16 registers.
#include "backends/cpu/kernels/isa/Vnni.hpp"

namespace ulna::cpu::ULNA_LEVEL
{

struct AvxVnni
{
    using Sums = Sums256;
    static constexpr IntegerMicrokernel Shape = {.rowType = Stored::Unsigned8,
                                                 .unit = 8,
                                                 .depthGroup = 4,
                                                 .depthStep = 4,
                                                 .tileRows = 6,
                                                 .productsPerCycle = 56};

    static Sums AddProducts(Sums sums, Sums inputs, Sums weights)
    {
        return Sums(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(inputs), __m256i(weights)));
    }
};

extern const IntegerMicrokernel core;
constinit const IntegerMicrokernel core = ListCore<BroadcastTiles<AvxVnni>>();

} // namespace ulna::cpu::ULNA_LEVEL
