// Depthwise convolutions on integers.
#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/fusion/DepthFirstPlanner.hpp"
#include "backends/cpu/workloads/gemm/IntegerWorkload.hpp"

#include <ulna/backends/Cancellation.hpp>
#include <ulna/backends/DerivedConstant.hpp>

namespace ulna::cpu
{
namespace
{

/// Runs the float kernels, on a ring of widened rows. Their sums are whole numbers below 2^24, and so exact.
class ByteDepthwise final : public IntegerWorkload
{
public:
    static constexpr Size MaxTaps = 256;

    ByteDepthwise(const Setup& setup, IntegerProduct::Terms terms)
        : IntegerWorkload(setup, std::move(terms)), m_Shape(setup.op.head, m_Kernels), m_In(setup.op.InputShape(0)),
          m_Out(setup.op.OutputShape()),
          m_Stage(MakeDepthwiseRowLayer(*this, setup.op, WeightsInSteps(m_Weights), nullptr, NoEpilogue)),
          m_InputShape(setup.op.InputShape(0)), m_OutputShape(setup.op.OutputShape())
    {
        // Each row has slack for what widening spills.
        m_Shape.ringRowStride += WidenedSlack;
        m_RingBytes = RoundUp(m_Shape.RingBytes(), CacheLineBytes);
        m_ScratchEach =
            m_RingBytes + RoundUp((m_Shape.rowsAtOnce * SumRow() + WidenedSlack) * FloatSize, CacheLineBytes);
        m_ScratchBytes = m_ScratchEach * Threads();
        m_KernelName = "integer " + m_Stage->GetName();
    }

private:
    static ConstantPtr WeightsInSteps(const ConstantPtr& weights)
    {
        const TensorInfo& info = weights->GetInfo();
        const TensorInfo floats(info.GetShape(), DataType::Float32);
        return DeriveConstant({weights}, "less the zero point", floats, [weights](void* to) {
            const ByteCoding coding = CodingOf(weights->GetInfo());
            const std::shared_ptr<const void> stored = weights->Read();
            std::transform(static_cast<const Byte*>(stored.get()),
                           static_cast<const Byte*>(stored.get()) + weights->GetInfo().GetNumElements(),
                           static_cast<float*>(to),
                           [&](Byte x) { return static_cast<float>((x ^ coding.flip) - coding.offset); });
        });
    }

    Size SumRow() const { return m_Out.width * m_Shape.ringPixelStride; }

    void Configure() override
    {
        const OperandStrides strides = ReadStrides();
        m_In = Image(m_InputShape, strides[Source]);
        m_Out = Image(m_OutputShape, strides[Result]);
        ByteStrides ring = m_Shape.RingStrides();
        ring[0] = 0;
        m_Stage->Configure({ring, ByteStrides{0, SumRow(), m_Shape.ringPixelStride, 1}, ByteStrides{}});
    }

    void WidenRow(const IntegerProduct::Addresses& at, Size image, Size y, float* to) const
    {
        const bool isOneRun = m_In.pixelStride == m_In.channels && m_Shape.ringPixelStride == m_In.channels;
        GetIntegerKernels().products.widenToFloats[static_cast<int>(m_Terms.source)](
            {isOneRun ? 1 : m_In.width, (isOneRun ? m_In.width : 1) * m_In.channels,
             at.source + image * m_In.batchStride + y * m_In.rowStride, m_In.pixelStride, at.sourceEnd, at.sourceOffset,
             to, m_Shape.ringPixelStride});
    }

    void RunRows(const IntegerProduct::Addresses& at, Size image, Size begin, Size end, std::byte* scratch) const
    {
        auto* ring = reinterpret_cast<float*>(scratch);
        auto* sums = reinterpret_cast<float*>(scratch + m_RingBytes);
        Size widened = 0;
        for (Size y = begin; y < end; y += m_Shape.rowsAtOnce)
        {
            const Size rows = std::min(m_Shape.rowsAtOnce, end - y);
            const auto [first, last] = m_Shape.InputRows(y, y + rows);
            for (widened = std::max(widened, first); widened < last; ++widened)
                WidenRow(at, image, widened, ring + widened % m_Shape.ringRows * m_Shape.ringRowStride);
            const Size place = first % m_Shape.ringRows;
            m_Stage->Compute({{ring, sums, nullptr},
                              m_Shape.RingShift(0, first, place),
                              -y * SumRow(),
                              first - place + m_Shape.ringRows,
                              m_Shape.RingBytes() / FloatSize,
                              0,
                              y,
                              y + rows,
                              nullptr});
            const bool isOneRun = m_Out.rowStride == m_Out.width * m_Out.pixelStride;
            for (Size row = 0; row < (isOneRun ? 1 : rows); ++row)
                m_Terms.requantizer.Store(sums + row * SumRow(), m_Shape.ringPixelStride,
                                          {(isOneRun ? rows : 1) * m_Out.width, 0, m_Out.channels,
                                           at.result + image * m_Out.batchStride + (y + row) * m_Out.rowStride,
                                           m_Out.pixelStride});
        }
    }

    void Run() const override
    {
        const IntegerProduct::Addresses at = AddressesWith(nullptr);
        // Each task widens again the rows that its windows share with the last one's, so tasks have several.
        const Size unit = std::min<Size>(DivideUp(m_Out.height, Threads()), 7);
        const Size units = DivideUp(m_Out.height, unit);
        Split(m_Out.batch * units, 1.5 * m_Shape.cyclesPerRow * static_cast<double>(unit),
              [&](Size begin, Size end, unsigned thread) {
                  for (Size image = begin / units; image * units < end; ++image)
                      RunRows(at, image, std::max<Size>(begin - image * units, 0) * unit,
                              std::min((end - image * units) * unit, m_Out.height), m_Scratch + thread * m_ScratchEach);
              });
    }

    RowLayerShape m_Shape;
    Image m_In;
    Image m_Out;
    const std::unique_ptr<RowLayer> m_Stage;
    const TensorShape m_InputShape;
    const TensorShape m_OutputShape;
    Size m_RingBytes = 0;
};

/// Sums of 16-bit data are too large to be exact in floats, so these are made in int32, an output row at a time.
class ShortDepthwise final : public IntegerWorkload
{
public:
    ShortDepthwise(const Setup& setup, IntegerProduct::Terms terms)
        : IntegerWorkload(setup, std::move(terms)), m_Y(WindowAlong(setup.op.head, 0)),
          m_X(WindowAlong(setup.op.head, 1)), m_InputShape(setup.op.InputShape(0)),
          m_OutputShape(setup.op.OutputShape()), m_In(m_InputShape), m_Out(m_OutputShape)
    {
        m_ScratchEach = RoundUp((m_Out.width * m_Out.channels + WidenedSlack) * FloatSize, CacheLineBytes);
        m_ScratchBytes = m_ScratchEach * Threads();
        m_KernelName = "integer depthwise of 16 bits";
    }

private:
    Size Taps() const { return m_Y.size * m_X.size; }

    /// The taps [first, end) of an output index that lie within so many inputs.
    static std::pair<Size, Size> TapsInside(const WindowAxis& axis, Size index, Size inputs)
    {
        const auto before = [&](Size place) {
            return std::min(DivideUp(std::max<Size>(place - axis.First(index), 0), axis.dilation), axis.size);
        };
        return {before(0), before(inputs)};
    }

    void Configure() override
    {
        const OperandStrides strides = ReadStrides();
        m_In = Image(m_InputShape, strides[Source]);
        m_Out = Image(m_OutputShape, strides[Result]);
        const Size count = Taps() * m_Out.channels;
        m_Packed = PackBytes("depthwise", count * FloatSize, [&](std::int8_t* packed, const Byte* weights) {
            const ByteCoding coding = CodingOf(m_Weights->GetInfo());
            for (Size i = 0; i < count; ++i)
                reinterpret_cast<std::int32_t*>(packed)[i % Taps() * m_Out.channels + i / Taps()] =
                    (weights[i] ^ coding.flip) - coding.offset;
        });
    }

    void SumRow(const std::int16_t* image, Size y, std::int32_t* sums) const
    {
        const auto [top, bottom] = TapsInside(m_Y, y, m_In.height);
        CancelCheck cancel;
        for (Size x = 0; x < m_Out.width; ++x)
        {
            cancel.Count(m_Y.size * m_X.size);
            const auto [left, right] = TapsInside(m_X, x, m_In.width);
            const Size corner = (m_Y.First(y) + top * m_Y.dilation) * m_In.rowStride +
                                (m_X.First(x) + left * m_X.dilation) * m_In.pixelStride;
            const bool isEmpty = top == bottom || left == right;
            GetIntegerKernels().products.sumWindow({isEmpty ? image : image + corner, bottom - top,
                                                    m_Y.dilation * m_In.rowStride, right - left,
                                                    m_X.dilation * m_In.pixelStride, m_Out.channels,
                                                    static_cast<const std::int32_t*>(m_Packed.get()) +
                                                        (isEmpty ? 0 : top * m_X.size + left) * m_Out.channels,
                                                    m_X.size * m_Out.channels, sums + x * m_Out.channels});
        }
    }

    void Run() const override
    {
        Split(m_Out.batch * m_Out.height, static_cast<double>(m_Out.width * m_Out.channels * (Taps() + 4)) / 4,
              [&](Size begin, Size end, unsigned thread) {
                  auto* sums = reinterpret_cast<std::int32_t*>(m_Scratch + thread * m_ScratchEach);
                  for (Size row = begin; row < end; ++row)
                  {
                      const Size image = row / m_Out.height;
                      const Size y = row % m_Out.height;
                      SumRow(Input<std::int16_t>(0) + image * m_In.batchStride, y, sums);
                      std::byte* result =
                          Output<std::byte>() + (image * m_Out.batchStride + y * m_Out.rowStride) * m_Terms.resultSize;
                      m_Terms.requantizer.Store(sums, m_Out.channels,
                                                {m_Out.width, 0, m_Out.channels, result, m_Out.pixelStride});
                  }
              });
    }

    const WindowAxis m_Y;
    const WindowAxis m_X;
    const TensorShape m_InputShape;
    const TensorShape m_OutputShape;
    Image m_In;
    Image m_Out;
    std::shared_ptr<const void> m_Packed;
};

} // namespace

WorkloadPtr TryIntegerDepthwise(const Setup& setup, IntegerProduct::Terms& terms)
{
    const FusedOp& op = setup.op;
    if (!IsDepthwise(op.head) || op.slots.size() == 4 || op.Input(0).info.GetNumElements() == 0 ||
        op.OutputShape().GetNumElements() == 0)
        return nullptr;
    const Size taps = Size{op.InputShape(1)[1]} * op.InputShape(1)[2];
    if (!terms.requantizer.Fits(taps))
        return nullptr;
    if (terms.source == Stored::Signed16)
        return std::make_unique<ShortDepthwise>(setup, std::move(terms));
    if (taps > ByteDepthwise::MaxTaps || terms.resultSize != 1)
        return nullptr;
    if (WorkloadPtr quads = TryDotDepthwise(setup, terms))
        return quads;
    return std::make_unique<ByteDepthwise>(setup, std::move(terms));
}

} // namespace ulna::cpu
