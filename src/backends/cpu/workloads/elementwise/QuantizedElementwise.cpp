// Unary, Binary and Convert on quantized tensors.
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/elementwise/BlockFunctions.hpp"
#include "backends/cpu/workloads/elementwise/RowBlocks.hpp"

#include <cmath>
#include <functional>

namespace ulna::cpu
{
namespace
{

/// Walks the output and up to two inputs in blocks of rows. An input's row is contiguous, or one element repeated.
class BlocksWorkload : public CpuWorkload
{
protected:
    explicit BlocksWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Slots{setup.op.slots.front(), setup.op.slots.back()},
          m_Sizes{SizeOf(m_InputInfo), SizeOf(setup.op.head.GetInputs().back().info)}
    {}

    void Configure() override
    {
        m_Loops =
            LoopNest(m_OutputInfo.GetShape(), {OutputStrides(), InputStrides(m_Slots[0]), InputStrides(m_Slots[1])});
        const auto isContiguous = [this](std::size_t k) { return m_Loops.ElementStride(k + 1) == m_Sizes[k]; };
        const auto suits = [&](std::size_t k) { return isContiguous(k) || (Repeats(k) && isContiguous(1 - k)); };
        if (m_Loops.ElementStride(0) != SizeOf(m_OutputInfo) || !suits(0) || !suits(1))
            m_Loops.SplitRows();
    }

    bool Repeats(std::size_t input) const { return m_Loops.ElementStride(input + 1) == 0; }

    /// Calls visit(ByteRows), whose length counts elements. A cost of 0 cycles keeps all calls on this thread.
    template <typename Visit>
    void ForEachBlock(double cyclesPerElement, const Visit& visit) const
    {
        auto* output = Output<Byte>();
        const auto* a = Input<Byte>(m_Slots[0]);
        const auto* b = Input<Byte>(m_Slots[1]);
        SplitLoops(m_Loops, cyclesPerElement, [&](Size begin, Size end, Size first, Size count) {
            ForEachRowBlock(m_Loops, output, a, b, begin, end, first, count, visit);
        });
    }

    std::array<unsigned, 2> m_Slots; ///< Both are the same if there is one input.

private:
    static Size SizeOf(const TensorInfo& info) { return GetDataTypeSize(info.GetDataType()); }

    const std::array<Size, 2> m_Sizes;
    LoopNest m_Loops;
};

Span<Layer> TailOf(const Layer& layer) { return {PartsOf(layer).begin() + 1, PartsOf(layer).size() - 1}; }

class BytesWorkload final : public BlocksWorkload
{
public:
    explicit BytesWorkload(const Setup& setup)
        : BlocksWorkload(setup), m_Function(setup.kernels, setup.integers, PartsOf(setup.op.whole))
    {
        m_Slots = {setup.op.Slot(m_Function.operands[0]), setup.op.Slot(m_Function.operands[1])};
        m_KernelName = m_Function.GetName();
    }

private:
    void Run() const override { ForEachBlock(m_Function.CyclesPerElement(), m_Function); }

    const ByteFunction m_Function;
};

/// From float32 or to it.
class ConvertWorkload final : public BlocksWorkload
{
public:
    explicit ConvertWorkload(const Setup& setup) : BlocksWorkload(setup), m_Info(IntegerSideOf(setup.op.head))
    {
        m_KernelName = m_Quantizes ? "quantize" : m_Quantizer.ElementSize() == 4 ? "int32 to float" : "dequantize";
    }

private:
    void Run() const override
    {
        const float scale = m_Info.GetQuantizationScale();
        const double cyclesPerElement = m_Quantizer.ElementSize() == 4 ? 0.25 : 0.5;
        ForEachBlock(cyclesPerElement, [&](const ByteRows& block) {
            if (m_Quantizes)
                m_Quantizer.Write(block.rows, block.length, {block.output, block.outputStride},
                                  {reinterpret_cast<const float*>(block.a), block.aStride / FloatSize}, scale);
            else
                m_Quantizer.Read(block.rows, block.length,
                                 {reinterpret_cast<float*>(block.output), block.outputStride / FloatSize},
                                 {block.a, block.aStride}, scale);
        });
    }

    const bool m_Quantizes = m_InputInfo.GetDataType() == DataType::Float32;
    const TensorInfo m_Info; ///< Of the integer side.
    const Quantizer m_Quantizer{GetIntegerKernels(), m_Info};
};

/// A Unary on int16. Its table fills as it is read, so it runs on one thread.
class WideTableWorkload final : public BlocksWorkload
{
public:
    explicit WideTableWorkload(const Setup& setup) : BlocksWorkload(setup) {}

private:
    void Run() const override
    {
        ForEachBlock(0, [this](const ByteRows& block) {
            for (Size row = 0; row < block.rows; ++row)
            {
                const auto* from = reinterpret_cast<const std::int16_t*>(block.a + row * block.aStride);
                std::transform(from, from + block.length,
                               reinterpret_cast<std::int16_t*>(block.output + row * block.outputStride),
                               std::ref(m_Table));
            }
        });
    }

    mutable WideTable m_Table{*m_Operation.As<UnaryDescriptor>(), m_InputInfo, m_OutputInfo};
};

/// Any other Binary, a Convert between quantizations, or a Clamp of int16. It converts a piece of each input to floats,
/// with the zero point taken off, computes on those, and quantizes the results.
class WidenedWorkload final : public BlocksWorkload
{
public:
    explicit WidenedWorkload(const Setup& setup)
        : BlocksWorkload(setup), m_B(setup.integers, setup.op.head.GetInputs().back().info),
          m_ScaleB(setup.op.head.GetInputs().back().info.GetQuantizationScale())
    {
        if (const auto* binary = setup.op.head.As<BinaryDescriptor>())
            m_Function = binary->function;
        if (const Layer& last = *(PartsOf(setup.op.whole).end() - 1); OnlyClamps(last))
            m_Result.Absorb(last);
    }

private:
    static constexpr Size PieceLength = 1024;
    /// Compilers vectorise a loop by themselves if its count is a multiple of this and its arrays cannot overlap.
    static constexpr Size Group = 8;
    using Piece = std::array<float, PieceLength>;
    struct Pieces
    {
        Piece a;
        Piece b;
    };

    /// Overwrites `a` with the results, divided by their scale. It rounds as BinaryDescriptor says.
    void Combine(BinaryFunction function, Pieces& pieces, Size count) const
    {
        using enum BinaryFunction;
        const Size groups = DivideUp(count, Group);
        std::fill(pieces.a.begin() + count, pieces.a.begin() + groups * Group, 1.0F);
        std::fill(pieces.b.begin() + count, pieces.b.begin() + groups * Group, 1.0F);
        const auto ofQuantized = [&](const auto combine) {
            for (Size i = 0; i < groups * Group; ++i)
                pieces.a[i] = combine(pieces.a[i], pieces.b[i]);
        };
        const auto ofReals = [&](const auto& combine) {
            ofQuantized([&, ofA = double{m_ScaleA}, ofB = double{m_ScaleB}, scale = double{m_Scale}](float x, float y) {
                // Round while in double: narrowing to float first could create a tie that the exact result lacks.
                constexpr double hasNoFraction = 0x1.8p52;
                return static_cast<float>(combine(x * ofA, y * ofB) / scale + hasNoFraction - hasNoFraction);
            });
        };
        switch (function)
        {
            case Add:
            case Sub:
                return ofQuantized([ofA = m_ScaleA / m_Scale, ofB = (function == Sub ? -m_ScaleB : m_ScaleB) / m_Scale](
                                       float x, float y) { return x * ofA + y * ofB; });
            case Mul: return ofQuantized([of = m_ScaleA * m_ScaleB / m_Scale](float x, float y) { return x * y * of; });
            case Div: return ofReals(std::divides());
            case Max: return ofReals([](double x, double y) { return std::max(x, y); });
            case Min: return ofReals([](double x, double y) { return std::min(x, y); });
            case SquaredDifference: return ofReals([](double x, double y) { return (x - y) * (x - y); });
            default: return ofReals([](double x, double y) { return x * (x < 0 ? y : 1); });
        }
    }

    void RunPiece(const ByteRows& block, Size row, Size rows, Size first, Size length) const
    {
        const auto read = [&](Piece& to, const Quantizer& quantizer, Rows<const Byte> from, bool repeats, float scale) {
            from.first += row * from.stride + (repeats ? 0 : first * quantizer.ElementSize());
            quantizer.Read(rows, repeats ? 1 : length, {to.data(), length}, from, scale);
            for (Size k = 0; repeats && k < rows; ++k)
                std::fill_n(to.data() + k * length + 1, length - 1, to[k * length]);
        };
        Pieces pieces; // Only what is written is read.
        read(pieces.a, m_A, {block.a, block.aStride}, Repeats(0), m_Function ? 1 : m_ScaleA / m_Scale);
        if (m_Function)
        {
            read(pieces.b, m_B, {block.b, block.bStride}, Repeats(1), 1);
            Combine(*m_Function, pieces, rows * length);
        }
        m_Result.Write(rows, length,
                       {block.output + row * block.outputStride + first * m_Result.ElementSize(), block.outputStride},
                       {pieces.a.data(), length});
    }

    void Run() const override
    {
        const double cyclesPerElement = m_Function > BinaryFunction::Mul ? 5 : 1.5;
        ForEachBlock(cyclesPerElement, [this](const ByteRows& block) {
            const Size rows = std::max<Size>(PieceLength / block.length, 1);
            for (Size row = 0; row < block.rows; row += rows)
            {
                for (Size first = 0; first < block.length; first += PieceLength)
                    RunPiece(block, row, std::min(rows, block.rows - row), first,
                             std::min(PieceLength, block.length - first));
            }
        });
    }

    const Quantizer m_A{GetIntegerKernels(), m_InputInfo};
    const Quantizer m_B;
    Quantizer m_Result{GetIntegerKernels(), m_OutputInfo};
    const float m_ScaleA = m_InputInfo.GetQuantizationScale();
    const float m_ScaleB;
    const float m_Scale = m_OutputInfo.GetQuantizationScale();
    std::optional<BinaryFunction> m_Function;
};

template <bool (*Runs)(const Layer& head, Span<Layer> tail)>
const char* CheckFunctions(const Query& query)
{
    return Runs(query.op.head, TailOf(query.op.whole)) ? nullptr : UnsupportedFunction;
}

const char* CheckInt16Table(const Query& query)
{
    const DataType from = query.op.Input(0).info.GetDataType();
    return from == DataType::QSymmS16 && query.op.head.GetOutputs()[0].info.GetDataType() == from ? nullptr
                                                                                                  : UnsupportedType;
}

} // namespace

const WorkloadType workload::byteElementwise = {.check = CheckFunctions<RunsOnBytes>, .make = Make<BytesWorkload>};
const WorkloadType workload::widenedElementwise = {.check = CheckFunctions<RunsThroughFloats>,
                                                   .make = Make<WidenedWorkload>};
const WorkloadType workload::int16Table = {.check = CheckInt16Table, .make = Make<WideTableWorkload>};
const WorkloadType workload::convert = {.make = Make<ConvertWorkload>};

} // namespace ulna::cpu
