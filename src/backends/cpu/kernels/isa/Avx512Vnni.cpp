// The core on bytes for AVX-512 with VNNI.
#include "backends/cpu/kernels/isa/Vnni.hpp"

namespace ulna::cpu::ULNA_LEVEL
{

struct Avx512Vnni
{
    using Sums = Sums512;
    static constexpr IntegerMicrokernel Shape = {.rowType = Stored::Unsigned8,
                                                 .unit = 16,
                                                 .depthGroup = 4,
                                                 .depthStep = 4,
                                                 .tileRows = 8,
                                                 .productsPerCycle = 96};

    static Sums AddProducts(Sums sums, Sums inputs, Sums weights)
    {
        return Sums(_mm512_dpbusd_epi32(__m512i(sums), __m512i(inputs), __m512i(weights)));
    }
};

extern const IntegerMicrokernel core;
constinit const IntegerMicrokernel core = ListCore<BroadcastTiles<Avx512Vnni>>();

} // namespace ulna::cpu::ULNA_LEVEL
