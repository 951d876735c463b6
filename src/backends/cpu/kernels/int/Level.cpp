// The table of one level's integer kernels. The build compiles this file once for each such level, as ULNA_LEVEL.
#include "backends/cpu/kernels/int/ByteReals.hpp"
#include "backends/cpu/kernels/int/ByteReductions.hpp"
#include "backends/cpu/kernels/int/ByteRows.hpp"
#include "backends/cpu/kernels/int/GemmRows.hpp"
#include "backends/cpu/kernels/int/PlainArithmetic.hpp"

namespace ulna::cpu::ULNA_LEVEL
{

extern const IntegerKernels integerKernels;
constinit const IntegerKernels integerKernels = {
    .gemm = ListGemmKernels(),

    .lookUp = LookUpRows,
    .clamp = ClampRows,
    .add = AddRows,
    .multiply = MultiplyRows,
    .rescale = RescaleRows,
    .extreme = {ExtremeRows<false>, ExtremeRows<true>},

    .quantize = {Quantize, QuantizeShorts},
    .dequantize = {Dequantize, DequantizeWide<std::int16_t>, DequantizeWide<std::int32_t>},
    .extendRange = ExtendRange,
    .blendColumns = BlendColumns,
    .blendRows = BlendRows,

    .sumGrids = SumGrids,
    .maxGrids = MaxGrids,
    .sumRow = SumBytes,
    .maxRow = MaxOfBytes,
    .findPeaks = FindBytePeaks,

    .masks = masks::ListAllKernels(),
};

} // namespace ulna::cpu::ULNA_LEVEL
