// The layers that make masks and positions, on the types that have vector kernels: see kernels/MaskKernels.hpp. Other
// types and functions are left to ScalarFallback.cpp.
#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/reference/Elements.hpp"

#include <cstring>

namespace ulna::cpu
{
namespace
{

const TypedMaskKernels* MaskKernelsFor(const MaskKernels& kernels, DataType type)
{
    switch (type)
    {
        case DataType::Boolean: return &kernels.boolean;
        case DataType::Unsigned8: return &kernels.uint8;
        case DataType::Signed8: return &kernels.int8;
        case DataType::Signed32: return &kernels.int32;
        case DataType::Signed64: return &kernels.int64;
        case DataType::Signed16: return &kernels.int16;
        case DataType::Float16: return &kernels.float16;
        case DataType::Float32: return &kernels.float32;
        case DataType::Float64: return &kernels.float64;
        case DataType::Complex64: return &kernels.complex64;
        default: return nullptr;
    }
}

MaskKernel ComparisonKernel(const TypedMaskKernels& kernels, CompareFunction function)
{
    switch (function)
    {
        case CompareFunction::Equal: return kernels.equal;
        case CompareFunction::NotEqual: return kernels.notEqual;
        case CompareFunction::Less:
        case CompareFunction::Greater: return kernels.less;
        case CompareFunction::LessEqual:
        case CompareFunction::GreaterEqual: return kernels.lessEqual;
    }
    return nullptr;
}

bool SwapsComparedInputs(const Operation& operation)
{
    const auto* compare = operation.As<CompareDescriptor>();
    return compare &&
           (compare->function == CompareFunction::Greater || compare->function == CompareFunction::GreaterEqual);
}

MaskKernel CastKernel(const TypedMaskKernels& kernels, DataType to)
{
    switch (to)
    {
        case DataType::Boolean: return kernels.toBoolean;
        case DataType::Unsigned8: return kernels.toUint8;
        case DataType::Signed8: return kernels.toInt8;
        case DataType::Signed32: return kernels.toInt32;
        case DataType::Signed64: return kernels.toInt64;
        case DataType::Float16: return kernels.toFloat16;
        case DataType::Float32: return kernels.toFloat32;
        case DataType::Float64: return kernels.toFloat64;
        default: return nullptr;
    }
}

MaskKernel WholeBinaryKernel(const TypedMaskKernels& kernels, BinaryFunction function)
{
    switch (function)
    {
        case BinaryFunction::Add: return kernels.add;
        case BinaryFunction::Sub: return kernels.subtract;
        case BinaryFunction::Mul: return kernels.multiply;
        case BinaryFunction::And: return kernels.logicalAnd;
        case BinaryFunction::Or: return kernels.logicalOr;
        case BinaryFunction::Xor: return kernels.logicalXor;
        case BinaryFunction::Div: return kernels.divide;
        case BinaryFunction::FloorDiv: return kernels.floorDivide;
        case BinaryFunction::FloorMod: return kernels.floorMod;
        case BinaryFunction::TruncatedMod: return kernels.truncatedMod;
        case BinaryFunction::Max: return kernels.max;
        case BinaryFunction::Min: return kernels.min;
        default: return nullptr;
    }
}

MaskKernel WholeUnaryKernel(const TypedMaskKernels& kernels, UnaryFunction function)
{
    switch (function)
    {
        case UnaryFunction::Not: return kernels.logicalNot;
        case UnaryFunction::Clamp: return kernels.clamp;
        case UnaryFunction::Abs: return kernels.abs;
        case UnaryFunction::Neg: return kernels.negate;
        case UnaryFunction::Sign: return kernels.sign;
        case UnaryFunction::Sqrt: return kernels.sqrt;
        default: return nullptr;
    }
}

bool DividesIntegers(const Layer& layer)
{
    using enum BinaryFunction;
    const auto* binary = layer.As<BinaryDescriptor>();
    return binary && IsWhole(layer.GetInputs()[0].info.GetDataType()) &&
           (binary->function == Div || binary->function == FloorDiv || binary->function == FloorMod ||
            binary->function == TruncatedMod);
}

template <typename T>
void RequireNoZero(const MaskInput& input, Size count)
{
    const auto* first = static_cast<const T*>(input.first);
    const T* end = first + (input.isScalar ? 1 : count);
    if (std::find(first, end, 0) != end)
        throw RuntimeException("an integer is divided by zero");
}

/// Null if there is none.
MaskKernel FindMaskKernel(const Query& query)
{
    const Layer& layer = query.op.whole;
    // The last input, since a selection's first is its condition.
    const TypedMaskKernels* kernels = MaskKernelsFor(query.integers.masks, layer.GetInputs().back().info.GetDataType());
    if (!kernels)
        return nullptr;
    if (const auto* compare = layer.As<CompareDescriptor>())
        return ComparisonKernel(*kernels, compare->function);
    if (const auto* binary = layer.As<BinaryDescriptor>())
        return WholeBinaryKernel(*kernels, binary->function);
    if (const auto* unary = layer.As<UnaryDescriptor>())
        return WholeUnaryKernel(*kernels, unary->function);
    if (layer.GetKind() == LayerKind::Convert)
        return CastKernel(*kernels, layer.GetOutputs()[0].info.GetDataType());
    return layer.GetKind() == LayerKind::Select ? kernels->select : nullptr;
}

template <std::size_t Bytes>
void PackElements(void* to, const std::byte* from, Size stride, Size count)
{
    for (Size i = 0; i < count; ++i)
        std::memcpy(static_cast<std::byte*>(to) + i * Size{Bytes}, from + i * stride, Bytes);
}

class MaskWorkload final : public CpuWorkload
{
public:
    explicit MaskWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Kernel(FindMaskKernel(setup)), m_Divides(DividesIntegers(setup.op.whole))
    {
        if (const auto* unary = m_Operation.As<UnaryDescriptor>(); unary && unary->function == UnaryFunction::Clamp)
        {
            const auto setBounds = [&]<typename T>(T) {
                const std::array bounds = {reference::Saturate<T>(std::ceil(unary->alpha)),
                                           reference::Saturate<T>(std::floor(unary->beta))};
                for (std::size_t k = 0; k < bounds.size(); ++k)
                    std::memcpy(&m_Bounds[k], &bounds[k], sizeof(T));
            };
            m_OutputSize == 4 ? setBounds(std::int32_t{}) : setBounds(std::int64_t{});
        }
        if (SwapsComparedInputs(m_Operation))
            std::swap(m_Slots[0], m_Slots[1]);
        for (std::size_t k = 0; k < m_InputCount; ++k)
            m_InputSizes[k] = GetDataTypeSize(setup.op.Input(m_Slots[k]).info.GetDataType());
    }

private:
    /// Each of these arrays is in the order in which the kernel takes its inputs.
    template <typename T>
    using PerInput = std::array<T, LoopNest::MaxOperands>;
    using Addresses = PerInput<const std::byte*>;

    void Configure() override
    {
        PerInput<ByteStrides> strides = {};
        for (std::size_t k = 0; k < m_InputCount; ++k)
            strides[k] = InputStrides(m_Slots[k]);
        m_Loops = LoopNest(m_OutputInfo.GetShape(), {strides.data(), m_InputCount});
        m_HasStridedRows = false;
        for (std::size_t k = 0; k < m_InputCount; ++k)
            m_HasStridedRows |= IsStrided(k);
    }

    /// Whether an input's rows are neither contiguous nor one repeated element.
    bool IsStrided(std::size_t k) const
    {
        return m_Loops.ElementStride(k) != 0 && m_Loops.ElementStride(k) != m_InputSizes[k];
    }

    void RunRow(std::byte* output, const Addresses& from, Size count) const
    {
        PerInput<MaskInput> inputs = {{{}, {m_Bounds.data(), true}, {&m_Bounds[1], true}}};
        for (std::size_t k = 0; k < m_InputCount; ++k)
            inputs[k] = {from[k], m_Loops.ElementStride(k) == 0};
        if (m_Divides && count > 0)
            (m_OutputSize == 4 ? RequireNoZero<std::int32_t> : RequireNoZero<std::int64_t>)(inputs[1], count);
        m_Kernel(output, inputs.data(), count);
    }

    /// Copies the strided inputs to the stack, a piece at a time, for the kernel to read there.
    void RunStridedRow(std::byte* output, const Addresses& from, Size count) const
    {
        constexpr Size pieceLength = 256;
        PerInput<std::array<std::int64_t, pieceLength>> packed; // Only what is written is read.
        for (Size done = 0; done < count; done += pieceLength)
        {
            const Size length = std::min(pieceLength, count - done);
            Addresses piece = {};
            for (std::size_t k = 0; k < m_InputCount; ++k)
            {
                piece[k] = from[k] + done * m_Loops.ElementStride(k);
                if (!IsStrided(k))
                    continue;
                const Size size = m_InputSizes[k];
                const auto pack = size == 1   ? PackElements<1>
                                  : size == 2 ? PackElements<2>
                                  : size == 4 ? PackElements<4>
                                              : PackElements<8>;
                pack(packed[k].data(), piece[k], m_Loops.ElementStride(k), length);
                piece[k] = reinterpret_cast<const std::byte*>(packed[k].data());
            }
            RunRow(output + done * m_OutputSize, piece, length);
        }
    }

    void Run() const override
    {
        Addresses starts = {};
        for (std::size_t k = 0; k < m_InputCount; ++k)
            starts[k] = Input<std::byte>(m_Slots[k]);
        auto* output = Output<std::byte>();
        const double cyclesPerElement = m_HasStridedRows ? 2 : 0.5;
        SplitLoops(m_Loops, cyclesPerElement, [&](Size begin, Size end, Size first, Size count) {
            Size row = begin;
            m_Loops.ForEachBlock(begin, end, [&](const LoopNest::Offsets& at, Size rows) {
                for (Size r = 0; r < rows; ++r, ++row)
                {
                    Addresses from = {};
                    for (std::size_t k = 0; k < m_InputCount; ++k)
                        from[k] = starts[k] + (at[k] + r * m_Loops.RowStride(k) + first * m_Loops.ElementStride(k));
                    std::byte* const to = output + (row * m_Loops.RowLength() + first) * m_OutputSize;
                    m_HasStridedRows ? RunStridedRow(to, from, count) : RunRow(to, from, count);
                }
            });
        });
    }

    const MaskKernel m_Kernel;
    const bool m_Divides;
    std::array<std::int64_t, 2> m_Bounds = {}; ///< Of a clamp, in the type of its elements.
    const std::size_t m_InputCount = m_Data.m_Inputs.size();
    const Size m_OutputSize = GetDataTypeSize(m_OutputInfo.GetDataType());
    PerInput<unsigned> m_Slots = {0, 1, 2};
    PerInput<Size> m_InputSizes = {};
    LoopNest m_Loops; ///< Over the inputs. The output is dense.
    bool m_HasStridedRows = false;
};

const char* CheckMasks(const Query& query) { return FindMaskKernel(query) ? nullptr : UnsupportedType; }

} // namespace

const WorkloadType workload::masks = {.check = CheckMasks, .make = Make<MaskWorkload>};

} // namespace ulna::cpu
