#include "backends/cpu/fusion/DepthFirst.hpp"

#include <numeric>

namespace ulna::cpu
{
namespace
{

struct Function
{
    const char* name = nullptr;
    RowKernel UnaryKernels::* unary = nullptr;
    RowKernel BinaryKernels::* binary = nullptr;
    double cyclesPerVector = 2;
};

/// Without a name if CpuAcc has no kernel for it.
Function FunctionOf(const Layer& layer)
{
    if (const auto* unary = layer.As<UnaryDescriptor>())
    {
        switch (unary->function)
        {
            case UnaryFunction::Clamp: return {"clamp", &UnaryKernels::clamp};
            case UnaryFunction::LeakyRelu: return {"leaky relu", &UnaryKernels::leakyRelu};
            case UnaryFunction::HardSwish: return {"hard swish", &UnaryKernels::hardSwish};
            case UnaryFunction::Sigmoid: return {"sigmoid", &UnaryKernels::sigmoid, nullptr, 10};
            case UnaryFunction::Tanh: return {"tanh", &UnaryKernels::tanh, nullptr, 10};
            case UnaryFunction::Abs: return {"abs", &UnaryKernels::abs};
            case UnaryFunction::Neg: return {"neg", &UnaryKernels::neg};
            case UnaryFunction::Exp: return {"exp", &UnaryKernels::exp, nullptr, 8};
            case UnaryFunction::Log:
                return layer.GetOperation().IsStrict() ? Function{"strict log", &UnaryKernels::strictLog, nullptr, 150}
                                                       : Function{"log", &UnaryKernels::log, nullptr, 10};
            case UnaryFunction::Sqrt: return {"sqrt", &UnaryKernels::sqrt, nullptr, 6};
            case UnaryFunction::Rsqrt: return {"rsqrt", &UnaryKernels::rsqrt, nullptr, 10};
            case UnaryFunction::Gelu: return {"gelu", &UnaryKernels::gelu, nullptr, 16};
            case UnaryFunction::GeluTanh: return {"gelu by tanh", &UnaryKernels::geluTanh, nullptr, 12};
            case UnaryFunction::Elu: return {"elu", &UnaryKernels::elu, nullptr, 9};
            case UnaryFunction::Softplus: return {"softplus", &UnaryKernels::softplus, nullptr, 15};
            case UnaryFunction::Erf: return {"erf", &UnaryKernels::erf, nullptr, 20};
            case UnaryFunction::Floor: return {"floor", &UnaryKernels::floor};
            case UnaryFunction::Ceil: return {"ceil", &UnaryKernels::ceil};
            case UnaryFunction::Round: return {"round", &UnaryKernels::round};
            case UnaryFunction::Sign: return {"sign", &UnaryKernels::sign};
            case UnaryFunction::Silu: return {"silu", &UnaryKernels::silu, nullptr, 10};
            case UnaryFunction::HardSigmoid: return {"hard sigmoid", &UnaryKernels::hardSigmoid};
            case UnaryFunction::Sin: return {"sin", &UnaryKernels::sin, nullptr, 14};
            case UnaryFunction::Cos: return {"cos", &UnaryKernels::cos, nullptr, 14};
            default: return {};
        }
    }
    switch (layer.As<BinaryDescriptor>()->function)
    {
        case BinaryFunction::Add: return {"add", nullptr, &BinaryKernels::add};
        case BinaryFunction::Sub: return {"sub", nullptr, &BinaryKernels::sub};
        case BinaryFunction::Mul: return {"mul", nullptr, &BinaryKernels::mul};
        case BinaryFunction::Div: return {"div", nullptr, &BinaryKernels::div, 4};
        case BinaryFunction::Max: return {"max", nullptr, &BinaryKernels::max};
        case BinaryFunction::Min: return {"min", nullptr, &BinaryKernels::min};
        case BinaryFunction::SquaredDifference:
            return {"squared difference", nullptr, &BinaryKernels::squaredDifference};
        case BinaryFunction::Prelu: return {"prelu", nullptr, &BinaryKernels::prelu};
        case BinaryFunction::Pow: return {"pow", nullptr, &BinaryKernels::pow, 10};
        default: return {};
    }
}

/// Where one operand is the same short row throughout, as a vector for each channel is, writes that row out several
/// times and joins as many rows of the others, so that the kernel has whole vectors and long loops.
void RunWithRowsJoined(RowKernel kernel, RowBlock block, Size lanes)
{
    constexpr Size room = 1024;
    constexpr Size longEnough = 128;
    const Size length = block.length;
    const bool repeatsA = block.aStride == 0;
    const Size copies = RoundUp(DivideUp(longEnough, length), lanes / std::gcd(lanes, length));
    if (length >= longEnough || copies * length > room || block.rows < 8 * copies || block.aIsScalar ||
        block.bIsScalar || block.outputStride != length || block.aStride + block.bStride != length ||
        (!repeatsA && block.bStride != 0))
        return kernel(block);

    std::array<float, room> repeated; // Only what is written is read.
    const float*& same = repeatsA ? block.a : block.b;
    for (Size k = 0; k < copies; ++k)
        std::copy_n(same, length, repeated.begin() + k * length);
    same = repeated.data();

    RowBlock joined = block;
    joined.rows /= copies;
    for (Size* size : {&joined.length, &joined.outputStride, &joined.aStride, &joined.bStride})
        *size *= copies;
    kernel(joined);

    const Size done = joined.rows * copies;
    block.rows -= done;
    block.output += done * length;
    block.a += done * block.aStride;
    block.b += done * block.bStride;
    kernel(block);
}

/// A fused op's function with its parameters, at one level.
class Applied
{
public:
    Applied(const Kernels& kernels, const FusedOp& op)
        : m_Function(FunctionOf(op.head)),
          m_Kernel(m_Function.unary ? kernels.unary.*m_Function.unary : kernels.binary.*m_Function.binary),
          m_Lanes(kernels.lanes)
    {
        const auto* unary = op.head.As<UnaryDescriptor>();
        m_Alpha = unary ? unary->alpha : op.epilogue.low;
        m_Beta = unary ? unary->beta : op.epilogue.high;
    }

    const char* GetName() const { return m_Function.name; }
    double CyclesPerElement() const { return m_Function.cyclesPerVector / static_cast<double>(m_Lanes); }

    void operator()(RowBlock block) const
    {
        constexpr Size manyRows = 32;
        block.alpha = m_Alpha;
        block.beta = m_Beta;
        if (m_Function.binary && block.rows >= manyRows)
            RunWithRowsJoined(m_Kernel, block, m_Lanes);
        else
            m_Kernel(block);
    }

private:
    Function m_Function;
    RowKernel m_Kernel;
    Size m_Lanes;
    float m_Alpha = 0;
    float m_Beta = 0;
};

/// Loops over the result and the two inputs, in rows that the kernels take.
LoopNest MakeLoops(const TensorShape& shape, const ByteStrides& result, const ByteStrides& a, const ByteStrides& b)
{
    LoopNest loops(shape, {result, a, b});
    // Kernels need the output and one input contiguous, which a view of one channel is not.
    if (loops.ElementStride(0) != 1 || std::max(loops.ElementStride(1), loops.ElementStride(2)) != 1)
        loops.SplitRows();
    return loops;
}

/// The elements [first, first + count) of the rows [begin, end).
void RunPart(const Applied& applied, const LoopNest& loops, float* output, const float* a, const float* b, Size begin,
             Size end, Size first, Size count)
{
    const Size stepA = loops.ElementStride(1);
    const Size stepB = loops.ElementStride(2);
    loops.ForEachBlock(begin, end, [&](const LoopNest::Offsets& at, Size rows) {
        applied({rows, count, output + at[0] + first, loops.RowStride(0), a + at[1] + first * stepA, loops.RowStride(1),
                 b + at[2] + first * stepB, loops.RowStride(2), stepA == 0, stepB == 0, 0, 0});
    });
}

class ElementwiseWorkload final : public CpuWorkload
{
public:
    explicit ElementwiseWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Applied(m_Kernels, setup.op), m_Shape(setup.op.OutputShape()),
          m_SlotA(setup.op.slots.front()), m_SlotB(setup.op.slots.back())
    {
        m_KernelName = m_Applied.GetName();
    }

private:
    void Configure() override
    {
        m_Loops = MakeLoops(m_Shape, OutputStrides(FloatSize), InputStrides(m_SlotA, FloatSize),
                            InputStrides(m_SlotB, FloatSize));
    }

    void Run() const override
    {
        float* output = Output();
        const float* a = Input(m_SlotA);
        const float* b = Input(m_SlotB);
        SplitLoops(m_Loops, m_Applied.CyclesPerElement(), [&](Size begin, Size end, Size first, Size count) {
            RunPart(m_Applied, m_Loops, output, a, b, begin, end, first, count);
        });
    }

    const Applied m_Applied;
    const TensorShape m_Shape;
    const unsigned m_SlotA;
    const unsigned m_SlotB; ///< For a unary function, the same.
    LoopNest m_Loops;
};

class ElementwiseRowLayer final : public RowLayer
{
public:
    ElementwiseRowLayer(const Kernels& kernels, const FusedOp& op, std::size_t source)
        : m_Applied(kernels, op), m_Shape(op.OutputShape()), m_A(source == 0 ? Source : Side),
          m_B(source + 1 == op.slots.size() ? Source : Side)
    {
        m_Name = m_Applied.GetName();
    }

private:
    void Configure(const OperandStrides& strides) override
    {
        m_Strides = strides;
        m_Row = MakeLoops({1, 1, m_Shape[2], m_Shape[3]}, strides[Result], strides[m_A], strides[m_B]);
    }

    void Compute(const Band& band) const override
    {
        for (Size y = band.begin; y < band.end; ++y)
        {
            const auto offsetOf = [&](std::size_t k) { return band.image * m_Strides[k][0] + y * m_Strides[k][1]; };
            const auto input = [&](std::size_t k) {
                return k == Source ? band.operands.source + (band.sourceShift + offsetOf(k))
                                   : band.operands.side + offsetOf(k);
            };
            RunPart(m_Applied, m_Row, band.operands.result + (band.resultShift + offsetOf(Result)), input(m_A),
                    input(m_B), 0, m_Row.Rows(), 0, m_Row.RowLength());
        }
    }

    const Applied m_Applied;
    const TensorShape m_Shape;
    // The operands that are the function's inputs.
    const std::size_t m_A;
    const std::size_t m_B;
    OperandStrides m_Strides = {};
    LoopNest m_Row;
};

} // namespace

std::unique_ptr<RowLayer> MakeElementwiseRowLayer(const Kernels& kernels, const FusedOp& op, std::size_t source)
{
    return std::make_unique<ElementwiseRowLayer>(kernels, op, source);
}

double CyclesPerVector(const Layer& layer)
{
    const Function function = FunctionOf(layer);
    return function.name ? function.cyclesPerVector : 0;
}

const char* CheckElementwise(const Query& query)
{
    return FunctionOf(query.op.head).name ? nullptr : UnsupportedFunction;
}

WorkloadPtr MakeElementwise(const Setup& setup) { return std::make_unique<ElementwiseWorkload>(setup); }

} // namespace ulna::cpu
