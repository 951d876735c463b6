// Unary and Binary on floats, alone and as layers of a depth-first chain.
#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/workloads/elementwise/Function.hpp"
#include "backends/cpu/workloads/elementwise/RowBlocks.hpp"

#include <numeric>

namespace ulna::cpu
{
namespace
{

Function FunctionOf(const Layer& layer)
{
    const auto* unary = layer.As<UnaryDescriptor>();
    const auto* binary = layer.As<BinaryDescriptor>();
    if (unary && unary->function == UnaryFunction::Log && layer.GetOperation().IsStrict())
        return {.name = "strict log", .unary = &UnaryKernels::strictLog, .cycles = 150};
    return unary ? FindFunction(unary->function) : binary ? FindFunction(binary->function) : Function{};
}

/// A fused op's function, bound to its parameters and to one level's kernel.
class BoundFunction
{
public:
    BoundFunction(const Kernels& kernels, const FusedOp& op)
        : m_Function(FunctionOf(op.head)),
          m_Kernel(m_Function.unary ? kernels.unary.*m_Function.unary : kernels.binary.*m_Function.binary),
          m_Lanes(kernels.lanes)
    {
        const auto* unary = op.head.As<UnaryDescriptor>();
        m_Alpha = unary ? unary->alpha : op.epilogue.low;
        m_Beta = unary ? unary->beta : op.epilogue.high;
    }

    const char* GetName() const { return m_Function.name; }
    double CyclesPerElement() const { return m_Function.cycles / static_cast<double>(m_Lanes); }
    const LoopNest& Loops() const { return m_Loops; }

    /// Strides count floats.
    void Configure(const TensorShape& shape, const ByteStrides& result, const ByteStrides& a, const ByteStrides& b)
    {
        m_Loops = LoopNest(shape, {result, a, b});
        // Kernels need the output and one input to be contiguous, which a view of one channel is not.
        if (m_Loops.ElementStride(0) != 1 || std::max(m_Loops.ElementStride(1), m_Loops.ElementStride(2)) != 1)
            m_Loops.SplitRows();
    }

    /// Computes the elements [first, first + count) of the rows [begin, end).
    void Run(float* output, const float* a, const float* b, Size begin, Size end, Size first, Size count) const
    {
        constexpr Size manyRows = 32;
        constexpr Size longEnough = 128;
        ForEachRowBlock(m_Loops, output, a, b, begin, end, first, count, [&](RowBlock block) {
            block.alpha = m_Alpha;
            block.beta = m_Beta;
            if (!m_Function.binary || block.rows < manyRows || count >= longEnough || block.aIsScalar)
                return m_Kernel(block);
            // The joined row is a whole number of vectors.
            const Size copies = RoundUp(DivideUp(longEnough, count), m_Lanes / std::gcd(m_Lanes, count));
            block.rows < 8 * copies ? m_Kernel(block) : RunWithRowsJoined(block, copies, m_Kernel);
        });
    }

private:
    Function m_Function;
    RowKernel m_Kernel;
    Size m_Lanes;
    float m_Alpha = 0;
    float m_Beta = 0;
    LoopNest m_Loops; ///< Over the result and the two inputs.
};

class ElementwiseWorkload final : public CpuWorkload
{
public:
    explicit ElementwiseWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Bound(m_Kernels, setup.op), m_SlotA(setup.op.slots.front()),
          m_SlotB(setup.op.slots.back())
    {
        m_KernelName = m_Bound.GetName();
    }

private:
    void Configure() override
    {
        m_Bound.Configure(m_OutputInfo.GetShape(), OutputStrides(FloatSize), InputStrides(m_SlotA, FloatSize),
                          InputStrides(m_SlotB, FloatSize));
    }

    void Run() const override
    {
        float* output = Output();
        const float* a = Input(m_SlotA);
        const float* b = Input(m_SlotB);
        SplitLoops(m_Bound.Loops(), m_Bound.CyclesPerElement(), [&](Size begin, Size end, Size first, Size count) {
            m_Bound.Run(output, a, b, begin, end, first, count);
        });
    }

    BoundFunction m_Bound;
    const unsigned m_SlotA;
    const unsigned m_SlotB; ///< For a unary function, the same.
};

class ElementwiseRowLayer final : public RowLayer
{
public:
    ElementwiseRowLayer(const Kernels& kernels, const FusedOp& op, std::size_t source)
        : m_Bound(kernels, op), m_A(source == 0 ? Source : Side), m_B(source + 1 == op.slots.size() ? Source : Side)
    {}

private:
    std::string GetName() const override { return m_Bound.GetName(); }

    bool Adapt(const Layer& head) override
    {
        m_RowShape = head.GetOutputs()[0].info.GetShape();
        m_RowShape[0] = m_RowShape[1] = 1;
        return true;
    }

    void Configure(const OperandStrides& strides) override
    {
        m_Strides = strides;
        m_Bound.Configure(m_RowShape, strides[Result], strides[m_A], strides[m_B]);
    }

    void Compute(const RowRange& range) const override
    {
        for (Size y = range.begin; y < range.end; ++y)
        {
            const auto offsetOf = [&](std::size_t k) { return range.image * m_Strides[k][0] + y * m_Strides[k][1]; };
            const auto input = [&](std::size_t k) {
                return k == Source ? range.operands.source + (range.sourceShift + offsetOf(k))
                                   : range.operands.side + offsetOf(k);
            };
            m_Bound.Run(range.operands.result + (range.resultShift + offsetOf(Result)), input(m_A), input(m_B), 0,
                        m_Bound.Loops().Rows(), 0, m_Bound.Loops().RowLength());
        }
    }

    BoundFunction m_Bound;
    TensorShape m_RowShape;
    // The operands that are the function's inputs.
    const std::size_t m_A;
    const std::size_t m_B;
    OperandStrides m_Strides = {};
};

const char* CheckElementwise(const Query& query)
{
    return FunctionOf(query.op.head).name ? nullptr : UnsupportedFunction;
}

} // namespace

std::unique_ptr<RowLayer> MakeElementwiseRowLayer(const Kernels& kernels, const FusedOp& op, std::size_t source)
{
    return std::make_unique<ElementwiseRowLayer>(kernels, op, source);
}

double CyclesPerVector(const Layer& layer) { return FunctionOf(layer).cycles; }

const WorkloadType workload::elementwise = {.check = CheckElementwise, .make = Make<ElementwiseWorkload>};

} // namespace ulna::cpu
