// A float32 product of a row or two with a matrix that comes at run time. Packing that would take longer than the
// product, so the matrix's rows are read where they lie, as the planes of a PlaneRun.
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/gemm/Matrices.hpp"

namespace ulna::cpu
{
namespace
{

bool SuitsUnpacked(const Matrices& matrices, const Kernels& kernels)
{
    return matrices.Rows() <= 2 && matrices.Columns() >= kernels.lanes && matrices.Depth() <= LongSum;
}

class UnpackedGemmWorkload final : public CpuWorkload
{
public:
    explicit UnpackedGemmWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Matrices(setup.op), m_WeightsSlot(setup.op.Slot(1)), m_Epilogue(setup.op.epilogue)
    {}

private:
    static constexpr Size MostPiece = 1024;

    /// Walking down a few columns of a wide matrix would defeat the prefetcher. Its rows are taken a few at a time.
    bool IsWide() const { return m_Matrices.Columns() >= 32 * m_Kernels.lanes; }
    /// The last piece also takes the columns that are left over.
    Size PieceRoom() const { return 2 * m_Piece; }

    /// The partial sums alternate between two halves of the scratch.
    void MultiplyPiece(const PlaneRun& whole, float* scratch) const
    {
        constexpr Size rowsAtOnce = 8;
        PlaneRun run = whole;
        for (Size done = 0, half = 0; IsWide() && whole.depth - done > rowsAtOnce; done += rowsAtOnce, half ^= 1)
        {
            PlaneRun part = run;
            part.depth = rowsAtOnce;
            part.output = scratch + half * PieceRoom();
            part.epilogue = NoEpilogue;
            m_Kernels.convolvePlanes(part);
            run.offsets += rowsAtOnce;
            run.weights += rowsAtOnce;
            run.depth -= rowsAtOnce;
            run.earlierSums = part.output;
        }
        m_Kernels.convolvePlanes(run);
    }

    bool Adapt(const Layer& layer) override
    {
        m_Matrices.SetWeights(PartsOf(layer)[0].GetInputs()[1].info.GetShape());
        m_Matrices.SetOutput(m_OutputInfo.GetShape());
        const Size least = 16 * m_Kernels.lanes;
        m_Piece = std::clamp(m_Matrices.Columns() / Threads() / least * least, least, MostPiece);
        ReserveThreadScratch(IsWide() ? 2 * PieceRoom() * FloatSize : 0);
        return SuitsUnpacked(m_Matrices, m_Kernels);
    }

    void Configure() override
    {
        m_Matrices.Lay(m_Layout, StridesWith(std::nullopt));
        m_WeightStrides = InputStrides(m_WeightsSlot, FloatSize);
        WeightSource first;
        m_Matrices.Locate(first, 0, m_WeightStrides);
        m_Offsets.resize(static_cast<std::size_t>(m_Matrices.Depth()));
        for (Size k = 0; k < m_Matrices.Depth(); ++k)
            m_Offsets[k] = k * first.depthStride;
    }

    void Run() const override
    {
        const Operands operands = OperandsWith(m_WeightsSlot);
        const Size rows = m_Matrices.Rows();
        const Size columns = m_Matrices.Columns();
        const Size pieces = std::max<Size>(columns / m_Piece, 1);
        const auto cycles = static_cast<double>(2 * rows * m_Matrices.Depth() * columns) /
                            static_cast<double>(pieces * m_Kernels.lanes);
        Split(m_Matrices.Count() * pieces, cycles, [&](Size begin, Size end, unsigned thread) {
            for (Size index = begin * rows; index < end * rows; ++index)
            {
                const Size matrix = index / rows / pieces;
                const Size piece = index / rows % pieces;
                const Size first = piece * m_Piece;
                WeightSource weights;
                m_Matrices.Locate(weights, matrix, m_WeightStrides);
                LoopNest::Offsets at = m_Layout.groups[matrix];
                m_Layout.Locate(index % rows, at);
                MultiplyPiece({.input = operands.side + weights.offset + first,
                               .offsets = m_Offsets.data(),
                               .depth = m_Matrices.Depth(),
                               .weights = operands.source + at[Source],
                               .bias = nullptr,
                               .filters = 1,
                               .output = operands.result + at[Result] + first,
                               .outputStride = 0,
                               .pixels = piece + 1 < pieces ? m_Piece : columns - first,
                               .epilogue = m_Epilogue},
                              ThreadScratch<float>(thread));
            }
        });
    }

    Matrices m_Matrices;
    const unsigned m_WeightsSlot;
    const Epilogue m_Epilogue;
    Size m_Piece = 0; ///< The columns of a task.
    RowLayout m_Layout;
    ByteStrides m_WeightStrides = {};
    std::vector<Size> m_Offsets; ///< Of the matrix's rows.
};

const char* CheckUnpackedGemm(const Query& query)
{
    const FusedOp& op = query.op;
    const bool isPlain =
        op.slots.size() == 2 && !op.Constant(1) && !op.residualSlot && !op.head.As<MatMulDescriptor>()->transposeB;
    return isPlain && op.OutputShape().GetNumElements() > 0 && SuitsUnpacked(Matrices(op), query.kernels)
               ? nullptr
               : "packing its matrix pays";
}

} // namespace

const WorkloadType workload::unpackedGemm = {.check = CheckUnpackedGemm, .make = Make<UnpackedGemmWorkload>};

} // namespace ulna::cpu
