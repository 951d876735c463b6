#include "backends/cpu/workloads/CpuWorkload.hpp"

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
            case UnaryFunction::Log: return {"log", &UnaryKernels::log, nullptr, 10};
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

class ElementwiseWorkload final : public CpuWorkload
{
public:
    explicit ElementwiseWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Function(FunctionOf(setup.chain.head)), m_Shape(setup.chain.OutputShape()),
          m_SlotA(setup.chain.slots.front()), m_SlotB(setup.chain.slots.back()), m_Alpha(setup.chain.epilogue.low),
          m_Beta(setup.chain.epilogue.high)
    {
        m_KernelName = m_Function.name;
        if (const auto* unary = setup.chain.head.As<UnaryDescriptor>())
        {
            m_Alpha = unary->alpha;
            m_Beta = unary->beta;
        }
    }

private:
    void Configure() override
    {
        m_Loops = LoopNest(
            m_Shape, {OutputStrides(FloatSize), InputStrides(m_SlotA, FloatSize), InputStrides(m_SlotB, FloatSize)});
        // Kernels need the output and one input contiguous, which a view of one channel is not.
        if (m_Loops.ElementStride(0) != 1 || std::max(m_Loops.ElementStride(1), m_Loops.ElementStride(2)) != 1)
            m_Loops.SplitRows();
    }

    void Run() const override
    {
        const RowKernel kernel =
            m_Function.unary ? m_Kernels.unary.*m_Function.unary : m_Kernels.binary.*m_Function.binary;
        float* output = Output();
        const float* a = Input(m_SlotA);
        const float* b = Input(m_SlotB);
        const Size stepA = m_Loops.ElementStride(1);
        const Size stepB = m_Loops.ElementStride(2);
        constexpr Size manyRows = 32;
        const auto runPart = [&](Size begin, Size end, Size first, Size count) {
            m_Loops.ForEachBlock(begin, end, [&](const LoopNest::Offsets& at, Size rows) {
                const RowBlock block = {rows,
                                        count,
                                        output + at[0] + first,
                                        m_Loops.RowStride(0),
                                        a + at[1] + first * stepA,
                                        m_Loops.RowStride(1),
                                        b + at[2] + first * stepB,
                                        m_Loops.RowStride(2),
                                        stepA == 0,
                                        stepB == 0,
                                        m_Alpha,
                                        m_Beta};
                if (m_Function.binary && rows >= manyRows)
                    RunWithRowsJoined(kernel, block, m_Kernels.lanes);
                else
                    kernel(block);
            });
        };
        SplitLoops(m_Loops, m_Function.cyclesPerVector / static_cast<double>(m_Kernels.lanes), runPart);
    }

    const Function m_Function;
    const TensorShape m_Shape;
    const unsigned m_SlotA;
    const unsigned m_SlotB; ///< For a unary function, the same.
    float m_Alpha;
    float m_Beta;
    LoopNest m_Loops;
};

} // namespace

Offer OfferElementwise(const Chain& chain)
{
    return FunctionOf(chain.head).name ? OfferOf<ElementwiseWorkload>
                                       : Offer{.refusal = "it has no kernel for that function"};
}

} // namespace ulna::cpu
