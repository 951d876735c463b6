#include "backends/cpu/workloads/gemm/Matrices.hpp"
#include "backends/cpu/workloads/gemm/Product.hpp"
#include "base/Format.hpp"

namespace ulna::cpu
{
namespace
{

/// Constant weights are packed once. Others, as in attention, are packed into scratch on each run.
class MatMulWorkload final : public CpuWorkload
{
public:
    explicit MatMulWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Matrices(setup.op), m_ResidualSlot(setup.op.residualSlot), m_Slots(setup.op.slots),
          m_Weights(setup.op.Constant(1)), m_Bias(setup.op.Constant(2)),
          m_IsConstant(m_Weights && (m_Slots.size() == 2 || m_Bias)),
          m_Narrow(m_IsConstant ? WeightOnlyWeights::Find(setup.op.head) : std::nullopt),
          m_Product(*this, setup.op.epilogue, m_Matrices.Columns(), 1, m_Matrices.Depth(), m_Narrow),
          m_Panels(m_Product.GetPanels())
    {
        m_KernelName = m_Product.GetName();
        if (m_IsConstant)
            PackInputsFrom(setup.op, 1);
        else
            m_ScratchBytes = m_Matrices.Count() * m_Panels.TotalSize() * FloatSize;
        if (m_Narrow)
        {
            const auto results = static_cast<Size>(setup.op.OutputShape().GetNumElements());
            m_ScratchBytes = Threads() * m_Product.WideningBytes(results / (m_Matrices.Count() * m_Panels.Columns()));
        }
    }

private:
    void PackAll(float* packed, const float* weights, const float* bias) const
    {
        const auto packPanels = [&](Size begin, Size end, unsigned /*thread*/) {
            for (Size index = begin; index < end; ++index)
            {
                const Size matrix = index / m_Panels.Count();
                const Matrices::Place place = m_Matrices.WeightsOf(matrix, m_WeightStrides);
                m_Panels.Pack(packed + matrix * m_Panels.TotalSize(), index % m_Panels.Count(), weights + place.offset,
                              place.columnStride, place.depthStride, bias);
            }
        };
        Split(m_Matrices.Count() * m_Panels.Count(), static_cast<double>(m_Panels.PanelSize()), packPanels);
    }

    void PackNarrow(float* packed, const float* bias) const
    {
        const WeightOnlyPanels& panels = *m_Product.GetNarrowPanels();
        const WeightOnlyWeights::Integers integers = m_Narrow->Read();
        const auto packPanels = [&](Size begin, Size end, unsigned /*thread*/) {
            for (Size index = begin; index < end; ++index)
            {
                const Size matrix = index / panels.Count();
                const Matrices::Place place = m_Matrices.WeightsOf(matrix, m_WeightStrides);
                panels.Pack(packed + matrix * panels.TotalSize(), index % panels.Count(), integers.memory.get(),
                            integers.areNibbles, {place.offset, place.columnStride, place.depthStride, 0}, bias);
            }
        };
        Split(m_Matrices.Count() * panels.Count(), static_cast<double>(panels.Width() * m_Panels.Depth()), packPanels);
    }

    void Configure() override
    {
        m_WeightStrides = m_IsConstant ? m_Matrices.DenseWeights() : InputStrides(m_Slots[1], FloatSize);
        const auto fill = [this](float* packed) {
            const std::shared_ptr<const void> bias = m_Bias ? m_Bias->Read() : nullptr;
            if (m_Narrow)
                PackNarrow(packed, static_cast<const float*>(bias.get()));
            else
                PackAll(packed, static_cast<const float*>(m_Weights->Read().get()),
                        static_cast<const float*>(bias.get()));
        };
        if (m_IsConstant)
            m_Packed = Pack({m_Weights, m_Bias}, Format("{} {}", m_Product.Packing(), m_Matrices.Packing()),
                            m_Matrices.Count() * m_Product.PackedSize(), fill);

        m_Product.Schedule(m_Matrices.Lay(StridesWith(m_ResidualSlot)), static_cast<const float*>(m_Packed.get()));
    }

    void Run() const override
    {
        auto* scratch = reinterpret_cast<float*>(m_Scratch);
        if (!m_IsConstant)
            PackAll(scratch, Input(m_Slots[1]), m_Slots.size() > 2 ? Input(m_Slots[2]) : nullptr);
        m_Product.Run({Input(m_Slots[0]), Output(), m_ResidualSlot ? Input(*m_ResidualSlot) : nullptr,
                       m_IsConstant ? static_cast<const float*>(m_Packed.get()) : scratch, nullptr, m_Scratch,
                       m_ScratchBytes / Threads()});
    }

    const Matrices m_Matrices;
    const std::optional<unsigned> m_ResidualSlot;
    const std::vector<unsigned> m_Slots;
    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    const bool m_IsConstant;
    const std::optional<WeightOnlyWeights> m_Narrow;
    Product m_Product;
    const Panels& m_Panels;
    ByteStrides m_WeightStrides = {};
    std::shared_ptr<const void> m_Packed;
};

WorkloadPtr MakeMatMul(const Setup& setup)
{
    if (WorkloadPtr scaled = TryDynamicMatMul(setup))
        return scaled;
    return std::make_unique<MatMulWorkload>(setup);
}

} // namespace

KernelChoice ChooseMatMul(const FusedOp& /*op*/) { return {MakeMatMul}; }

} // namespace ulna::cpu
