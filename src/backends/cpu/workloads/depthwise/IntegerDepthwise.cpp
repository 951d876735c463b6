// Quantized depthwise convolutions, for the levels and layers that DotDepthwise.cpp does not serve.
#include "backends/cpu/workloads/depthwise/IntegerDepthwise.hpp"

#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/fusion/DepthFirstPlanner.hpp"

#include <ulna/backends/Cancellation.hpp>
#include <ulna/backends/DerivedConstant.hpp>

namespace ulna::cpu
{
namespace
{

/// Runs the float kernels, on a line buffer of widened rows. Their sums are whole numbers below 2^24, and so exact.
class ByteDepthwise final : public IntegerDepthwise
{
public:
    static constexpr Size MaxTaps = 256;

    ByteDepthwise(const Setup& setup, Requantizer requantizer)
        : IntegerDepthwise(setup, std::move(requantizer)), m_Shape(setup.op.head, m_Kernels),
          m_Layer(MakeDepthwiseRowLayer(*this, setup.op, WeightsAsFloats(m_Weights), nullptr, NoEpilogue))
    {
        // Each row has slack for what widening spills.
        m_Shape.bufferRowStride += WidenedSlack;
        m_BufferBytes = RoundUp(m_Shape.BufferBytes(), CacheLineBytes);
        m_ScratchEach =
            m_BufferBytes + RoundUp((m_Shape.rowsAtOnce * SumRow() + WidenedSlack) * FloatSize, CacheLineBytes);
        m_ScratchBytes = m_ScratchEach * Threads();
        m_KernelName = "integer " + m_Layer->GetName();
    }

private:
    static ConstantPtr WeightsAsFloats(const ConstantPtr& weights)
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

    Size SumRow() const { return m_Out.width * m_Shape.bufferPixelStride; }

    void Configure() override
    {
        ReadStrides();
        m_InputBytes = static_cast<Size>(SpanBytes(m_InputInfo, InputStrides(0)));
        ByteStrides buffer = m_Shape.BufferStrides();
        buffer[0] = 0;
        m_Layer->Configure({buffer, ByteStrides{0, SumRow(), m_Shape.bufferPixelStride, 1}, ByteStrides{}});
    }

    void WidenRow(const Byte* source, Size image, Size y, float* to) const
    {
        const bool isOneRun = m_In.pixelStride == m_In.channels && m_Shape.bufferPixelStride == m_In.channels;
        GetIntegerKernels().gemm.widenToFloats[static_cast<int>(ElementTypeOf(m_InputInfo.GetDataType()))](
            {isOneRun ? 1 : m_In.width, (isOneRun ? m_In.width : 1) * m_In.channels,
             source + image * m_In.batchStride + y * m_In.rowStride, m_In.pixelStride, source + m_InputBytes,
             m_InputInfo.GetQuantizationOffset(), to, m_Shape.bufferPixelStride});
    }

    void RunRows(const Byte* source, Byte* result, Size image, Size begin, Size end, std::byte* scratch) const
    {
        auto* buffer = reinterpret_cast<float*>(scratch);
        auto* sums = reinterpret_cast<float*>(scratch + m_BufferBytes);
        Size widened = 0;
        for (Size y = begin; y < end; y += m_Shape.rowsAtOnce)
        {
            const Size rows = std::min(m_Shape.rowsAtOnce, end - y);
            const auto [first, last] = m_Shape.InputRows(y, y + rows);
            for (widened = std::max(widened, first); widened < last; ++widened)
                WidenRow(source, image, widened, buffer + widened % m_Shape.bufferRows * m_Shape.bufferRowStride);
            const Size place = first % m_Shape.bufferRows;
            m_Layer->Compute({.operands = {buffer, sums, nullptr},
                              .sourceShift = m_Shape.BufferShift(0, first, place),
                              .resultShift = -y * SumRow(),
                              .wrapRow = first - place + m_Shape.bufferRows,
                              .wrapOffset = m_Shape.BufferBytes() / FloatSize,
                              .image = 0,
                              .begin = y,
                              .end = y + rows,
                              .scratch = nullptr});
            const bool isOneRun = m_Out.rowStride == m_Out.width * m_Out.pixelStride;
            for (Size row = 0; row < (isOneRun ? 1 : rows); ++row)
                m_Requantizer.Store(sums + row * SumRow(), m_Shape.bufferPixelStride,
                                    {(isOneRun ? rows : 1) * m_Out.width, 0, m_Out.channels,
                                     result + image * m_Out.batchStride + (y + row) * m_Out.rowStride,
                                     m_Out.pixelStride});
        }
    }

    void Run() const override
    {
        // Neighbouring tasks both widen the input rows that their windows share, so each task takes several output
        // rows.
        const Size unit = std::min<Size>(DivideUp(m_Out.height, Threads()), 7);
        const Size units = DivideUp(m_Out.height, unit);
        Split(m_Out.batch * units, 1.5 * m_Shape.cyclesPerRow * static_cast<double>(unit),
              [&](Size begin, Size end, unsigned thread) {
                  for (Size image = begin / units; image * units < end; ++image)
                      RunRows(Input<Byte>(0), Output<Byte>(), image, std::max<Size>(begin - image * units, 0) * unit,
                              std::min((end - image * units) * unit, m_Out.height), m_Scratch + thread * m_ScratchEach);
              });
    }

    RowLayerShape m_Shape;
    const std::unique_ptr<RowLayer> m_Layer;
    Size m_InputBytes = 0;
    Size m_BufferBytes = 0;
};

/// Sums of 16-bit data are too large to be exact in floats, so these are made in int32, an output row at a time.
class ShortDepthwise final : public IntegerDepthwise
{
public:
    ShortDepthwise(const Setup& setup, Requantizer requantizer) : IntegerDepthwise(setup, std::move(requantizer))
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
        ReadStrides();
        const Size count = Taps() * m_Out.channels;
        m_Packed = Pack({m_Weights}, "int32 depthwise", count * 4, [&](void* packed) {
            const std::shared_ptr<const void> weights = m_Weights->Read();
            const ByteCoding coding = CodingOf(m_Weights->GetInfo());
            for (Size i = 0; i < count; ++i)
                static_cast<std::int32_t*>(packed)[i % Taps() * m_Out.channels + i / Taps()] =
                    (static_cast<const Byte*>(weights.get())[i] ^ coding.flip) - coding.offset;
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
            GetIntegerKernels().gemm.sumWindow({isEmpty ? image : image + corner, bottom - top,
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
                      std::byte* result = Output<std::byte>() + (image * m_Out.batchStride + y * m_Out.rowStride) *
                                                                    GetDataTypeSize(m_OutputInfo.GetDataType());
                      m_Requantizer.Store(sums, m_Out.channels,
                                          {m_Out.width, 0, m_Out.channels, result, m_Out.pixelStride});
                  }
              });
    }
};

} // namespace

const char* CheckIntegerDepthwise(const Query& query)
{
    const FusedOp& op = query.op;
    if (const char* reason = CheckIntegerGemm(query))
        return reason;
    if (!IsDepthwise(op.head) || op.slots.size() == 4)
        return UnsupportedType;
    // The sums of bytes always fit in 32 bits. For 16-bit data that depends on the bias, but only in a large window.
    const Size taps = Size{op.InputShape(1)[1]} * op.InputShape(1)[2];
    const bool suits = GetDataTypeSize(op.Input(0).info.GetDataType()) == 1
                           ? taps <= ByteDepthwise::MaxTaps && IsQuantizedByte(op.head.GetOutputs()[0].info)
                           : taps <= 128 || Requantizer(query.integers, op).Fits(taps);
    return suits ? nullptr : "its window is too large";
}

WorkloadPtr MakeIntegerDepthwise(const Setup& setup)
{
    Requantizer requantizer(setup.integers, setup.op);
    if (GetDataTypeSize(setup.op.Input(0).info.GetDataType()) == 2)
        return std::make_unique<ShortDepthwise>(setup, std::move(requantizer));
    WorkloadPtr dot = TryDotDepthwise(setup, requantizer);
    return dot ? std::move(dot) : std::make_unique<ByteDepthwise>(setup, std::move(requantizer));
}

} // namespace ulna::cpu
