// The parameters of the integer kernels, from the layers that they compute.
#pragma once

#include "backends/cpu/kernels/IntegerKernels.hpp"

#include <ulna/backends/IBackend.hpp>

#include <algorithm>

namespace ulna::cpu
{

/// Whether it is quantized to 8 bits, with one scale, and a zero point that it can store.
bool IsQuantizedByte(const TensorInfo& info);
/// The same, or quantized to 16 bits with one scale and no zero point.
bool IsPerTensorQuantized(const TensorInfo& info);
/// Of an 8-bit type, quantized or plain.
ByteCoding CodingOf(const TensorInfo& info);

/// The side of a Convert that is not float32. A plain integer may carry quantization parameters, which mean nothing and
/// are replaced.
TensorInfo IntegerSideOf(const Layer& convert);

/// Whether all of a layer's inputs and outputs have a property.
template <typename Predicate>
bool AllTensors(const Layer& layer, const Predicate& holds)
{
    return std::ranges::all_of(layer.GetInputs(), holds, &Port::info) &&
           std::ranges::all_of(layer.GetOutputs(), holds, &Port::info);
}

/// Whether all its tensors are quantized per tensor, and none is empty.
inline bool IsQuantizedLayer(const Layer& layer)
{
    return AllTensors(layer,
                      [](const TensorInfo& info) { return IsPerTensorQuantized(info) && info.GetNumElements() > 0; });
}

/// Which input of a Binary is one constant element: the second, if both are.
std::optional<std::size_t> FindConstantElement(const Layer& layer);
/// Whether the layer is a function from one quantized byte to another: a Unary, a Convert, or a Binary with one
/// constant element on one side.
bool HasTable(const Layer& layer);
/// CpuRef computes it, so the bits are the same. It takes some microseconds.
ByteTable TableOf(const Layer& layer);
/// The table of several such layers, each of which takes the result of the one before. With none it is the identity.
ByteTable TableOf(Span<Layer> layers);

/// If the table only clamps bytes of this coding, the ByteResult that has the same effect.
std::optional<ByteResult> AsClamp(const ByteTable& table, const ByteCoding& coding);

/// For an Add, a Sub or a Mul of quantized bytes, with no clamp. Empty for any other layer, and for scales so far apart
/// that the kernels would overflow. The sides may be swapped, each with its coding, and in a sum with its factor.
std::optional<ByteArithmetic> ArithmeticOf(const Layer& layer);

/// Whether it is a Max or a Min of bytes that are quantized as its result is.
bool PicksBytes(const Layer& layer);
/// Whether it is a Clamp that keeps the quantization.
bool OnlyClamps(const Layer& layer);
// Whether a quantized elementwise layer, with the layers that are fused after it, has a kernel of each sort.
bool RunsOnBytes(const Layer& head, Span<Layer> tail);
bool RunsThroughFloats(const Layer& head, Span<Layer> tail);

} // namespace ulna::cpu
