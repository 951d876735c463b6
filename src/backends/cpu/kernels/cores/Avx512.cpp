// The core on int16 for AVX-512. Without VNNI, the one instruction that multiplies bytes would saturate.
#include "backends/cpu/kernels/cores/Broadcast.hpp"

namespace ulna::cpu::ULNA_LEVEL
{

struct Avx512
{
    using Sums = Sums512;
    static constexpr IntegerCore Shape = {.rowType = Stored::Signed16,
                                          .unit = 16,
                                          .depthGroup = 2,
                                          .depthStep = 2,
                                          .tileRows = 8,
                                          .productsPerCycle = 32};

    static Sums LoadWeights(const std::int8_t* from) { return Sums(_mm512_cvtepi8_epi16(Read<__m256i>(from))); }
    static Sums AddProducts(Sums sums, Sums inputs, Sums weights)
    {
        return sums + Sums(_mm512_madd_epi16(__m512i(inputs), __m512i(weights)));
    }
};

extern const IntegerCore core;
constinit const IntegerCore core = ListCore<BroadcastTiles<Avx512>>();

} // namespace ulna::cpu::ULNA_LEVEL
