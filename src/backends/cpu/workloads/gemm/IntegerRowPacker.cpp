// Packs the rows of an integer GEMM. For a microkernel on int16 it widens them and subtracts their zero point. For one
// on bytes it copies them, flipping int8 to uint8 or back, or leaves them in place if they are usable as they lie.
// Padding is filled with the zero point.
//
// Each copy writes whole vectors and so spills past its end. Rows are therefore always written from left to right.
#include "backends/cpu/workloads/gemm/GemmTask.hpp"

#include <utility>

namespace ulna::cpu
{
namespace
{

/// Where a convolution's windows overlap, im2col would copy each element once for every window that it is in. Instead
/// a thread copies a few rows of the image with their padding, and each row of a window is one segment in that copy.
struct PaddedImage
{
    /// Empty if the windows do not overlap or cannot be read from such a copy, or if the copy would be huge.
    static std::optional<PaddedImage> For(const Phase& phase, Size channels, const Microkernel& kernel)
    {
        constexpr Size wantedElements = Size{48} * 1024;
        constexpr double mostElements = 1024 * 1024;
        const WindowRows::Axis& z = phase.axes[0].rows;
        const WindowRows::Axis& y = phase.axes[1].rows;
        const WindowRows::Axis& x = phase.axes[2].rows;
        const bool isFlat = z.window.size == 1 && z.outputSize == 1 && z.window.padBefore == 0 && z.inputSize > 0;
        const auto isSolid = [](const WindowAxis& axis) { return axis.dilation == 1 && axis.stride <= axis.size; };
        const bool overlaps = x.window.stride < x.window.size || y.window.stride < y.window.size;
        const Size width = (x.outputSize - 1) * x.window.stride + x.window.size;
        if (phase.isPointwise || channels == 0 || !isFlat || !isSolid(x.window) || !isSolid(y.window) || !overlaps ||
            x.outputSize == 0 ||
            static_cast<double>(width) * static_cast<double>(channels * y.window.size) > mostElements)
            return std::nullopt;

        // It wastes arithmetic in two ways: a tile cannot go on into the next row, and each segment is padded.
        // The first costs less than im2col does if the runs to copy are short. In an image of one column, tiles go
        // down.
        const bool hasShortRuns = x.window.size * channels <= 16 && x.outputSize >= 4;
        const bool fillsTiles =
            4 * x.outputSize >= 3 * RoundUp(x.outputSize, kernel.mr) || hasShortRuns || x.outputSize == 1;
        const Size depth = y.window.size * RoundUp(x.window.size * channels, kernel.depthStep);
        const Size rowStride = width * channels;
        const Size rows = std::min(std::max<Size>(wantedElements / (rowStride * y.window.stride), 3), y.outputSize);
        return PaddedImage{.rowStride = rowStride,
                           .outputRows = rows,
                           .elements = (std::max<Size>(rows - 1, 0) * y.window.stride + y.window.size) * rowStride +
                                       std::max(CopiedSlack, kernel.depthStep),
                           .isQuicker =
                               fillsTiles && 3 * depth <= 4 * RoundUp(phase.taps * channels, kernel.depthStep)};
    }

    Size rowStride;  ///< In elements.
    Size outputRows; ///< The most that one copy serves.
    Size elements;
    bool isQuicker; ///< Than im2col.
};

class IntegerRowPacker final : public RowPacker
{
public:
    IntegerRowPacker(const GemmFormat& format, const Microkernel& kernel, bool needsSlack, bool requantizes)
        : m_Format(format), m_Kernel(kernel), m_ElementBytes(BytesOf(kernel.input)), m_NeedsSlack(needsSlack),
          m_Requantizes(requantizes)
    {}

    bool Adapt(const GemmShape& shape, bool keepsLayout) override
    {
        m_Channels = shape.channels;
        m_Depth = shape.Depth();
        if (shape.phase && !m_NeedsSlack && !ChoosePadding(*shape.phase, keepsLayout))
            return false;

        const Size slack = m_ElementBytes == 1 ? CopiedSlack : WidenedSlack;
        m_RowStride = RoundUp(RoundUp(m_Depth, slack) + slack, m_Kernel.depthStep) * m_Kernel.rowGrowth;
        // The packed rows take half of L1, beside their accumulators. Each batch of rows has its overheads, so short
        // rows with few columns go many at once.
        const Size columns = std::clamp<Size>(RoundUp(shape.columns, m_Kernel.unit), 1, MaxStoredColumns);
        const Size most = m_Requantizes ? 2 * MaxRows : std::min(MaxStoredRows * MaxStoredColumns / columns, MaxRows);
        const Size fit = m_Padded ? most : std::min(GetCpuModel().l1Bytes / 2 * m_Kernel.rowGrowth / RowBytes(), most);
        constexpr Size leastRows = 12;
        m_RowsAtOnce = std::max(fit / m_Kernel.mr * m_Kernel.mr, RoundUp(leastRows, m_Kernel.mr));
        bufferBytes = m_Padded ? m_Padded->elements * m_ElementBytes : RoundUp(m_RowsAtOnce, m_Kernel.mr) * RowBytes();
        segments = m_Padded ? shape.phase->axes[1].rows.window.size : 1;
        return true;
    }

    void Run(GemmTask& task) const override
    {
        if (m_Padded)
            return RunPadded(task, *m_Padded);
        for (Size first = task.block.firstRow, end = first + task.block.rows; first < end;)
        {
            PackedRows rows = {.data = task.buffer,
                               .first = first,
                               .count = NextCount(end - first),
                               .stride = m_RowStride,
                               .zeroPoint = PackedZeroPoint(task)};
            if (task.layout.windows)
                PackWindows(task, *task.layout.windows, first, rows.count);
            else if (m_Depth > 0)
                PackRows(task, rows);
            task.Multiply(rows);
            first += rows.count;
        }
    }

private:
    bool ChoosePadding(const Phase& phase, bool keepsLayout)
    {
        const std::optional<PaddedImage> padded = PaddedImage::For(phase, m_Channels, m_Kernel);
        // The weights are packed differently for a padded image and for im2col only if their segments need padding.
        const bool isBound = keepsLayout && phase.axes[1].rows.window.size > 1 &&
                             phase.axes[2].rows.window.size * m_Channels % m_Kernel.depthStep != 0;
        const bool pads = isBound ? m_Padded.has_value() : padded && padded->isQuicker;
        if (pads && !padded)
            return false;
        m_Padded = pads ? padded : std::nullopt;
        return true;
    }

    Size RowBytes() const { return m_RowStride * m_ElementBytes; }

    /// How many of the rows that are left to take now. It avoids leaving so few that their one tile would be short.
    Size NextCount(Size left) const
    {
        constexpr Size leastLeft = 4;
        return left <= m_RowsAtOnce ? left : left >= m_RowsAtOnce + leastLeft ? m_RowsAtOnce : m_RowsAtOnce - leastLeft;
    }

    int PackedZeroPoint(const GemmTask& task) const
    {
        const int shift = m_Kernel.input == m_Format.input ? 0 : m_Format.input == ElementType::Signed8 ? 128 : -128;
        return m_ElementBytes == 1 ? task.operands.zeroPoint + shift : 0;
    }

    std::byte* Pad(const GemmTask& task, std::byte* to, Size elements) const
    {
        return std::fill_n(to, elements * m_ElementBytes, static_cast<std::byte>(PackedZeroPoint(task)));
    }

    /// Converts `rows` runs of so many elements. The offset and the strides count elements.
    void Copy(const GemmTask& task, Size offset, Size stride, Size rows, Size length, std::byte* to,
              Size toStride) const
    {
        if (stride == length && toStride == length)
            length *= std::exchange(rows, 1);
        const GemmOperands& operands = task.operands;
        const std::byte* from = static_cast<const std::byte*>(operands.input) + offset * BytesOf(m_Format.input);
        if (m_ElementBytes == 1)
            m_Format.integers.copy({rows, length, from, stride, operands.inputEnd,
                                    m_Kernel.input == m_Format.input ? 0 : 0x80, reinterpret_cast<Byte*>(to),
                                    toStride});
        else
            m_Format.integers.widen[static_cast<int>(m_Format.input)]({rows, length, from, stride, operands.inputEnd,
                                                                       operands.zeroPoint,
                                                                       reinterpret_cast<std::int16_t*>(to), toStride});
    }

    /// For a matrix product or a pointwise convolution. It may point `rows` at the input itself.
    void PackRows(const GemmTask& task, PackedRows& rows) const
    {
        const Size stride = task.layout.rows.ElementStride(Source);
        // Rows that lie a large power of two apart would compete for a few of the cache's sets.
        const bool keepsStride = !m_NeedsSlack && (stride & 1023) != 0;
        const bool isInPlace = keepsStride && m_ElementBytes == 1 && m_Kernel.input == m_Format.input &&
                               task.layout.rows.Rows() == 1 && (m_Depth & (m_Kernel.depthStep - 1)) == 0;
        if (isInPlace || (keepsStride && stride == m_Depth))
            rows.stride = stride;
        task.ForEachRun(rows.first, rows.count, [&](Size row, Size count, const LoopNest::Offsets& at) {
            if (isInPlace)
                rows.data = static_cast<const std::byte*>(task.operands.input) + at[Source];
            else
                Copy(task, at[Source], stride, count, m_Depth, task.buffer + row * rows.stride * m_ElementBytes,
                     rows.stride);
        });
    }

    /// One row of the windows of some neighbouring pixels, from the image's row at `offset`, or of padding.
    void PackWindowRow(const GemmTask& task, const WindowRows::Axis& axis, std::optional<Size> offset, Size x,
                       Size pixels, std::byte* to) const
    {
        const WindowAxis& window = axis.window;
        const bool tapsAdjoin = window.dilation * axis.inputStride == m_Channels;
        for (Size tap = 0, taps = 0; tap < window.size; tap += taps, to += taps * m_Channels * m_ElementBytes)
        {
            const Size column = window.First(x) + tap * window.dilation;
            const bool inside = offset && axis.IsInside(column);
            for (taps = 1; tap + taps < window.size && (tapsAdjoin || !inside) &&
                           inside == (offset && axis.IsInside(column + taps * window.dilation));)
                ++taps;
            if (inside)
                Copy(task, *offset + column * axis.inputStride, window.stride * axis.inputStride, pixels,
                     taps * m_Channels, to, m_RowStride);
            for (Size pixel = 0; !inside && pixel < pixels; ++pixel)
                Pad(task, to + pixel * RowBytes(), taps * m_Channels);
        }
    }

    /// The im2col of some output pixels.
    void PackWindows(const GemmTask& task, const WindowRows::Axes& axes, Size first, Size rows) const
    {
        const WindowRows::Axis& x = axes[2];
        const Size clearEnd = x.ClearEnd();
        WindowRows::Position at = WindowRows::Locate(axes, first);
        for (Size row = 0, pixels = 0; row < rows; row += pixels)
        {
            // Pixels whose windows touch neither side of the image go together.
            pixels = x.IsClear(at.index[2]) ? std::min(rows - row, clearEnd - at.index[2]) : 1;
            const Size image = task.layout.groups[task.block.group][Source] + at.image * task.layout.batchStride;
            std::byte* to = task.buffer + row * RowBytes();
            WindowRows::ForEachRow(axes, at, [&](bool inside, Size offset) {
                PackWindowRow(task, x, inside ? std::optional(image + offset) : std::nullopt, at.index[2], pixels, to);
                to += x.window.size * m_Channels * m_ElementBytes;
            });
            WindowRows::Advance(axes, at, pixels);
        }
    }

    void RunPadded(GemmTask& task, const PaddedImage& padded) const
    {
        const WindowRows::Axes& axes = task.layout.windows.value();
        const WindowRows::Axis& y = axes[1];
        const WindowRows::Axis& x = axes[2];
        const Size windowStride = x.window.stride * m_Channels;
        const auto place = [&](Size row, Size pixel) {
            return task.buffer + (row * padded.rowStride + pixel * windowStride) * m_ElementBytes;
        };
        WindowRows::Position at = WindowRows::Locate(axes, task.block.firstRow);
        for (Size first = task.block.firstRow, end = first + task.block.rows; first < end;)
        {
            // One copy serves the pixels up to `stop`. If they are in one row, it needs only their columns.
            const Size top = at.index[1];
            const Size rowStart = first - at.index[2];
            const Size stop = std::min(end, rowStart + std::min(padded.outputRows, y.outputSize - top) * x.outputSize);
            const Size rows = DivideUp(stop - rowStart, x.outputSize);
            const Size firstPixel = rows == 1 ? at.index[2] : 0;
            const Size begin = x.window.First(firstPixel);
            const Size last = x.window.First((rows == 1 ? stop - rowStart : x.outputSize) - 1) + x.window.size;
            const Size image = task.layout.groups[task.block.group][Source] + at.image * task.layout.batchStride;
            for (Size row = 0; row < (rows - 1) * y.window.stride + y.window.size; ++row)
            {
                // The columns [left, right) are inside the image.
                const Size imageRow = y.window.First(top) + row;
                const Size left = y.IsInside(imageRow) ? std::clamp<Size>(0, begin, last) : last;
                const Size right = std::clamp(x.inputSize, left, last);
                std::byte* to = Pad(task, place(row, firstPixel), (left - begin) * m_Channels);
                if (left < right)
                    Copy(task, image + imageRow * y.inputStride + left * x.inputStride, x.inputStride, right - left,
                         m_Channels, to, m_Channels);
                Pad(task, to + (right - left) * m_Channels * m_ElementBytes, (last - right) * m_Channels);
            }
            for (Size pixels = 0; first < stop; first += pixels)
                pixels = MultiplyPadded(task, padded, place((at.index[1] - top) * y.window.stride, at.index[2]), first,
                                        stop, at);
        }
    }

    /// Multiplies some of the pixels from `first` to `stop`, moves `at` past them, and returns how many they are.
    Size MultiplyPadded(GemmTask& task, const PaddedImage& padded, const std::byte* window, Size first, Size stop,
                        WindowRows::Position& at) const
    {
        // A short line of little depth takes little longer than a call does. Down a wide image, the rows would evict
        // each other.
        constexpr Size mostWidth = 64;
        constexpr Size mostDepth = 320;
        const WindowRows::Axes& axes = task.layout.windows.value();
        const Size width = axes[2].outputSize;
        const Size lineStride = axes[1].window.stride * padded.rowStride;
        const bool goesDown = width == 1;
        const bool takesLines = m_Requantizes && !goesDown && m_Depth <= mostDepth && width <= mostWidth &&
                                at.index[2] == 0 && stop - first >= 2 * width;
        const PackedRows rows = {
            .data = window,
            .first = first,
            .count =
                takesLines ? width : NextCount(goesDown ? stop - first : std::min(stop - first, width - at.index[2])),
            .stride = goesDown ? lineStride : axes[2].window.stride * m_Channels,
            .segmentStride = padded.rowStride,
            .zeroPoint = PackedZeroPoint(task)};
        const Size lines = takesLines ? (stop - first) / width : 1;
        if (takesLines)
            task.MultiplyLines(rows, lines, lineStride);
        else
            task.Multiply(rows);
        if (takesLines || goesDown)
            at = WindowRows::Locate(axes, first + lines * rows.count);
        else
            WindowRows::Advance(axes, at, rows.count);
        return lines * rows.count;
    }

    const GemmFormat& m_Format;
    const Microkernel& m_Kernel;

    const Size m_ElementBytes; ///< Of the packed rows.
    const bool m_NeedsSlack;
    const bool m_Requantizes;
    Size m_Channels = 0;
    Size m_Depth = 0;
    std::optional<PaddedImage> m_Padded;
    Size m_RowStride = 0; ///< In elements.
    Size m_RowsAtOnce = 0;
};

} // namespace

std::unique_ptr<RowPacker> MakeIntegerRowPacker(const GemmFormat& format, const Microkernel& kernel, bool needsSlack,
                                                bool requantizes)
{
    return std::make_unique<IntegerRowPacker>(format, kernel, needsSlack, requantizes);
}

} // namespace ulna::cpu
