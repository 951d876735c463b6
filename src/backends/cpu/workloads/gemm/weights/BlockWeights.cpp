#include "backends/cpu/workloads/gemm/weights/BlockWeights.hpp"

#include "backends/common/Denormals.hpp"
#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "backends/cpu/workloads/gemm/weights/WeightOnlyWeights.hpp"

namespace ulna::cpu
{
namespace
{

/// Shorter blocks would be mostly padding. A column's groups are added in float32, so they must be no more than the
/// terms of any other such sum.
bool SuitsBlocks(Size depth, Size blockDepth)
{
    if (depth == 0 || (blockDepth < ChunkDepth / 2 && blockDepth < depth))
        return false;
    const BlockLayout layout = LayBlocks(depth, blockDepth, 2 * ChunkDepth);
    return layout.count * (layout.paddedDepth / layout.groupDepth) <= LongSum;
}

unsigned DepthAxisOf(const FusedOp& op)
{
    return op.InputShape(1).GetNumDimensions() - (op.head.As<MatMulDescriptor>()->transposeB ? 1 : 2);
}

Span<float> TermsOf(const Constant& constant, const std::shared_ptr<const void>& memory)
{
    return {static_cast<const float*>(memory.get()), constant.GetInfo().GetNumElements()};
}

} // namespace

BlockLayout LayBlocks(Size depth, Size blockDepth, Size mostGroupDepth)
{
    blockDepth = std::min(blockDepth, depth);
    // A group of one chunk spends as long on its scales as on its products, so only the shortest blocks have those.
    const Size padded = RoundUp(blockDepth, blockDepth > ChunkDepth ? 2 * ChunkDepth : ChunkDepth);
    return {.count = DivideUp(depth, blockDepth),
            .depth = blockDepth,
            .paddedDepth = padded,
            .groupDepth = padded <= mostGroupDepth ? padded : std::min(padded & -padded, mostGroupDepth)};
}

bool BlockWeights::SuitsDynamic(const WeightQuantization& quantization)
{
    return quantization.shape[0] > 0 && SuitsBlocks(quantization.shape[1], quantization.block[1]);
}

bool BlockWeights::SuitsFloat(const FusedOp& op)
{
    const auto* weights = dynamic_cast<const DequantizedWeights*>(op.Constant(1).get());
    if (!weights || op.head.GetKind() != LayerKind::MatMul)
        return false;
    const auto& [shape, bits, isSigned, block] = weights->GetQuantization();
    const unsigned rank = shape.GetNumDimensions();
    const unsigned depthAxis = DepthAxisOf(op);
    for (unsigned axis = 0; axis + 2 < rank; ++axis)
    {
        if (block[axis] > 1 && shape[axis] > 1)
            return false;
    }
    // A strict layer must round each weight as dequantizing does, and the microkernel scales whole sums.
    return shape.GetNumElements() >= WeightOnlyWeights::LeastWeights &&
           shape[2 * rank - 3 - depthAxis] >= WeightOnlyWeights::LeastChannels && !op.head.GetOperation().IsStrict() &&
           SuitsBlocks(shape[depthAxis], block[depthAxis]);
}

BlockWeights::BlockWeights(const CpuWorkload& owner, const FusedOp& op)
    : m_Weights(std::static_pointer_cast<const DequantizedWeights>(op.Constant(1))), m_DepthAxis(DepthAxisOf(op)),
      m_ColumnAxis(2 * op.InputShape(1).GetNumDimensions() - 3 - m_DepthAxis)
{
    using Formats = std::array<TermFormat, 2>;
    const WeightQuantization& quantization = m_Weights->GetQuantization();
    m_Formats = owner.GetWeightStore().Get({op.Constant(1)}, Compute::CpuAcc, "formats of the terms", [&] {
        const DenormalMode keepsDenormals(false);
        const auto choose = [](const Constant& terms, int middle, bool mayOmit) {
            return ChooseTermFormat(TermsOf(terms, terms.Read()), static_cast<float>(middle), mayOmit);
        };
        return std::make_shared<Formats>(
            Formats{choose(m_Weights->GetScales(), 0, false),
                    choose(m_Weights->GetZeroPoints(), MiddleOf(quantization.bits, quantization.isSigned), true)});
    });
    const auto& [scales, zeroPoints] = *static_cast<const Formats*>(m_Formats.get());

    const bool hasBytes = quantization.bits == 8;
    if (op.quantizesBlocks)
        m_Dynamic = &owner.GetIntegerKernels().gemm.dynamicBlocks->byBits[hasBytes];
    m_Kernel = m_Dynamic ? &m_Dynamic->microkernel : owner.GetKernels().blockGemm[hasBytes][zeroPoints.bytes > 0];
    m_Layout = LayBlocks(quantization.shape[m_DepthAxis], quantization.block[m_DepthAxis],
                         m_Dynamic ? m_Dynamic->mostGroupDepth : SumBlock);
    m_Layout.scales = scales;
    m_Layout.zeroPoints = zeroPoints;
}

void BlockWeights::Read(WeightSource source, const std::function<void(const WeightSource&)>& pack) const
{
    const WeightQuantization& quantization = m_Weights->GetQuantization();
    const std::shared_ptr<const void> integers = m_Weights->GetPacked().Read();
    const std::shared_ptr<const void> scales = m_Weights->GetScales().Read();
    const std::shared_ptr<const void> zeroPoints = m_Weights->GetZeroPoints().Read();
    const TensorShape& terms = m_Weights->GetScales().GetInfo().GetShape();
    const ByteStrides strides = DenseStrides(terms, 1);
    const BlockSource blocks = {.bits = quantization.bits,
                                .isSigned = quantization.isSigned,
                                .scales = static_cast<const float*>(scales.get()),
                                .zeroPoints = static_cast<const float*>(zeroPoints.get()),
                                .hasOneZeroPoint = m_Weights->GetZeroPoints().GetInfo().GetNumElements() == 1,
                                .columnsPerTerm = quantization.block[m_ColumnAxis],
                                .columnStride = strides[m_ColumnAxis],
                                .blockStride = strides[m_DepthAxis],
                                .matrixStride = Size{terms[m_ColumnAxis]} * terms[m_DepthAxis],
                                .matrixWeights =
                                    Size{quantization.shape[m_ColumnAxis]} * quantization.shape[m_DepthAxis]};
    source.weights = integers.get();
    source.blocks = &blocks;
    pack(source);
}

} // namespace ulna::cpu
