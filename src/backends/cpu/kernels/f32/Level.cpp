// The table of one level's kernels. The build compiles this file once for each level, as ULNA_LEVEL.
#include "backends/cpu/kernels/f32/Attention.hpp"
#include "backends/cpu/kernels/f32/BlockGemm.hpp"
#include "backends/cpu/kernels/f32/Elementwise.hpp"
#include "backends/cpu/kernels/f32/Fourier.hpp"
#include "backends/cpu/kernels/f32/Frame.hpp"
#include "backends/cpu/kernels/f32/Gates.hpp"
#include "backends/cpu/kernels/f32/Gemv.hpp"
#include "backends/cpu/kernels/f32/Normalize.hpp"
#include "backends/cpu/kernels/f32/Picks.hpp"
#include "backends/cpu/kernels/f32/Planes.hpp"
#include "backends/cpu/kernels/f32/Probes.hpp"
#include "backends/cpu/kernels/f32/RareFunctions.hpp"
#include "backends/cpu/kernels/f32/Reduce.hpp"
#include "backends/cpu/kernels/f32/Resize.hpp"
#include "backends/cpu/kernels/f32/ShortWeightGemm.hpp"
#include "backends/cpu/kernels/f32/SparseGemm.hpp"
#include "backends/cpu/kernels/f32/Transpose.hpp"
#include "backends/cpu/kernels/f32/WeightOnlyGemm.hpp"
#include "backends/cpu/kernels/f32/WinogradLine.hpp"
#include "backends/cpu/kernels/float/Depthwise.hpp"
#include "backends/cpu/kernels/float/Gemm.hpp"
#include "backends/cpu/kernels/float/Pool.hpp"

#ifdef ULNA_NARROWER_LEVEL
namespace ulna::cpu::ULNA_NARROWER_LEVEL
{
extern const Kernels kernels;
}
#endif

ULNA_BEGIN_KERNELS

constexpr Kernels ListKernels()
{
    using namespace function;
    using enum Reduction;
    return {
        .lanes = Lanes,
#ifdef ULNA_NARROWER_LEVEL
        .narrower = &ULNA_NARROWER_LEVEL::kernels,
#else
        .narrower = nullptr,
#endif
        .probeArithmetic = ProbeArithmetic,
        .probeReading = ProbeReading,
        .gemm = {FindGemm<1, PackFloatPanel>(), FindGemm<2, PackFloatPanel>(), FindGemm<3, PackFloatPanel>(),
                 FindGemm<4, PackFloatPanel>()},
        .sparseGemm = FindSparseGemm<PackFloatPanel>(),
        .gemv = {&GemvMicrokernel<1>, &GemvMicrokernel<2>, &GemvMicrokernel<3>},
        .int4Gemm = &WeightOnlyMicrokernel<4, false>,
        .int8Gemm = &WeightOnlyMicrokernel<8, false>,
        .asymmetricInt8Gemm = &WeightOnlyMicrokernel<8, true>,
        .bfloat16Gemm = &ShortWeightMicrokernel<ElementType::Bfloat16>,
        .float16Gemm = FindFloat16Gemm(),
        .blockGemm = {{&FloatBlockMicrokernel<4, false>, &FloatBlockMicrokernel<4, true>},
                      {&FloatBlockMicrokernel<8, false>, &FloatBlockMicrokernel<8, true>}},
        .multipliesByLane = MultipliesByLane,
        .winograd = {{WinogradFilter<2>, WinogradInput<2>, WinogradOutput<2>, ScreenTiles<2>},
                     {WinogradFilter<4>, WinogradInput<4>, WinogradOutput<4>, ScreenTiles<4>}},
        .lineWinograd = WinogradAlongLines,
        .pixelEnergy = PixelEnergy,
        .depthwise = Depthwise,
        .depthwiseSliding = {{DepthwiseSliding<3, 1>, DepthwiseSliding<3, 2>},
                             {DepthwiseSliding<5, 1>, DepthwiseSliding<5, 2>},
                             {DepthwiseSliding<7, 1>, nullptr}},
        .maxPool = Pool<Max>,
        .averagePool = Pool<Sum>,
        .convolvePlanes = ConvolvePlanes,
        .maxOfPlanes = PoolPlanes<Max>,
        .sumOfPlanes = PoolPlanes<Sum>,
        .maxPoolOfPlane = PoolPlaneRows<Max>,
        .averagePoolOfPlane = PoolPlaneRows<Sum>,
        .resizeNearest = Resize<false>,
        .resizeLinear = Resize<true>,
        .copy = movement::Copy,
        .fourier = Fourier,
        .lstmGates = Gates<true>,
        .gruGates = Gates<false>,
        .reducePixels = {ReducePixels<Sum>, ReducePixels<Max>, ReducePixels<Min>},
        .reduceRow = {ReduceRow<Sum>, ReduceRow<Max>, ReduceRow<Min>},
        .reduceRows = {ReduceRows<Sum>, ReduceRows<Max>, ReduceRows<Min>},
        .averageRows = ReduceRows<Sum, true>,
        .runningSums = AddUpLines,
        .argMax = FindPeaks<Max>,
        .argMin = FindPeaks<Min>,
#define ULNA_ENTRY(Function, member, name, cycles, kernel) .member = kernel,
        .unary = {ULNA_UNARY_KERNELS(ULNA_ENTRY).strictLog = Unary<LogInDouble>},
        .binary = {ULNA_BINARY_KERNELS(ULNA_ENTRY)},
#undef ULNA_ENTRY
        .softmax = Softmax,
        .logSoftmax = LogSoftmax,
        .sumPicks = SumPicks,
        .normalize = Normalize,
        .attention = &AttentionTable,
        .frames = &frame::Table,
    };
}

/// A constant, so that no code of a level runs, not even an initialiser, unless that level is chosen.
extern const Kernels kernels;
constinit const Kernels kernels = ListKernels();

ULNA_END_KERNELS
