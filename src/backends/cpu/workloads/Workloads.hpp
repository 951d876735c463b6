// What the workloads' files give to the table of candidates, dispatch/Candidates.cpp.
//
// CheckX() returns null if the workload can run the op, and otherwise the reason why not, which completes the sentence
// "CpuAcc refuses the layer because ...". It sees only the kinds and types that its row lists. MakeX() sees only ops
// that passed the check.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// What a check may look at.
struct Query
{
    const FusedOp& op;
    const Kernels& kernels;
    const IntegerKernels& integers;
};

constexpr const char* UnsupportedFunction = "it has no kernel for that function";
constexpr const char* UnsupportedType = "it has no kernel for that type";

// fusion
WorkloadPtr MakeDepthFirst(const Setup& setup);

// gemm
const char* CheckFloatGemm(const Query& query);
WorkloadPtr MakeFloatGemm(const Setup& setup);
const char* CheckDynamicGemm(const Query& query);
WorkloadPtr MakeDynamicGemm(const Setup& setup);
const char* CheckIntegerGemm(const Query& query);
WorkloadPtr MakeIntegerGemm(const Setup& setup);

// conv
const char* CheckWinograd(const Query& query);
WorkloadPtr MakeWinograd(const Setup& setup);
const char* CheckIntegerWinograd(const Query& query);
WorkloadPtr MakeIntegerWinograd(const Setup& setup);

// sequence
const char* CheckAttention(const Query& query);
WorkloadPtr MakeAttention(const Setup& setup);
const char* CheckRecurrent(const Query& query);
WorkloadPtr MakeRecurrent(const Setup& setup);
const char* CheckIntegerLstm(const Query& query);
WorkloadPtr MakeIntegerLstm(const Setup& setup);

// depthwise
const char* CheckIntegerDepthwise(const Query& query);
WorkloadPtr MakeIntegerDepthwise(const Setup& setup);
const char* CheckPooling(const Query& query);

// elementwise
/// Booleans and the plain integers that int64 holds.
bool IsWhole(DataType type);
const char* CheckElementwise(const Query& query);
WorkloadPtr MakeElementwise(const Setup& setup);
const char* CheckByteElementwise(const Query& query);
WorkloadPtr MakeByteElementwise(const Setup& setup);
const char* CheckInt16Table(const Query& query);
WorkloadPtr MakeInt16Table(const Setup& setup);
const char* CheckWidenedElementwise(const Query& query);
WorkloadPtr MakeWidenedElementwise(const Setup& setup);
WorkloadPtr MakeConvert(const Setup& setup);
const char* CheckScalarFallback(const Query& query);
WorkloadPtr MakeScalarFallback(const Setup& setup);
WorkloadPtr MakeCumSum(const Setup& setup);

// movement
const char* CheckCopy(const Query& query);
WorkloadPtr MakeCopy(const Setup& setup);
WorkloadPtr MakeGather(const Setup& setup);
const char* CheckDequantizingGather(const Query& query);
const char* CheckScatter(const Query& query);
WorkloadPtr MakeScatter(const Setup& setup);
const char* CheckResize(const Query& query);
WorkloadPtr MakeResize(const Setup& setup);

// reduce
WorkloadPtr MakeNormalization(const Setup& setup);
/// The sizes of the axes that a Reduce sums over, with 1 for the others.
TensorShape ReducedShape(const TensorShape& input, const TensorShape& output);
const char* CheckReduce(const Query& query);
WorkloadPtr MakeReduce(const Setup& setup);
const char* CheckArgReduce(const Query& query);
WorkloadPtr MakeArgReduce(const Setup& setup);
WorkloadPtr MakeQuantizedPooling(const Setup& setup);
const char* CheckQuantizedReduce(const Query& query);
WorkloadPtr MakeQuantizedReduce(const Setup& setup);
const char* CheckQuantizedSoftmax(const Query& query);
WorkloadPtr MakeQuantizedSoftmax(const Setup& setup);
WorkloadPtr MakeDynamicQuantize(const Setup& setup);

// CpuRef's kernels
WorkloadPtr MakeReference(const Setup& setup);

} // namespace ulna::cpu
