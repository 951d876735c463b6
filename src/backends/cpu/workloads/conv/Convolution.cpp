// Chooses how to convolve.
#include "backends/cpu/workloads/conv/DirectConvolution.hpp"
#include "backends/cpu/workloads/conv/Winograd.hpp"

namespace ulna::cpu
{
namespace
{

class DirectWorkload final : public CpuWorkload
{
public:
    explicit DirectWorkload(const Setup& setup)
        : CpuWorkload(setup),
          m_Convolution(*this, setup.op,
                        HasVaryingFilters(setup.op.head) ? std::nullopt : WeightOnlyWeights::Find(setup.op.head)),
          m_ResidualSlot(setup.op.residualSlot), m_Slots(setup.op.slots),
          m_PacksOnEachRun(HasVaryingFilters(setup.op.head)),
          m_PanelBytes(m_PacksOnEachRun ? RoundUp(m_Convolution.PackedSize() * FloatSize, CacheLineBytes) : 0)
    {
        if (!m_PacksOnEachRun)
            PackInputsFrom(setup.op, 1);
        m_KernelName = m_Convolution.GetName();
        m_ScratchBytes = m_PanelBytes + m_Convolution.ScratchEach() * Threads();
    }

private:
    void Configure() override { m_Convolution.Configure(StridesWith(m_ResidualSlot)); }

    void Run() const override
    {
        float* panels = m_PacksOnEachRun ? reinterpret_cast<float*>(m_Scratch) : nullptr;
        if (m_PacksOnEachRun)
            m_Convolution.Pack(panels, Input(m_Slots[1]), m_Slots.size() > 2 ? Input(m_Slots[2]) : nullptr);
        m_Convolution.Run(OperandsWith(m_ResidualSlot), m_Scratch + m_PanelBytes, panels);
    }

    DirectConvolution m_Convolution;
    const std::optional<unsigned> m_ResidualSlot;
    const std::vector<unsigned> m_Slots;
    const bool m_PacksOnEachRun;
    const Size m_PanelBytes; ///< At the start of the scratch.
};

WorkloadPtr MakeConvolution(const Setup& setup)
{
    if (const Size tile = ChooseWinogradTile(setup.op.head, setup.kernels); tile > 0)
        return MakeWinograd(setup, tile);
    return std::make_unique<DirectWorkload>(setup);
}

} // namespace

KernelChoice ChooseConvolution(const FusedOp& op)
{
    if (const char* refusal = Phases::Refusal(op))
        return {.refusal = refusal};
    if (HasVaryingFilters(op.head))
        return {.make = MakeConvolution, .firstDenseInput = 1};
    return IsDepthwise(op.head) ? DepthFirstChoice : KernelChoice{MakeConvolution};
}

} // namespace ulna::cpu
