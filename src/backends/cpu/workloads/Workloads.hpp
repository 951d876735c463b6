// What the workloads' files give to the table of candidates, dispatch/Candidates.cpp.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

using WorkloadPtr = std::unique_ptr<IWorkload>;

/// One way to run layers. Both functions see only the kinds and types that its rows of the table list.
struct WorkloadType
{
    /// Returns null if the workload can run the op. Otherwise it returns the reason why not, which completes the
    /// sentence "CpuAcc refuses the layer because ...". A type without a check accepts every op.
    const char* (*check)(const Query&) = nullptr;
    /// Sees only ops that passed the check.
    WorkloadPtr (*make)(const Setup&);
};

/// The usual `make`: it passes the setup and any further arguments to the constructor.
template <typename Workload, auto... Arguments>
WorkloadPtr Make(const Setup& setup)
{
    return std::make_unique<Workload>(setup, Arguments...);
}

constexpr const char* UnsupportedFunction = "it has no kernel for that function";
constexpr const char* UnsupportedType = "it has no kernel for that type";

namespace workload
{
extern const WorkloadType chain, depthwise, pooling, group;                    // fusion
extern const WorkloadType floatGemm, integerGemm, unpackedGemm;                // gemm
extern const WorkloadType dynamicGemm, dynamicBlockGemm;                       // gemm
extern const WorkloadType winograd, lineWinograd, integerWinograd;             // conv
extern const WorkloadType planar, overlapAdd;                                  // conv
extern const WorkloadType integerDepthwise;                                    // depthwise
extern const WorkloadType attention, rotary, recurrent, integerLstm, fourier;  // sequence
extern const WorkloadType elementwise, byteElementwise, widenedElementwise;    // elementwise
extern const WorkloadType int16Table, convert, masks, scalarFallback;          // elementwise
extern const WorkloadType copy, gather, dequantizingGather, scatter, resize;   // movement
extern const WorkloadType weightedGather;                                      // movement
extern const WorkloadType reduce, argReduce, normalization, dynamicQuantize;   // reduce
extern const WorkloadType plainReduce, cumSum, topK, unique, nonZero;          // reduce
extern const WorkloadType quantizedPooling, quantizedReduce, quantizedSoftmax; // reduce
extern const WorkloadType float16Gemm, float16Elementwise;                     // gemm and elementwise
} // namespace workload

/// Booleans and the plain integers that int64 holds.
bool IsWhole(DataType type);
/// The sizes of the axes that a Reduce sums over, with 1 for the others.
TensorShape ReducedShape(const TensorShape& input, const TensorShape& output);
const char* CheckPooling(const Query& query);

} // namespace ulna::cpu
