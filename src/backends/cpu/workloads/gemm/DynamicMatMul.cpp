// A float matrix product whose weights are int8. Each row is rounded to int16 with a step of its own, so that the
// integer core can take the weights as they are. Rounding to int8, as LiteRT does, would be no quicker on that core,
// and 256 times as coarse.
#include "backends/cpu/workloads/gemm/IntegerPanels.hpp"
#include "backends/cpu/workloads/gemm/WeightOnlyWeights.hpp"
#include "base/Format.hpp"

#include <ulna/backends/Cancellation.hpp>

#include <bit>
#include <cmath>
#include <utility>

namespace ulna::cpu
{
namespace
{

constexpr Size ScaledBlockRows = 24;
constexpr Size BlockColumns = 128;
constexpr Size SumBytes = (ScaledBlockRows * BlockColumns + WidenedSlack) * sizeof(std::int32_t);
/// With fewer weights, rounding the rows costs what the integers save.
constexpr std::uint64_t LeastWeights = 4096;
/// With more, the steps could be as coarse as those of int8.
constexpr unsigned MostDepth = 1 << 15;

class DynamicMatMul final : public CpuWorkload
{
public:
    DynamicMatMul(const Setup& setup, WeightOnlyWeights integers)
        : CpuWorkload(setup), m_Products(setup.integers.products), m_Matrices(setup.op),
          m_Integers(std::move(integers)), m_Panels(*m_Products.wordCore, m_Matrices.Columns(), m_Matrices.Depth()),
          m_Weights(setup.op.Constant(1)), m_Bias(setup.op.Constant(2)), m_ResidualSlot(setup.op.residualSlot),
          m_Epilogue(setup.op.epilogue), m_RowStride(RoundUp(m_Matrices.Depth(), WidenedSlack) + WidenedSlack),
          m_TermCount(RoundUp(m_Matrices.Columns(), WidenedSlack))
    {
        const auto results = static_cast<Size>(setup.op.OutputShape().GetNumElements());
        const Size rows = RoundUp(results / (m_Matrices.Count() * m_Panels.Columns()), m_Panels.Core().tileRows);
        // The sums, the scaled rows, and two rows of floats for RunRowInParts().
        m_ScratchEach =
            RoundUp(SumBytes + std::min(rows, ScaledBlockRows) * m_RowStride * 2 + 2 * m_Panels.Depth() * FloatSize,
                    CacheLineBytes);
        m_ScratchBytes = m_ScratchEach * Threads();
        m_KernelName = Format("integer gemm {}x{} of scaled rows", m_Panels.Core().tileRows, m_Panels.Width());
        PackInputsFrom(setup.op, 1);
    }

    Precision GetPrecision() const override
    {
        const auto steps = static_cast<unsigned>(std::min<Size>(MostScaledSteps / m_Panels.Depth(), 32767));
        return {.dataBits = static_cast<unsigned>(std::bit_width(steps))};
    }

private:
    // The packing has the scales, the biases and then the panels.
    const float* Scales() const { return static_cast<const float*>(m_Packed.get()); }
    const float* Biases() const { return Scales() + m_TermCount; }
    const std::int8_t* AllPanels() const { return reinterpret_cast<const std::int8_t*>(Biases() + m_TermCount); }

    void Fill(float* packed) const
    {
        std::fill_n(packed, 2 * m_TermCount, 0.0F);
        for (Size column = 0; column < m_Panels.Columns(); ++column)
            packed[column] = m_Integers.Scale(column);
        if (m_Bias)
            std::copy_n(static_cast<const float*>(m_Bias->Read().get()), m_Panels.Columns(), packed + m_TermCount);
        m_Panels.Pack(*this, m_Matrices.Count(), reinterpret_cast<std::int8_t*>(packed + 2 * m_TermCount),
                      static_cast<const Byte*>(m_Integers.ReadBytes().memory.get()), m_Integers.Flip(),
                      [this](Size matrix) { return m_Matrices.WeightsOf(matrix, m_Matrices.DenseWeights()); });
    }

    void Configure() override
    {
        m_Packed = Pack({m_Weights, m_Bias}, Format("scaled panels {} {}", m_Matrices.Packing(), m_Panels.Packing()),
                        2 * m_TermCount + DivideUp(m_Matrices.Count() * m_Panels.TotalBytes(), FloatSize),
                        [this](float* packed) { Fill(packed); });
        m_Layout = m_Matrices.Lay(StridesWith(m_ResidualSlot));
        m_Tiling = m_Panels.Schedule(*this, m_Layout, AllPanels());
    }

    /// Calls visit(row, offsets) for so many rows of a matrix.
    template <typename Visit>
    void ForEachRow(Size matrix, Size first, Size rows, const Visit& visit) const
    {
        ForEachRun(m_Layout, matrix, first, rows, [&](Size row, Size count, LoopNest::Offsets at) {
            for (Size k = 0; k < count; ++k)
            {
                visit(row + k, at);
                for (const std::size_t operand : {Source, Result, Side})
                    at[operand] += m_Layout.rows.ElementStride(operand);
            }
        });
    }

    void RunRows(const Operands& operands, const Tiling::Block& block, Size first, Size rows, std::byte* scratch,
                 IntegerPanels::Upcoming& upcoming) const
    {
        auto* sums = reinterpret_cast<std::int32_t*>(scratch);
        auto* scaled = reinterpret_cast<std::int16_t*>(scratch + SumBytes);
        std::array<float, ScaledBlockRows> steps; // Only what is written is read.
        ForEachRow(block.group, first, rows, [&](Size row, const LoopNest::Offsets& at) {
            steps[row] =
                m_Products.scaleRow(operands.source + at[Source], m_Panels.Depth(), scaled + row * m_RowStride);
        });
        const std::int8_t* panels = AllPanels() + block.group * m_Panels.TotalBytes();
        const Size end = std::min(block.endPanel * m_Panels.Width(), m_Panels.Columns());
        for (Size column = block.beginPanel * m_Panels.Width(); column < end; column += BlockColumns)
        {
            const Size columns = std::min(BlockColumns, end - column);
            m_Panels.Multiply({reinterpret_cast<const Byte*>(scaled), rows, m_RowStride, 0,
                               panels + column * m_Panels.ColumnBytes(), columns},
                              0, m_Panels.Depth(), sums, upcoming);
            const Size stride = m_Panels.SumStride(columns);
            ForEachRow(block.group, first, rows, [&](Size row, const LoopNest::Offsets& at) {
                if (std::isnan(steps[row]))
                    return;
                m_Products.unscaleRow({columns, sums + row * stride, steps[row], Scales() + column, Biases() + column,
                                       operands.side ? operands.side + at[Side] + column : nullptr,
                                       operands.result + at[Result] + column},
                                      m_Epilogue);
            });
        }
        ForEachRow(block.group, first, rows, [&](Size row, const LoopNest::Offsets& at) {
            for (Size column = block.beginPanel * m_Panels.Width(); std::isnan(steps[row]) && column < end;
                 column += BlockColumns)
                RunRowInParts({operands.source + at[Source], operands.result + at[Result] + column,
                               operands.side ? operands.side + at[Side] + column : nullptr},
                              panels, column, std::min(BlockColumns, end - column), scratch);
        });
    }

    /// For a row with outliers, infinities or NaNs, which would leave the other elements no precision. The largest
    /// elements are taken out and multiplied by themselves, again and again, until one step suits the rest.
    void RunRowInParts(const Operands& row, const std::int8_t* panels, Size column, Size columns,
                       std::byte* scratch) const
    {
        const Size depth = m_Panels.Depth();
        auto* sums = reinterpret_cast<std::int32_t*>(scratch);
        auto* scaled = reinterpret_cast<std::int16_t*>(scratch + SumBytes);
        auto* rest = reinterpret_cast<float*>(scratch + m_ScratchEach) - 2 * depth;
        float* part = rest + depth;
        static constexpr std::array<float, BlockColumns + WidenedSlack> noBiases = {};
        std::array<float, BlockColumns> totals = {};
        if (row.side)
            std::copy_n(row.side, columns, totals.begin());
        const auto addScaled = [&](float step, const float* biases, float* to, const Epilogue& epilogue) {
            CheckCancelled();
            IntegerPanels::Upcoming none = m_Panels.UpcomingOf({0, 0, 1, 0, 1});
            m_Panels.Multiply({reinterpret_cast<const Byte*>(scaled), 1, m_RowStride, 0,
                               panels + column * m_Panels.ColumnBytes(), columns},
                              0, depth, sums, none);
            m_Products.unscaleRow({columns, sums, step, Scales() + column, biases, totals.data(), to}, epilogue);
        };

        // The weights that an infinity or a NaN meets are the product of a row with a 1 in its place.
        for (Size k = 0; k < depth; ++k)
        {
            rest[k] = std::isfinite(row.source[k]) ? row.source[k] : 0;
            if (std::isfinite(row.source[k]) ||
                std::all_of(totals.begin(), totals.begin() + columns, [](float x) { return std::isnan(x); }))
                continue;
            std::fill_n(scaled, m_RowStride, 0);
            scaled[k] = 1;
            addScaled(row.source[k], noBiases.data(), totals.data(), NoEpilogue);
        }
        float step = m_Products.scaleRow(rest, depth, scaled);
        for (; std::isnan(step); step = m_Products.scaleRow(rest, depth, scaled))
        {
            const auto [low, high] = std::minmax_element(rest, rest + depth);
            const float least = std::max(-*low, *high) / 16;
            for (Size k = 0; k < depth; ++k)
                part[k] = std::abs(rest[k]) >= least ? std::exchange(rest[k], 0) : 0;
            addScaled(m_Products.scaleRow(part, depth, scaled), noBiases.data(), totals.data(), NoEpilogue);
        }
        addScaled(step, Biases() + column, row.result, m_Epilogue);
    }

    void Run() const override
    {
        const Operands operands = OperandsWith(m_ResidualSlot);
        m_Tiling.Run(*this, AllPanels(), [&](const Tiling::Block& block, unsigned thread) {
            IntegerPanels::Upcoming upcoming = m_Panels.UpcomingOf(block);
            for (Size row = 0; row < block.rows; row += ScaledBlockRows)
                RunRows(operands, block, block.firstRow + row, std::min(ScaledBlockRows, block.rows - row),
                        m_Scratch + thread * m_ScratchEach, upcoming);
        });
    }

    const IntegerGemmKernels& m_Products;
    const Matrices m_Matrices;
    const WeightOnlyWeights m_Integers;
    const IntegerPanels m_Panels;
    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    const std::optional<unsigned> m_ResidualSlot;
    const Epilogue m_Epilogue;
    const Size m_RowStride; ///< Of the scaled rows.
    const Size m_TermCount; ///< Of the scales, and of the biases.
    Size m_ScratchEach = 0;
    RowLayout m_Layout;
    Tiling m_Tiling;
    std::shared_ptr<const void> m_Packed;
};

} // namespace

WorkloadPtr TryDynamicMatMul(const Setup& setup)
{
    const FusedOp& op = setup.op;
    if (op.head.GetOperation().IsStrict() || (op.slots.size() > 2 && !op.Constant(2)) ||
        Matrices(op).Depth() > MostDepth)
        return nullptr;
    std::optional<WeightOnlyWeights> integers = WeightOnlyWeights::Find(op.head, LeastWeights);
    if (!integers || integers->Bits() != 8 || integers->Offset() != 0)
        return nullptr;
    return std::make_unique<DynamicMatMul>(setup, std::move(*integers));
}

} // namespace ulna::cpu
