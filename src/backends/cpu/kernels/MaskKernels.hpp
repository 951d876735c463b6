// CpuAcc's kernels for masks and positions: comparisons, selections, casts between plain types, logic, and arithmetic
// on integers and float64. They are part of each level's IntegerKernels, and the rules of Kernels.hpp hold here too.
//
// Each kernel computes one contiguous row, with the same bits as CpuRef. A Boolean that it reads may be any byte, and
// one that it computes is 0 or 1. The output may be the same memory as an input of its type.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

namespace ulna::cpu
{

/// One input along a row. It need not be aligned.
struct MaskInput
{
    const void* first;
    bool isScalar; ///< Its first element stands for the whole row. Otherwise it is contiguous.
};

using MaskKernel = void (*)(void* output, const MaskInput* inputs, Size length);

/// The kernels whose inputs, or a selection's values, have one type. Those that the type lacks are null.
struct TypedMaskKernels
{
    MaskKernel equal = nullptr;
    MaskKernel notEqual = nullptr;
    MaskKernel less = nullptr; ///< With its inputs swapped, it is also Greater.
    MaskKernel lessEqual = nullptr;
    MaskKernel select = nullptr;

    MaskKernel toBoolean = nullptr;
    MaskKernel toUint8 = nullptr;
    MaskKernel toInt8 = nullptr;
    MaskKernel toInt32 = nullptr;
    MaskKernel toInt64 = nullptr;
    MaskKernel toFloat16 = nullptr;
    MaskKernel toFloat32 = nullptr;
    MaskKernel toFloat64 = nullptr;

    // On integers these wrap around, and no divisor may be 0.
    MaskKernel add = nullptr;
    MaskKernel subtract = nullptr;
    MaskKernel multiply = nullptr;
    MaskKernel divide = nullptr;
    MaskKernel floorDivide = nullptr;
    MaskKernel floorMod = nullptr;
    MaskKernel truncatedMod = nullptr;
    MaskKernel max = nullptr;
    MaskKernel min = nullptr;
    MaskKernel clamp = nullptr; ///< Its further inputs are the bounds.
    MaskKernel abs = nullptr;
    MaskKernel negate = nullptr;
    MaskKernel sign = nullptr;
    MaskKernel sqrt = nullptr;

    // These give one element for the whole row, which is not empty.
    MaskKernel sumOfRow = nullptr;
    MaskKernel maxOfRow = nullptr;
    MaskKernel minOfRow = nullptr;

    // Of Booleans, or of each bit of integers.
    MaskKernel logicalAnd = nullptr;
    MaskKernel logicalOr = nullptr;
    MaskKernel logicalXor = nullptr;
    MaskKernel logicalNot = nullptr;
};

struct MaskKernels
{
    TypedMaskKernels boolean;
    TypedMaskKernels uint8;
    TypedMaskKernels int8;
    TypedMaskKernels int16;
    TypedMaskKernels int32;
    TypedMaskKernels int64;
    TypedMaskKernels float16;
    TypedMaskKernels float32;
    TypedMaskKernels float64;
    TypedMaskKernels complex64;
};

} // namespace ulna::cpu
