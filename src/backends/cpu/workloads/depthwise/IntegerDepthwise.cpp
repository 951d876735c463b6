// Quantized depthwise convolutions, for the levels and layers that DotDepthwise.cpp does not serve.
#include "backends/cpu/workloads/depthwise/IntegerDepthwise.hpp"

#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/fusion/DepthFirstPlanner.hpp"

#include <ulna/backends/DerivedConstant.hpp>

namespace ulna::cpu
{
namespace
{

/// Runs the float kernels, on a line buffer of widened rows. Their sums are whole numbers below 2^24, and so exact.
/// It also serves plain integers, whose zero points are inputs and whose results are the sums.
class ByteDepthwise final : public IntegerDepthwise
{
public:
    static constexpr Size MaxTaps = 256;

    ByteDepthwise(const Setup& setup, Requantizer requantizer)
        : IntegerDepthwise(setup, std::move(requantizer)), m_Shape(setup.op.head, m_Kernels),
          m_Layer(MakeDepthwiseSums(*this, setup.op, WeightsAsFloats(setup.op)))
    {
        if (setup.op.slots.size() == 4)
            m_ZeroPointSlot = setup.op.Slot(2);
    }

    std::string GetKernelName() const override { return "integer " + m_Layer->GetName(); }

private:
    static int IntegerAt(const void* bytes, std::uint64_t index, DataType type)
    {
        return ElementTypeOf(type) == ElementType::Signed8 ? int{static_cast<const std::int8_t*>(bytes)[index]}
                                                           : static_cast<const Byte*>(bytes)[index];
    }

    static ConstantPtr WeightsAsFloats(const FusedOp& op)
    {
        const ConstantPtr weights = op.Constant(1);
        const ConstantPtr zeroPoints = op.Constant(3);
        const TensorInfo floats(op.InputShape(1), DataType::Float32);
        return DeriveConstant({weights, zeroPoints ? zeroPoints : weights}, "less the zero point", floats,
                              [weights, zeroPoints](void* to) {
                                  const TensorInfo& info = weights->GetInfo();
                                  const std::shared_ptr<const void> stored = weights->Read();
                                  const std::shared_ptr<const void> zeros = zeroPoints ? zeroPoints->Read() : nullptr;
                                  const std::uint64_t count = info.GetNumElements();
                                  for (std::uint64_t i = 0; i < count; ++i)
                                  {
                                      const int zero =
                                          zeroPoints ? IntegerAt(zeros.get(),
                                                                 i / (count / zeroPoints->GetInfo().GetNumElements()),
                                                                 info.GetDataType())
                                                     : info.GetQuantizationOffset();
                                      static_cast<float*>(to)[i] =
                                          static_cast<float>(IntegerAt(stored.get(), i, info.GetDataType()) - zero);
                                  }
                              });
    }

    /// The sums of each pixel take at least a vector.
    Size SumPixel() const { return std::max(m_Shape.bufferPixelStride, GetKernels(m_Out.channels).lanes); }
    Size SumRow() const { return m_Out.width * SumPixel(); }

    bool Adapt(const Layer& layer) override
    {
        IntegerDepthwise::Adapt(layer);
        m_Shape.Adapt(PartsOf(layer)[0]);
        // Each row has slack for what widening spills, and for the vector of its last pixel.
        m_Shape.bufferRowStride += WidenedSlack;
        m_BufferBytes = RoundUp(m_Shape.BufferBytes(), CacheLineBytes);
        ReserveThreadScratch(m_BufferBytes + (m_Shape.rowsAtOnce * SumRow() + WidenedSlack) * FloatSize);
        return m_Layer->Adapt(PartsOf(layer)[0]);
    }

    void PackWeights() override { m_Layer->PackWeights(); }

    void Configure() override
    {
        IntegerDepthwise::Configure();
        m_InputBytes = static_cast<Size>(SpanBytes(m_InputInfo, InputStrides(0)));
        ByteStrides buffer = m_Shape.BufferStrides();
        buffer[0] = 0;
        m_Layer->Configure({buffer, ByteStrides{0, SumRow(), SumPixel(), 1}, ByteStrides{}});
    }

    void WidenRow(const Byte* source, Size image, Size y, int zeroPoint, float* to) const
    {
        const bool isOneRun = m_In.pixelStride == m_In.channels && m_Shape.bufferPixelStride == m_In.channels;
        GetIntegerKernels().gemm.widenToFloats[static_cast<int>(ElementTypeOf(m_InputInfo.GetDataType()))](
            {isOneRun ? 1 : m_In.width, (isOneRun ? m_In.width : 1) * m_In.channels, source + m_In.OffsetOf(image, y),
             m_In.pixelStride, source + m_InputBytes, zeroPoint, to, m_Shape.bufferPixelStride});
    }

    void StoreSums(const float* sums, std::int32_t* result, Size rows) const
    {
        const MaskKernel convert = GetIntegerKernels().masks.float32.toInt32;
        for (Size row = 0; row < rows; ++row)
        {
            for (Size x = 0; x < m_Out.width; ++x, sums += SumPixel())
            {
                const MaskInput pixel = {sums, false};
                convert(result + m_Out.OffsetOf(0, row, x), &pixel, m_Out.channels);
            }
        }
    }

    void RunRows(const Byte* source, Byte* result, Size image, Size begin, Size end, std::byte* scratch) const
    {
        auto* buffer = reinterpret_cast<float*>(scratch);
        auto* sums = reinterpret_cast<float*>(scratch + m_BufferBytes);
        const int zeroPoint = m_ZeroPointSlot ? IntegerAt(Input<void>(*m_ZeroPointSlot), 0, m_InputInfo.GetDataType())
                                              : m_InputInfo.GetQuantizationOffset();
        Size widened = 0;
        for (Size y = begin; y < end; y += m_Shape.rowsAtOnce)
        {
            const Size rows = std::min(m_Shape.rowsAtOnce, end - y);
            const auto [first, last] = m_Shape.InputRows(y, y + rows);
            for (widened = std::max(widened, first); widened < last; ++widened)
                WidenRow(source, image, widened, zeroPoint,
                         buffer + widened % m_Shape.bufferRows * m_Shape.bufferRowStride);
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
            if (m_ZeroPointSlot)
            {
                StoreSums(sums, reinterpret_cast<std::int32_t*>(result) + m_Out.OffsetOf(image, y), rows);
                continue;
            }
            const bool isOneRun = m_Out.rowStride == m_Out.width * m_Out.pixelStride;
            for (Size row = 0; row < (isOneRun ? 1 : rows); ++row)
                m_Requantizer.Store(sums + row * SumRow(), SumPixel(),
                                    {(isOneRun ? rows : 1) * m_Out.width, 0, m_Out.channels,
                                     result + m_Out.OffsetOf(image, y + row), m_Out.pixelStride});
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
                              std::min((end - image * units) * unit, m_Out.height), ThreadScratch(thread));
              });
    }

    RowLayerShape m_Shape;
    const std::unique_ptr<RowLayer> m_Layer;
    std::optional<unsigned> m_ZeroPointSlot;
    Size m_InputBytes = 0;
    Size m_BufferBytes = 0;
};

/// Sums of 16-bit data are too large to be exact in floats, so these are made in int32, an output row at a time.
class ShortDepthwise final : public IntegerDepthwise
{
public:
    ShortDepthwise(const Setup& setup, Requantizer requantizer) : IntegerDepthwise(setup, std::move(requantizer))
    {
        m_KernelName = "integer depthwise of 16 bits";
    }

private:
    Size Taps() const { return m_Y.size * m_X.size; }

    bool Adapt(const Layer& layer) override
    {
        IntegerDepthwise::Adapt(layer);
        ReserveThreadScratch((m_Out.width * m_Out.channels + WidenedSlack) * FloatSize);
        return true;
    }

    void PackWeights() override
    {
        const Size count = Taps() * m_Out.channels;
        m_Packed = Pack({m_Weights}, "int32 depthwise", count * 4, [&](void* packed) {
            const std::shared_ptr<const void> weights = m_Weights->Read();
            const ByteCoding coding = CodingOf(m_Weights->GetInfo());
            for (Size i = 0; i < count; ++i)
                static_cast<std::int32_t*>(packed)[i % Taps() * m_Out.channels + i / Taps()] =
                    (static_cast<const Byte*>(weights.get())[i] ^ coding.flip) - coding.offset;
        });
    }

    void Run() const override
    {
        const auto* input = Input<std::int16_t>(0);
        auto* output = Output<std::byte>();
        const auto* weights = static_cast<const std::int32_t*>(m_Packed.get());
        const Size channels = m_Out.channels;
        const auto cycles = static_cast<double>(m_Out.width * channels * (Taps() + 4)) / 4;
        SplitRows(m_Out, cycles, [&](Size image, Size y, unsigned thread) {
            auto* sums = ThreadScratch<std::int32_t>(thread);
            const WindowAxis::Taps rows = m_Y.TapsInside(y, m_In.height);
            CancelCheck cancel;
            for (Size x = 0; x < m_Out.width; ++x)
            {
                cancel.Count(Taps());
                const WindowAxis::Taps columns = m_X.TapsInside(x, m_In.width);
                GetIntegerKernels().gemm.sumWindow({input + m_In.OffsetOf(image, rows.position, columns.position),
                                                    rows.count, m_Y.dilation * m_In.rowStride, columns.count,
                                                    m_X.dilation * m_In.pixelStride, channels,
                                                    weights + (rows.skipped * m_X.size + columns.skipped) * channels,
                                                    m_X.size * channels, sums + x * channels});
            }
            std::byte* row = output + m_Out.OffsetOf(image, y) * GetDataTypeSize(m_OutputInfo.GetDataType());
            m_Requantizer.Store(sums, channels, {m_Out.width, 0, channels, row, m_Out.pixelStride});
        });
    }
};

const char* CheckIntegerDepthwise(const Query& query)
{
    const FusedOp& op = query.op;
    if (const char* reason = workload::integerGemm.check(query))
        return reason;
    if (op.slots.size() == 4)
        return IsPlainDepthwise(op.head) && op.Parts().size() == 1 ? nullptr : UnsupportedType;
    if (!IsDepthwise(op.head))
        return UnsupportedType;
    // One channel would fill one lane here, where a GEMM's vectors lie along the window's rows.
    if (op.InputShape(1)[0] == 1 && op.InputShape(1)[2] > 2)
        return "a GEMM is quicker";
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
    WorkloadPtr dot = setup.op.slots.size() == 4 ? nullptr : TryDotDepthwise(setup, requantizer);
    return dot ? std::move(dot) : std::make_unique<ByteDepthwise>(setup, std::move(requantizer));
}

} // namespace

const WorkloadType workload::integerDepthwise = {.check = CheckIntegerDepthwise, .make = MakeIntegerDepthwise};

} // namespace ulna::cpu
