// The layers that CpuAcc leaves to CpuRef's kernels, so that a model which has one still runs on CpuAcc alone.
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/reference/RefBackend.hpp"
#include "base/Format.hpp"

namespace ulna::cpu
{
namespace
{

/// The only fused op that comes here is a Binary and its Clamp. The value between them lies in the scratch.
class ReferenceWorkload final : public CpuWorkload
{
public:
    explicit ReferenceWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Parts(PartsOf(setup.op.whole).begin(), PartsOf(setup.op.whole).end()),
          m_Slots(setup.op.slots), m_Inputs(m_Slots.size()), m_Outputs(m_Data.m_Outputs.size())
    {
        if (m_Parts.size() > 1)
            m_ScratchBytes = static_cast<Size>(setup.op.head.GetOutputs()[0].info.GetNumBytes());
    }

private:
    Tensor TensorOf(const Port& port, ITensorHandle* handle) const
    {
        if (!IsDense(port.info, StridesOf(handle, 1)))
            Throw<InvalidArgumentException>("workload '{}' takes only dense tensors", m_Name);
        return {port.info, handle->Map()};
    }

    void Run() const override
    {
        const Layer& head = m_Parts.front();
        for (std::size_t k = 0; k < m_Inputs.size(); ++k)
            m_Inputs[k] = TensorOf(head.GetInputs()[k], m_Data.m_Inputs[m_Slots[k]]);
        for (std::size_t k = 0; k < m_Outputs.size(); ++k)
            m_Outputs[k] = TensorOf(m_Parts.back().GetOutputs()[k], m_Data.m_Outputs[k]);
        if (m_Parts.size() == 1)
            return reference::Evaluate(head.GetOperation(), m_Inputs, m_Outputs);
        const Tensor between(head.GetOutputs()[0].info, m_Scratch);
        reference::Evaluate(head.GetOperation(), m_Inputs, {between});
        reference::Evaluate(m_Parts.back().GetOperation(), {between}, m_Outputs);
    }

    const std::vector<Layer> m_Parts;
    const std::vector<unsigned> m_Slots;
    // These are members so that a run allocates nothing.
    mutable std::vector<ConstTensor> m_Inputs;
    mutable std::vector<Tensor> m_Outputs;
};

} // namespace

WorkloadPtr MakeReference(const Setup& setup) { return std::make_unique<ReferenceWorkload>(setup); }

} // namespace ulna::cpu
