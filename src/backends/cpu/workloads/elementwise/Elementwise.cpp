// Unary and Binary on floats, alone and as layers of a depth-first chain.
#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/workloads/elementwise/BlockFunctions.hpp"
#include "backends/cpu/workloads/elementwise/RowBlocks.hpp"

namespace ulna::cpu
{
namespace
{

/// A fused op's function, with its loops. `Function` is FloatFunction or Float16Function.
template <typename Function>
class BoundFunction
{
public:
    using T = Function::Element;

    BoundFunction(const CpuWorkload& owner, const FusedOp& op)
        : m_Function(owner.GetKernels(), owner.GetIntegerKernels(), op.Parts())
    {}

    std::string GetName() const { return m_Function.GetName(); }
    double CyclesPerElement() const { return m_Function.CyclesPerElement(); }
    const LoopNest& Loops() const { return m_Loops; }

    /// Strides count elements.
    void Configure(const TensorShape& shape, const ByteStrides& result, const ByteStrides& a, const ByteStrides& b)
    {
        m_Loops = LoopNest(shape, {result, a, b});
        // Kernels need the output and one input to be contiguous, which a view of one channel is not.
        if (m_Loops.ElementStride(0) != 1 || std::max(m_Loops.ElementStride(1), m_Loops.ElementStride(2)) != 1)
            m_Loops.SplitRows();
    }

    /// Computes the elements [first, first + count) of the rows [begin, end).
    void Run(T* output, const T* a, const T* b, Size begin, Size end, Size first, Size count) const
    {
        ForEachRowBlock(m_Loops, output, a, b, begin, end, first, count, m_Function);
    }

private:
    const Function m_Function;
    LoopNest m_Loops; ///< Over the result and the two inputs.
};

template <typename Function>
class ElementwiseWorkload final : public CpuWorkload
{
public:
    explicit ElementwiseWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Bound(*this, setup.op), m_SlotA(setup.op.slots.front()), m_SlotB(setup.op.slots.back())
    {
        m_KernelName = m_Bound.GetName();
    }

private:
    using T = Function::Element;

    void Configure() override
    {
        m_Bound.Configure(m_OutputInfo.GetShape(), OutputStrides(sizeof(T)), InputStrides(m_SlotA, sizeof(T)),
                          InputStrides(m_SlotB, sizeof(T)));
    }

    void Run() const override
    {
        T* output = Output<T>();
        const T* a = Input<T>(m_SlotA);
        const T* b = Input<T>(m_SlotB);
        SplitLoops(m_Bound.Loops(), m_Bound.CyclesPerElement(), [&](Size begin, Size end, Size first, Size count) {
            m_Bound.Run(output, a, b, begin, end, first, count);
        });
    }

    BoundFunction<Function> m_Bound;
    const unsigned m_SlotA;
    const unsigned m_SlotB; ///< For a unary function, the same.
};

template <typename Function>
class ElementwiseRowLayer final : public RowLayer
{
public:
    ElementwiseRowLayer(const CpuWorkload& owner, const FusedOp& op, std::size_t source)
        : m_Bound(owner, op), m_A(source == 0 ? Source : Side), m_B(source + 1 == op.slots.size() ? Source : Side)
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
        const auto operands = range.operands.As<typename Function::Element>();
        for (Size y = range.begin; y < range.end; ++y)
        {
            const auto offsetOf = [&](std::size_t k) { return range.image * m_Strides[k][0] + y * m_Strides[k][1]; };
            const auto input = [&](std::size_t k) {
                return k == Source ? operands.source + (range.sourceShift + offsetOf(k)) : operands.side + offsetOf(k);
            };
            m_Bound.Run(operands.result + (range.resultShift + offsetOf(Result)), input(m_A), input(m_B), 0,
                        m_Bound.Loops().Rows(), 0, m_Bound.Loops().RowLength());
        }
    }

    BoundFunction<Function> m_Bound;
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

std::unique_ptr<RowLayer> MakeElementwiseRowLayer(const CpuWorkload& owner, const FusedOp& op, std::size_t source)
{
    if (op.Input(0).info.GetDataType() == DataType::Float16)
        return std::make_unique<ElementwiseRowLayer<Float16Function>>(owner, op, source);
    return std::make_unique<ElementwiseRowLayer<FloatFunction>>(owner, op, source);
}

double CyclesPerVector(const Layer& layer) { return FunctionOf(layer).cycles; }

const WorkloadType workload::elementwise = {.check = CheckElementwise,
                                            .make = Make<ElementwiseWorkload<FloatFunction>>};
const WorkloadType workload::float16Elementwise = {.check = CheckElementwise,
                                                   .make = Make<ElementwiseWorkload<Float16Function>>};

} // namespace ulna::cpu
