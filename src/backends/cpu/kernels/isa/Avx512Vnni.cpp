// The int8 microkernel for AVX-512 VNNI, 8 x 32. Registers: 16 accumulators, 2 of weights and 1 broadcast, of 32.
//
// Build for x86_64 with: -march=x86-64-v4 -mavx512vnni
#include "backends/cpu/kernels/isa/Vnni.hpp"

namespace ulna::cpu::ULNA_LEVEL
{
namespace
{

struct Avx512VnniTiles
{
    using Vector = Vector512;
    static constexpr Size TileRows = 8;
    static constexpr Size MacsPerCycle = 96;

    static Vector AddProducts(Vector accumulators, Vector inputs, Vector weights)
    {
        return Vector(_mm512_dpbusd_epi32(__m512i(accumulators), __m512i(inputs), __m512i(weights)));
    }
};

} // namespace

extern const Microkernel Avx512Vnni;
constinit const Microkernel Avx512Vnni = DescribeIntegerKernel<Vnni<Avx512VnniTiles>>();

} // namespace ulna::cpu::ULNA_LEVEL
