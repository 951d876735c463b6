#include "backends/cpu/workloads/gemm/WeightOnlyWeights.hpp"

#include "graph/ir/Constants.hpp"
#include "tensor/Strides.hpp"

namespace ulna::cpu
{
namespace
{

/// Fewer would leave most of a narrow panel empty.
constexpr unsigned LeastChannels = 32;

/// The axis that has so many indices, each so many elements apart.
std::optional<unsigned> FindAxis(const TensorShape& shape, Size size, Size stride)
{
    const ByteStrides strides = DenseStrides(shape, 1);
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        if (shape[axis] == size && strides[axis] == stride)
            return axis;
    }
    return std::nullopt;
}

/// Follows a traced lazy constant with bytes in place of floats.
// NOLINTNEXTLINE(misc-no-recursion): a lazy constant's depth is bounded.
std::shared_ptr<const void> FollowInBytes(const Constant& constant)
{
    const LazyOp& lazyOp = *GetLazyOp(constant);
    const Constant& operand = *lazyOp.operands[0];
    if (lazyOp.operation.GetKind() == LayerKind::Convert)
        return operand.Read();
    std::shared_ptr<const void> source = FollowInBytes(operand);
    if (lazyOp.operation.GetKind() == LayerKind::Reshape)
        return source;
    TensorInfo from(operand.GetInfo().GetShape(), DataType::Signed8);
    from.SetConstant();
    const TensorInfo to(constant.GetInfo().GetShape(), DataType::Signed8);
    const std::shared_ptr<void> result = platform::AllocatePages(to.GetNumBytes());
    lazyOp.folder(lazyOp.operation, {ConstTensor(from, source.get())}, {Tensor(to, result.get())});
    return result;
}

} // namespace

std::optional<WeightOnlyWeights> WeightOnlyWeights::Find(const Layer& product, std::uint64_t leastWeights)
{
    const Port& port = product.GetInputs()[1];
    const TensorShape& shape = port.info.GetShape();
    const auto* matrices = product.As<MatMulDescriptor>();
    const auto* convolution = product.As<ConvolutionDescriptor>();
    const auto* transposed = product.As<TransposedConvolutionDescriptor>();
    const unsigned axis = matrices ? shape.GetNumDimensions() - (matrices->transposeB ? 2 : 1) : 0;
    const unsigned groups = convolution ? convolution->groups : transposed ? transposed->groups : 1;
    WeightOnlyWeights weights;
    weights.m_Weights = port.constant;
    if (!port.constant || shape.GetNumElements() < leastWeights || shape[axis] / groups < LeastChannels ||
        !weights.Trace(*port.constant))
        return std::nullopt;
    if (weights.m_Scales.size() > 1 && FindAxis(shape, std::ssize(weights.m_Scales), weights.m_ScaleStride) != axis)
        return std::nullopt;
    // The kernels multiply the scales by powers of two, which must stay exact.
    const auto isModerate = [](float scale) { return scale == 0 || (scale > 0x1p-100F && scale < 0x1p100F); };
    return std::ranges::all_of(weights.m_Scales, isModerate) ? std::optional(std::move(weights)) : std::nullopt;
}

// NOLINTNEXTLINE(misc-no-recursion): a lazy constant's depth is bounded.
bool WeightOnlyWeights::Trace(const Constant& constant)
{
    const LazyOp* lazyOp = GetLazyOp(constant);
    if (!lazyOp || lazyOp->operands.empty())
        return false;
    const Operation& operation = lazyOp->operation;
    const TensorInfo& source = lazyOp->operands[0]->GetInfo();
    if (operation.GetKind() == LayerKind::Convert)
    {
        if (!source.IsQuantized() || GetDataTypeSize(source.GetDataType()) != 1)
            return false;
        m_Flip = source.GetDataType() == DataType::QAsymmU8 ? 0x80 : 0;
        m_Offset = source.GetQuantizationOffset() - m_Flip;
        m_Scales = source.GetQuantizationScales();
        m_ScaleStride = DenseStrides(source.GetShape(), 1)[source.GetQuantizationDim().value_or(0)];
        // Int4 is unpacked by a conversion of its own, which keeps the numbers.
        const LazyOp* inner = GetLazyOp(*lazyOp->operands[0]);
        const bool converts = inner && inner->operation.GetKind() == LayerKind::Convert;
        const ConstantPtr& stored = converts ? inner->operands[0] : lazyOp->operands[0];
        TensorInfo unpacked = stored->GetInfo();
        m_HasNibbles = unpacked.GetDataType() == DataType::QSymmS4;
        unpacked.SetDataType(DataType::QAsymmS8);
        m_HasNibbles = m_HasNibbles && m_Offset == 0 && unpacked.IsTypeSpaceMatch(source);
        m_Nibbles = m_HasNibbles ? stored : nullptr;
        return source.GetDataType() != DataType::QSymmS4;
    }
    const auto* transpose = operation.As<TransposeDescriptor>();
    const auto* slice = operation.As<SliceDescriptor>();
    if (!transpose && !slice)
        return operation.GetKind() == LayerKind::Reshape && Trace(*lazyOp->operands[0]);
    if (!Trace(*lazyOp->operands[0]))
        return false;
    m_Nibbles = nullptr;
    if (m_Scales.size() == 1)
        return true;
    const std::optional<unsigned> from = FindAxis(source.GetShape(), std::ssize(m_Scales), m_ScaleStride);
    if (!from)
        return false;
    const TensorShape& shape = constant.GetInfo().GetShape();
    const auto to =
        transpose ? static_cast<unsigned>(std::ranges::find(transpose->from, *from) - transpose->from.begin()) : *from;
    m_ScaleStride = DenseStrides(shape, 1)[to];
    if (slice)
    {
        std::vector<float> picked;
        for (Size k = 0; k < shape[to]; ++k)
            picked.push_back(Scale(slice->begin[to] + k * slice->step[to]));
        m_Scales = std::move(picked);
    }
    return true;
}

WeightOnlyWeights::Integers WeightOnlyWeights::Read() const
{
    return m_Nibbles ? Integers{m_Nibbles->Read(), true} : ReadBytes();
}

WeightOnlyWeights::Integers WeightOnlyWeights::ReadBytes() const { return {FollowInBytes(*m_Weights), false}; }

} // namespace ulna::cpu
