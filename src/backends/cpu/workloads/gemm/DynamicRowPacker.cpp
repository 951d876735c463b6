// Packs float32 rows for int8 weights, by dynamic quantization. Each row is rounded to int16 with a scale of its own,
// so that the integer microkernel can take the weights as they are. Rounding to int8, as LiteRT does, would be no
// quicker on that microkernel, and 256 times as coarse.
#include "backends/cpu/workloads/gemm/GemmTask.hpp"

#include <cmath>
#include <utility>

namespace ulna::cpu
{
namespace
{

/// Whole tiles of each int16 microkernel, within MaxStoredRows.
constexpr Size RowsAtOnce = 24;

class DynamicRowPacker final : public RowPacker
{
public:
    explicit DynamicRowPacker(const GemmFormat& format) : m_Kernels(format.integers) {}

    bool Adapt(const GemmShape& shape, bool /*keepsLayout*/) override
    {
        m_Depth = shape.Depth();
        m_RowStride = RoundUp(m_Depth, WidenedSlack) + WidenedSlack;
        m_RowsBytes = std::min(shape.rows, RowsAtOnce) * m_RowStride * Size{sizeof(std::int16_t)};
        // After the rows come the floats of RunInParts().
        bufferBytes = m_RowsBytes + (2 * m_Depth + shape.columns) * FloatSize;
        return true;
    }

    void Run(GemmTask& task) const override
    {
        const Size stride = task.layout.rows.ElementStride(Source);
        std::array<float, RowsAtOnce> scales; // Only what is written is read.
        for (Size first = task.block.firstRow, end = first + task.block.rows; first < end; first += RowsAtOnce)
        {
            const Size rows = std::min(RowsAtOnce, end - first);
            task.ForEachRun(first, rows, [&](Size row, Size count, const LoopNest::Offsets& at) {
                for (Size r = 0; r < count; ++r)
                    scales[row + r] = m_Kernels.quantizeRow(InputOf(task, at) + r * stride, m_Depth,
                                                            RowsOf(task) + (row + r) * m_RowStride);
            });
            task.Multiply(
                {.data = task.buffer, .first = first, .count = rows, .stride = m_RowStride, .scales = scales.data()});
            for (Size row = 0; row < rows; ++row)
            {
                if (std::isnan(scales[row]))
                    RunInParts(task, first + row);
            }
        }
    }

private:
    static std::int16_t* RowsOf(const GemmTask& task) { return reinterpret_cast<std::int16_t*>(task.buffer); }
    static const float* InputOf(const GemmTask& task, const LoopNest::Offsets& at)
    {
        return static_cast<const float*>(task.operands.input) + at[Source];
    }

    /// For a row with outliers, infinities or NaNs, which would leave its other elements no precision. The largest
    /// elements are taken out and multiplied by themselves, again and again, until one scale suits the rest.
    void RunInParts(GemmTask& task, Size row) const
    {
        LoopNest::Offsets at = task.layout.groups[task.block.group];
        task.layout.Locate(row, at);
        const float* input = InputOf(task, at);
        auto* rest = reinterpret_cast<float*>(task.buffer + m_RowsBytes);
        float* part = rest + m_Depth;
        float* totals = part + m_Depth;
        const auto* residual = static_cast<const float*>(task.operands.residual);
        for (Size column = task.beginColumn; column < task.endColumn; ++column)
            totals[column] = residual ? residual[at[Side] + column] : 0;
        const auto multiply = [&](float scale, bool isLast) {
            CheckCancelled();
            task.Multiply({.data = task.buffer,
                           .first = row,
                           .count = 1,
                           .stride = m_RowStride,
                           .scales = &scale,
                           .totals = totals,
                           .isLastPart = isLast});
        };

        // An infinity or a NaN becomes the scale of a row that has a 1 in its place.
        for (Size k = 0; k < m_Depth; ++k)
        {
            rest[k] = std::isfinite(input[k]) ? input[k] : 0;
            if (std::isfinite(input[k]) ||
                std::all_of(totals + task.beginColumn, totals + task.endColumn, [](float x) { return std::isnan(x); }))
                continue;
            std::fill_n(RowsOf(task), m_RowStride, 0);
            RowsOf(task)[k] = 1;
            multiply(input[k], false);
        }
        float scale = m_Kernels.quantizeRow(rest, m_Depth, RowsOf(task));
        for (; std::isnan(scale); scale = m_Kernels.quantizeRow(rest, m_Depth, RowsOf(task)))
        {
            const auto [low, high] = std::minmax_element(rest, rest + m_Depth);
            const float least = std::max(-*low, *high) / 16;
            for (Size k = 0; k < m_Depth; ++k)
                part[k] = std::abs(rest[k]) >= least ? std::exchange(rest[k], 0) : 0;
            multiply(m_Kernels.quantizeRow(part, m_Depth, RowsOf(task)), false);
        }
        multiply(scale, true);
    }

    const IntegerGemmKernels& m_Kernels;
    Size m_Depth = 0;
    Size m_RowStride = 0; ///< In elements.
    Size m_RowsBytes = 0;
};

} // namespace

std::unique_ptr<RowPacker> MakeDynamicRowPacker(const GemmFormat& format)
{
    return std::make_unique<DynamicRowPacker>(format);
}

} // namespace ulna::cpu
