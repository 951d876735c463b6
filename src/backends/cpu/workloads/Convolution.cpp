// Chooses how to convolve.
#include "backends/cpu/workloads/DirectConvolution.hpp"
#include "backends/cpu/workloads/Winograd.hpp"

namespace ulna::cpu
{
namespace
{

class DirectWorkload final : public CpuWorkload
{
public:
    explicit DirectWorkload(const Setup& setup)
        : CpuWorkload(setup),
          m_Convolution(*this, setup.chain,
                        HasVaryingFilters(setup.chain.head) ? std::nullopt : NarrowWeights::Find(setup.chain.head)),
          m_ResidualSlot(setup.chain.residualSlot), m_Slots(setup.chain.slots),
          m_PacksOnEachRun(HasVaryingFilters(setup.chain.head)),
          m_PanelBytes(m_PacksOnEachRun ? RoundUp(m_Convolution.PackedSize() * FloatSize, LineBytes) : 0)
    {
        if (!m_PacksOnEachRun)
            PackInputsFrom(setup.chain, 1);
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
    if (const Size tile = ChooseWinogradTile(setup.chain.head, setup.kernels); tile > 0)
        return MakeWinograd(setup, tile);
    return std::make_unique<DirectWorkload>(setup);
}

} // namespace

Offer OfferConvolution(const Chain& chain)
{
    if (const char* refusal = Phases::Refusal(chain))
        return {.refusal = refusal};
    if (HasVaryingFilters(chain.head))
        return {.make = MakeConvolution, .firstDenseInput = 1};
    return IsDepthwise(chain.head) ? OfferBands : Offer{MakeConvolution};
}

} // namespace ulna::cpu
