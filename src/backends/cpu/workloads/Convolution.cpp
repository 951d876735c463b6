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
        : CpuWorkload(setup), m_Convolution(*this, setup.chain, NarrowWeights::Find(setup.chain.head)),
          m_ResidualSlot(setup.chain.residualSlot)
    {
        PackInputsFrom(setup.chain, 1);
        m_KernelName = m_Convolution.GetName();
        m_ScratchBytes = m_Convolution.ScratchEach() * Threads();
    }

private:
    void Configure() override { m_Convolution.Configure(StridesWith(m_ResidualSlot)); }
    void Run() const override { m_Convolution.Run(OperandsWith(m_ResidualSlot), m_Scratch); }

    DirectConvolution m_Convolution;
    const std::optional<unsigned> m_ResidualSlot;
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
    return IsDepthwise(chain.head) ? OfferBands : Offer{MakeConvolution};
}

} // namespace ulna::cpu
