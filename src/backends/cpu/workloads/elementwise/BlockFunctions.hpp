// An elementwise layer bound to its parameters and to one level's kernels. It computes any block of rows, and so serves
// a workload of its own, a step of a group, and a layer of a depth-first chain.
#pragma once

#include "backends/cpu/kernels/Float16Kernels.hpp"
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/elementwise/Function.hpp"

#include <optional>

namespace ulna::cpu
{

/// It has no name if the layer is not elementwise, or has no kernel.
Function FunctionOf(const Layer& layer);

/// Whether it is a Convert between float32 and bytes, which may be plain or quantized per tensor.
bool ConvertsBytes(const Layer& layer);

/// A layer that ConvertsBytes(). On the side that has them, a block's pointer and stride are those of bytes.
class ByteConversion
{
public:
    ByteConversion(const IntegerKernels& integers, const Layer& layer);

    const char* GetName() const { return m_Cast ? "cast" : m_MakesBytes ? "quantize" : "dequantize"; }
    void operator()(const RowBlock& block) const;

private:
    bool m_MakesBytes;
    Quantizer m_Quantizer;
    float m_Scale;
    MaskKernel m_Cast = nullptr; ///< To plain bytes, which truncates.
};

class FloatFunction
{
public:
    using Element = float;

    /// `layers` is a Unary, or a Binary that a Clamp may follow. It may also be a Reduce over the innermost axis, whose
    /// block has the input's length, or a ByteConversion.
    FloatFunction(const Kernels& kernels, const IntegerKernels& integers, Span<Layer> layers);

    const char* GetName() const { return m_Name; }
    double CyclesPerElement() const { return m_Cycles / static_cast<double>(m_Lanes); }
    /// It uses up the block. A copy would load what was just stored in narrower pieces, and so wait for all the stores
    /// of the call before.
    void operator()(RowBlock&& block) const;

    /// Which of the head's inputs are the block's `a` and `b`.
    std::array<std::size_t, 2> operands;

private:
    friend class Float16Function;

    const char* m_Name;
    RowKernel m_Kernel = nullptr;
    std::optional<ByteConversion> m_Conversion; ///< In place of that.
    double m_Cycles;
    Size m_Lanes;
    float m_Alpha = NoEpilogue.low;
    float m_Beta = NoEpilogue.high;
};

/// The same on float16. A function that has no kernel of its own is computed in float32, a piece at a time.
class Float16Function
{
public:
    using Element = Float16;

    Float16Function(const Kernels& kernels, const IntegerKernels& integers, Span<Layer> layers);

    std::string GetName() const { return std::string("float16 ") + m_Wide.GetName(); }
    double CyclesPerElement() const
    {
        return m_Kernel ? m_Wide.CyclesPerElement() / 2 : m_Wide.CyclesPerElement() + 0.5;
    }
    void operator()(Float16Rows block) const;

private:
    const FloatFunction m_Wide;
    const Float16Kernels& m_Kernels;
    Float16RowKernel m_Kernel = nullptr;
};

/// From quantized bytes to bytes: arithmetic, or a table, or one and then the other.
class ByteFunction
{
public:
    using Element = Byte;

    /// The layers must satisfy RunsOnBytes().
    ByteFunction(const Kernels& kernels, const IntegerKernels& integers, Span<Layer> layers);

    const char* GetName() const { return m_Name; }
    double CyclesPerElement() const { return m_Clamp ? 0.1 : 0.5; }
    void operator()(ByteRows block) const;

    std::array<std::size_t, 2> operands;

private:
    const IntegerKernels& m_Integers;
    const char* m_Name = nullptr;
    void (*m_Kernel)(const ByteRows&, const ByteArithmetic&) = nullptr;
    ByteArithmetic m_Terms = {};
    std::optional<ByteTable> m_Table;
    std::optional<ByteResult> m_Clamp; ///< Set if the table only clamps, which is quicker done directly.
};

} // namespace ulna::cpu
