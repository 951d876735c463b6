// The int8 microkernel for AVX-VNNI, 6 x 16. Registers: 12 accumulators, 2 of weights and 1 broadcast, of 16.
//
// Build for x86_64 with: -march=x86-64-v3 -mavxvnni
#include "backends/cpu/kernels/isa/Vnni.hpp"

namespace ulna::cpu::ULNA_LEVEL
{
namespace
{

struct AvxVnniTiles
{
    using Vector = Vector256;
    static constexpr Size TileRows = 6;
    static constexpr Size MacsPerCycle = 56;

    static Vector AddProducts(Vector accumulators, Vector inputs, Vector weights)
    {
        return Vector(_mm256_dpbusd_avx_epi32(__m256i(accumulators), __m256i(inputs), __m256i(weights)));
    }
};

} // namespace

extern const Microkernel AvxVnni;
constinit const Microkernel AvxVnni = DescribeIntegerKernel<Vnni<AvxVnniTiles>>();

} // namespace ulna::cpu::ULNA_LEVEL
