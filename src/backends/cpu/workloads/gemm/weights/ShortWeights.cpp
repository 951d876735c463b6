#include "backends/cpu/workloads/gemm/weights/ShortWeights.hpp"

#include "backends/cpu/workloads/gemm/Matrices.hpp"
#include "backends/cpu/workloads/gemm/weights/WeightOnlyWeights.hpp"

#include <numeric>

namespace ulna::cpu
{
namespace
{

/// It reads pieces that stay in the cache. The first is short, since it nearly always settles the matter.
bool IsAllBfloat16(const Constant& weights)
{
    constexpr std::uint64_t firstWords = 256;
    constexpr std::uint64_t pieceWords = 64 << 10;
    const std::uint64_t total = weights.GetInfo().GetNumElements();
    std::vector<std::uint32_t> piece;
    for (std::uint64_t done = 0; done < total; done += piece.size())
    {
        CheckCancelled();
        piece.resize(std::min(done == 0 ? firstWords : pieceWords, total - done));
        if (!weights.CopyPart(done * sizeof(float), piece.size() * sizeof(float), piece.data()) ||
            (std::reduce(piece.begin(), piece.end(), 0U, std::bit_or()) & 0xFFFFU) != 0)
            return false;
    }
    return true;
}

} // namespace

bool RoundsWeights(const Layer& layer, const Kernels& kernels)
{
    if (!kernels.roundsWeights || !IsGemm(layer) || layer.GetOperation().IsStrict())
        return false;
    const Port& weights = layer.GetInputs()[1];
    if (!weights.constant || weights.info.GetDataType() != DataType::Float32 ||
        weights.info.GetNumElements() < WeightOnlyWeights::LeastWeights)
        return false;
    const auto* convolution = layer.As<ConvolutionDescriptor>();
    const auto* transposed = layer.As<TransposedConvolutionDescriptor>();
    const TensorShape& output = layer.GetOutputs()[0].info.GetShape();
    const Size columns = output[output.GetNumDimensions() - 1] / (convolution  ? convolution->groups
                                                                  : transposed ? transposed->groups
                                                                               : 1);
    // Panels have one width, so their padding may take all that rounding saves.
    return RoundUp(columns, kernels.float16Gemm->nr) < 2 * columns;
}

std::optional<ShortWeights> FindShortWeights(const CpuWorkload& owner, const FusedOp& op)
{
    const Kernels& kernels = owner.GetKernels();
    const ConstantPtr weights = op.Constant(1);
    if (op.head.GetKind() == LayerKind::MatMul &&
        weights->GetInfo().GetNumElements() >= WeightOnlyWeights::LeastWeights &&
        Matrices(op).Columns() >= kernels.bfloat16Gemm->nr)
    {
        if (kernels.float16Gemm && weights->IsWidenedFloat16())
            return ShortWeights{kernels.float16Gemm};
        const std::shared_ptr<const void> finding =
            owner.GetWeightStore().Get({weights}, Compute::CpuAcc, "whether they are bfloat16",
                                       [&] { return std::make_shared<bool>(IsAllBfloat16(*weights)); });
        if (*static_cast<const bool*>(finding.get()))
            return ShortWeights{.kernel = kernels.bfloat16Gemm, .finding = finding};
    }
    if (RoundsWeights(op.head, kernels))
        return ShortWeights{.kernel = kernels.float16Gemm, .areRounded = true};
    return std::nullopt;
}

} // namespace ulna::cpu
