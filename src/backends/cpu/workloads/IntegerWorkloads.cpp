// The workloads of convolutions and matrix products on integers.
#include "backends/cpu/BandPlanner.hpp"
#include "backends/cpu/workloads/Bands.hpp"
#include "backends/cpu/workloads/IntegerProduct.hpp"
#include "backends/cpu/workloads/Winograd.hpp"
#include "graph/Constants.hpp"
#include "graph/Fingerprint.hpp"
#include "tensor/Format.hpp"

#include <deque>

namespace ulna::cpu
{
namespace
{

class IntegerWorkload : public CpuWorkload
{
protected:
    explicit IntegerWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Terms(setup.integers, setup.chain), m_Weights(setup.chain.Constant(1)),
          m_Input(setup.chain.Input(0).info), m_ResidualSlot(setup.chain.residualSlot)
    {
        if (setup.chain.slots.size() == 4)
            m_OffsetSlot = setup.chain.Slot(2);
        else
            PackInputsFrom(setup.chain, m_Weights ? 1 : 2);
        if (m_OffsetSlot && m_Weights)
            PackInput(1);
    }

    /// In elements.
    OperandStrides ReadStrides()
    {
        m_SourceBytes = static_cast<Size>(SpanBytes(m_Input, InputStrides(0)));
        return {InputStrides(0, GetDataTypeSize(m_Input.GetDataType())), OutputStrides(m_Terms.resultSize),
                m_ResidualSlot ? InputStrides(*m_ResidualSlot) : ByteStrides{}};
    }

    std::shared_ptr<const void> PackBytes(const std::string& packing, Size bytes,
                                          const std::function<void(std::int8_t*, const Byte*)>& fill) const
    {
        return Pack({m_Weights}, "integer panels " + packing, DivideUp(bytes, FloatSize), [&](float* packed) {
            fill(reinterpret_cast<std::int8_t*>(packed), static_cast<const Byte*>(m_Weights->Read().get()));
        });
    }

    /// placeOf(group) tells where a group's weights are.
    template <typename PlaceOf>
    void PackGroups(const IntegerProduct& product, Size groups, std::int8_t* packed, const Byte* weights,
                    const PlaceOf& placeOf) const
    {
        const Size panels = product.PanelCount();
        Split(groups * panels, static_cast<double>(DivideUp(product.PackedBytes(), std::max<Size>(panels, 1))),
              [&](Size begin, Size end, unsigned /*thread*/) {
                  for (Size index = begin; index < end; ++index)
                  {
                      const Matrices::Place place = placeOf(index / panels);
                      product.Pack(packed + index / panels * product.PackedBytes(), index % panels,
                                   weights + place.offset, place.columnStride, place.depthStride);
                  }
              });
    }

    IntegerProduct::Addresses AddressesWith(const void* packed) const
    {
        const auto* source = Input<std::byte>(0);
        int offset = m_Input.GetQuantizationOffset();
        if (m_OffsetSlot)
            offset = m_Terms.source == Stored::Signed8 ? int{*Input<std::int8_t>(*m_OffsetSlot)}
                                                       : *Input<Byte>(*m_OffsetSlot);
        return {source,
                source + m_SourceBytes,
                offset,
                Output<std::byte>(),
                m_ResidualSlot ? Input<Byte>(*m_ResidualSlot) : nullptr,
                static_cast<const std::int8_t*>(packed),
                m_Scratch,
                m_ScratchEach};
    }

    const IntegerProduct::Terms m_Terms;
    const ConstantPtr m_Weights;
    Size m_ScratchEach = 0;

private:
    const TensorInfo m_Input;
    const std::optional<unsigned> m_ResidualSlot;
    std::optional<unsigned> m_OffsetSlot; ///< Of the data's offset, if that comes at run time.
    Size m_SourceBytes = 0;
};

class ConvolutionWorkload final : public IntegerWorkload
{
public:
    explicit ConvolutionWorkload(const Setup& setup) : IntegerWorkload(setup), m_Phases(setup.chain)
    {
        for (const Phase& phase : m_Phases.All())
        {
            m_Passes.push_back(
                {phase, {*this, m_Terms, m_Phases.Columns(), phase.taps, m_Phases.Channels()}, m_PackedBytes});
            m_PackedBytes += m_Phases.Groups() * m_Passes.back().product.PackedBytes();
            m_ScratchEach = std::max(m_ScratchEach, m_Passes.back().product.ScratchEach());
        }
        m_ScratchBytes = m_ScratchEach * Threads();
        m_KernelName = m_Phases.Prefix() + (m_Passes.empty() ? "" : m_Passes.front().product.GetName());
    }

private:
    struct Pass
    {
        Phase phase;
        IntegerProduct product;
        Size packedOffset;
    };

    const void* PanelsOf(const Pass& pass) const
    {
        return static_cast<const Byte*>(m_Packed.get()) + pass.packedOffset;
    }

    void Configure() override
    {
        std::string packing = m_Phases.Packing();
        for (const Pass& pass : m_Passes)
            packing += ", " + pass.product.Packing();
        m_Packed = PackBytes(packing, m_PackedBytes, [this](std::int8_t* packed, const Byte* weights) {
            for (const Pass& pass : m_Passes)
            {
                const bool hasAll = pass.phase.HasAllTaps();
                const std::vector<std::byte> taps =
                    hasAll ? std::vector<std::byte>() : m_Phases.SelectTaps(pass.phase, weights, 1);
                const Size depth = pass.phase.taps * m_Phases.Channels();
                PackGroups(pass.product, m_Phases.Groups(), packed + pass.packedOffset,
                           hasAll ? weights : reinterpret_cast<const Byte*>(taps.data()),
                           [&](Size group) { return Matrices::Place{group * m_Phases.Columns() * depth, depth, 1}; });
            }
        });
        const OperandStrides strides = ReadStrides();
        for (Pass& pass : m_Passes)
            pass.product.Schedule(m_Phases.Lay(pass.phase, strides), PanelsOf(pass));
    }

    void Run() const override
    {
        for (const Pass& pass : m_Passes)
            pass.product.Run(AddressesWith(PanelsOf(pass)));
    }

    const Phases m_Phases;
    std::deque<Pass> m_Passes;
    Size m_PackedBytes = 0;
    std::shared_ptr<const void> m_Packed;
};

/// Constant weights are packed once, and others into scratch on each run.
class MatMulWorkload final : public IntegerWorkload
{
public:
    explicit MatMulWorkload(const Setup& setup)
        : IntegerWorkload(setup), m_Matrices(setup.chain),
          m_Product(*this, m_Terms, m_Matrices.Columns(), 1, m_Matrices.Depth()), m_WeightSlot(setup.chain.Slot(1))
    {
        m_ScratchEach = m_Product.ScratchEach();
        m_ScratchBytes = m_ScratchEach * Threads() + (m_Weights ? 0 : PackedBytes());
        m_KernelName = m_Product.GetName();
    }

private:
    Size PackedBytes() const { return m_Matrices.Count() * m_Product.PackedBytes(); }

    void PackAll(std::int8_t* packed, const Byte* weights) const
    {
        PackGroups(m_Product, m_Matrices.Count(), packed, weights,
                   [this](Size matrix) { return m_Matrices.WeightsOf(matrix, m_WeightStrides); });
    }

    void Configure() override
    {
        m_WeightStrides = m_Weights ? m_Matrices.DenseWeights() : InputStrides(m_WeightSlot);
        if (m_Weights)
            m_Packed = PackBytes(Format("{}, {}", m_Matrices.Packing(), m_Product.Packing()), PackedBytes(),
                                 [this](std::int8_t* packed, const Byte* weights) { PackAll(packed, weights); });
        m_Product.Schedule(m_Matrices.Lay(ReadStrides()), m_Packed.get());
    }

    void Run() const override
    {
        auto* scratch = reinterpret_cast<std::int8_t*>(m_Scratch + m_ScratchEach * Threads());
        if (!m_Weights)
            PackAll(scratch, Input<Byte>(m_WeightSlot));
        m_Product.Run(AddressesWith(m_Weights ? m_Packed.get() : scratch));
    }

    const Matrices m_Matrices;
    IntegerProduct m_Product;
    const unsigned m_WeightSlot;
    ByteStrides m_WeightStrides = {};
    std::shared_ptr<const void> m_Packed;
};

/// Runs the float kernels, on a ring of widened rows. Their sums are whole numbers below 2^24, and so exact.
class DepthwiseWorkload final : public IntegerWorkload
{
public:
    static constexpr Size MaxTaps = 256;

    explicit DepthwiseWorkload(const Setup& setup)
        : IntegerWorkload(setup), m_Shape(setup.chain.head, m_Kernels), m_In(setup.chain.InputShape(0)),
          m_Out(setup.chain.OutputShape()),
          m_Stage(MakeDepthwiseStage(*this, setup.chain, WeightsInSteps(m_Weights), nullptr, NoEpilogue)),
          m_InputShape(setup.chain.InputShape(0)), m_OutputShape(setup.chain.OutputShape())
    {
        // Each row has slack for what widening spills.
        m_Shape.ringRowStride += WidenedSlack;
        m_RingBytes = RoundUp(m_Shape.RingBytes(), LineBytes);
        m_ScratchEach = m_RingBytes + RoundUp((m_Shape.rowsAtOnce * SumRow() + WidenedSlack) * FloatSize, LineBytes);
        m_ScratchBytes = m_ScratchEach * Threads();
        m_KernelName = "integer " + m_Stage->GetName();
    }

private:
    static ConstantPtr WeightsInSteps(const ConstantPtr& weights)
    {
        const TensorInfo& info = weights->GetInfo();
        const TensorInfo floats(info.GetShape(), DataType::Float32);
        return MakeGeneratedConstant(
            floats, Fingerprint().Add(weights->GetIdentity()).Add(floats).Get(), [weights](void* to) {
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

    StageShape m_Shape;
    Image m_In;
    Image m_Out;
    const std::unique_ptr<Stage> m_Stage;
    const TensorShape m_InputShape;
    const TensorShape m_OutputShape;
    Size m_RingBytes = 0;
};

WorkloadPtr MakeConvolution(const Setup& setup)
{
    const Chain& chain = setup.chain;
    if (IsDepthwise(chain.head) && chain.slots.size() < 4 && chain.Input(0).info.GetNumElements() > 0 &&
        chain.OutputShape().GetNumElements() > 0)
    {
        const Size taps = Size{chain.InputShape(1)[1]} * chain.InputShape(1)[2];
        if (taps <= DepthwiseWorkload::MaxTaps && Requantizer(setup.integers, chain).Fits(taps))
            return std::make_unique<DepthwiseWorkload>(setup);
    }
    if (WorkloadPtr winograd = TryIntegerWinograd(setup))
        return winograd;
    return std::make_unique<ConvolutionWorkload>(setup);
}

} // namespace

Offer OfferIntegerProduct(const Chain& chain)
{
    const TensorInfo& data = chain.Input(0).info;
    const std::size_t inputs = chain.slots.size();
    if (!data.IsQuantized() && inputs != 4)
        return {.refusal = "it multiplies float32 and integers of 8 or 16 bits only"};
    if (GetDataTypeSize(chain.Input(1).info.GetDataType()) != 1)
        return {.refusal = "its integer weights must have 8 bits"};
    if (data.GetDataType() == DataType::QSymmS16 && data.GetQuantizationOffset() != 0)
        return {.refusal = "its 16-bit data must have no offset"};
    if (inputs > 2 && !chain.Constant(inputs - 1))
        return {.refusal = "its bias and its weights' offsets must be constant"};
    if (chain.head.GetKind() == LayerKind::MatMul)
        return OfferOf<MatMulWorkload>;
    if (!chain.Constant(1))
        return {.refusal = "its integer weights must be constant"};
    if (const char* refusal = Phases::Refusal(chain))
        return {.refusal = refusal};
    return {MakeConvolution};
}

} // namespace ulna::cpu
