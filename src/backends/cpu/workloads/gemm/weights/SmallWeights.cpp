#include "backends/cpu/workloads/gemm/weights/SmallWeights.hpp"

#include "backends/cpu/workloads/gemm/Matrices.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace ulna::cpu
{
namespace
{

constexpr std::size_t Pieces = 16;
constexpr std::size_t PieceBytes = 256;
constexpr std::size_t LaneWeights = 4;

/// Any four neighbours stand for the weights of a lane. A step has 32 lanes, and takes twice as long if one of them is
/// unsafe. So with one unsafe lane in 64, the gain over the int16 microkernel is nearly gone.
bool AreMostlySmall(const Constant& weights, Byte flip)
{
    const std::uint64_t stride = weights.GetInfo().GetNumElements() / Pieces;
    std::size_t unsafe = 0;
    for (std::size_t index = 0; index < Pieces; ++index)
    {
        std::array<Byte, PieceBytes> piece = {};
        if (!weights.CopyPart(index * stride, piece.size(), piece.data()))
            return false;
        for (std::size_t first = 0; first < piece.size(); first += LaneWeights)
        {
            int positive = 0;
            int negative = 0;
            for (std::size_t k = first; k < first + LaneWeights; ++k)
            {
                const int weight = (piece[k] ^ flip ^ 0x80) - 128;
                (weight > 0 ? positive : negative) += std::abs(weight);
            }
            unsafe += std::max(positive, negative) > MostWeightInInt16 ? 1 : 0;
        }
    }
    return 64 * unsafe <= Pieces * PieceBytes / LaneWeights;
}

} // namespace

std::shared_ptr<const void> FindSmallWeights(const CpuWorkload& owner, const FusedOp& op, Byte flip)
{
    const IntegerGemmKernels& kernels = owner.GetIntegerKernels().gemm;
    const ConstantPtr weights = op.Constant(1);
    if (kernels.int8 || !kernels.smallWeights || op.head.GetKind() != LayerKind::MatMul || !weights ||
        weights->GetInfo().GetNumElements() < Pieces * PieceBytes)
        return nullptr;
    // At a small depth, reading the list of steps costs what the steps save.
    constexpr Size leastDepth = 32;
    if (const Size depth = Matrices(op).Depth();
        depth < leastDepth || depth > MostListedSteps * kernels.smallWeights->depthStep)
        return nullptr;
    const std::shared_ptr<const void> found =
        owner.GetWeightStore().Get({weights}, Compute::CpuAcc, "whether they are small",
                                   [&] { return std::make_shared<bool>(AreMostlySmall(*weights, flip)); });
    return *static_cast<const bool*>(found.get()) ? found : nullptr;
}

} // namespace ulna::cpu
