#include "backends/cpu/workloads/gemm/Bfloat16Weights.hpp"

#include "backends/cpu/workloads/gemm/Matrices.hpp"
#include "backends/cpu/workloads/gemm/WeightOnlyWeights.hpp"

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

std::shared_ptr<const void> FindBfloat16Weights(const CpuWorkload& owner, const FusedOp& op)
{
    const ConstantPtr weights = op.Constant(1);
    if (op.head.GetKind() != LayerKind::MatMul ||
        weights->GetInfo().GetNumElements() < WeightOnlyWeights::LeastWeights ||
        Matrices(op).Columns() < owner.GetKernels().bfloat16Gemm->nr)
        return nullptr;
    const std::shared_ptr<const void> found =
        owner.GetWeightStore().Get({weights}, Compute::CpuAcc, "whether they are bfloat16",
                                   [&] { return std::make_shared<bool>(IsAllBfloat16(*weights)); });
    return *static_cast<const bool*>(found.get()) ? found : nullptr;
}

} // namespace ulna::cpu
