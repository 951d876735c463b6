// The layers that make masks and positions, on the types that have vector kernels: see kernels/MaskKernels.hpp. Other
// types and functions are left to ScalarFallback.cpp.
#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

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
        case DataType::Float32: return &kernels.float32;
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
        case DataType::Float32: return kernels.toFloat32;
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
        default: return nullptr;
    }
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
        return unary->function == UnaryFunction::Not ? kernels->logicalNot : nullptr;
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
    explicit MaskWorkload(const Setup& setup) : CpuWorkload(setup), m_Kernel(FindMaskKernel(setup))
    {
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
        PerInput<MaskInput> inputs = {};
        for (std::size_t k = 0; k < m_InputCount; ++k)
            inputs[k] = {from[k], m_Loops.ElementStride(k) == 0};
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
                const auto pack = size == 1 ? PackElements<1> : size == 4 ? PackElements<4> : PackElements<8>;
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
