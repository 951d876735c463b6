// Each primitive has one rule, Infer(), which validates its inputs and gives its outputs' types and shapes. CpuRef can
// compute everything that a rule accepts. A rule throws LayerValidationException for an invalid layer, and
// UnimplementedException for a valid one that Ulna does not support. Its comparisons of sizes become guards, so a layer
// is valid in every run that passes them.
#pragma once

#include "base/Format.hpp"
#include "internal/SymOperation.hpp"

namespace ulna::rules
{

using Inputs = Span<SymInfo>;
using Outputs = SymInfos;

#define ULNA_DECLARE_RULE(Name) Outputs Infer(const internal::Symbolic<Name##Descriptor>::Type& layer, Inputs inputs);
ULNA_PRIMITIVES(ULNA_DECLARE_RULE)
#undef ULNA_DECLARE_RULE

template <typename... Args>
void Require(bool condition, std::string_view pattern, const Args&... args)
{
    if (!condition)
        Throw<LayerValidationException>(pattern, args...);
}

inline void RequireInputs(Inputs inputs, std::size_t least, std::size_t most)
{
    Require(inputs.size() >= least, "expects at least {} inputs, but has {}", least, inputs.size());
    Require(inputs.size() <= most, "expects at most {} inputs, but has {}", most, inputs.size());
}

/// Requires a zero point that the quantized type can store. Otherwise no element stands for 0, and an element minus the
/// zero point outgrows the type's width, by which kernels size their accumulators.
inline void RequireStorableOffset(const SymInfo& info)
{
    const std::int32_t count = 1 << (8 * GetDataTypeSize(info.GetDataType()));
    const std::int32_t least = info.GetDataType() == DataType::QAsymmU8 ? 0 : -count / 2;
    const std::int32_t offset = info.GetQuantizationOffset();
    Require(offset >= least && offset < least + count, "{} cannot have the zero point {}", info, offset);
}

inline void RequireFloat32(Inputs inputs)
{
    for (const SymInfo& input : inputs)
    {
        if (input.GetDataType() != DataType::Float32)
            Throw<UnimplementedException>("it is supported on float32, not on {}", input.GetDataType());
    }
}

/// Broadcasts the first `axes` axes of `shape` with those of `other`.
inline SymShape Broadcast(SymShape shape, const SymShape& other, unsigned axes)
{
    const SymShape original = shape;
    Require(shape.GetNumDimensions() == other.GetNumDimensions(), "shapes {} and {} differ in rank", shape, other);
    for (unsigned axis = 0; axis < axes; ++axis)
    {
        Require(shape[axis] == 1 || other[axis] == 1 || shape[axis] == other[axis], "shapes {} and {} do not broadcast",
                original, other);
        if (shape[axis] == 1)
            shape[axis] = other[axis];
    }
    return shape;
}

inline SymInfo WithShape(SymInfo info, const SymShape& shape)
{
    info.SetShape(shape);
    return info;
}

} // namespace ulna::rules
