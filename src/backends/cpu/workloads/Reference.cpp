// The layers that CpuAcc leaves to CpuRef's kernels, so that a model which has one still runs on CpuAcc alone.
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/reference/RefBackend.hpp"
#include "base/Format.hpp"
#include "base/Platform.hpp"

namespace ulna::cpu
{
namespace
{

class ReferenceWorkload final : public CpuWorkload
{
public:
    explicit ReferenceWorkload(const Setup& setup) : CpuWorkload(setup)
    {
        const Layer& whole = setup.op.whole;
        m_Parts.assign(PartsOf(whole).begin(), PartsOf(whole).end());
        m_Ports = whole.GetInputs();
        m_Ports.insert(m_Ports.end(), whole.GetOutputs().begin(), whole.GetOutputs().end());
        for (const Layer& part : whole.GetParts())
        {
            const Port& result = part.GetOutputs()[0];
            if (PlaceOf(result) < m_Ports.size())
                continue;
            m_Ports.push_back(result);
            m_InnerOffsets.push_back(m_ScratchBytes);
            m_ScratchBytes += static_cast<Size>(RoundUp(result.info.GetNumBytes(), platform::MemoryAlignment));
        }
        m_Inputs.reserve(m_Ports.size() + 1);
        m_Outputs.reserve(m_Ports.size());
    }

private:
    std::size_t PlaceOf(const Port& port) const
    {
        return static_cast<std::size_t>(std::ranges::find(m_Ports, port.value, &Port::value) - m_Ports.begin());
    }

    std::size_t CountHandles() const { return m_Data.m_Inputs.size() + m_Data.m_Outputs.size(); }

    ITensorHandle* HandleAt(std::size_t place) const
    {
        const std::size_t inputs = m_Data.m_Inputs.size();
        return place < inputs ? m_Data.m_Inputs[place] : m_Data.m_Outputs[place - inputs];
    }

    /// A layer that is not fused may have come from a program, and not a graph, so only its ports' order counts.
    Tensor TensorAt(const Port& port, std::size_t placeIfAlone) const
    {
        const std::size_t place = m_Parts.size() == 1 ? placeIfAlone : PlaceOf(port);
        return {port.info,
                place < CountHandles() ? HandleAt(place)->Map() : m_Scratch + m_InnerOffsets[place - CountHandles()]};
    }

    void Configure() override
    {
        for (std::size_t place = 0; place < CountHandles(); ++place)
        {
            if (!IsDense(m_Ports[place].info, StridesOf(HandleAt(place), 1)))
                Throw<InvalidArgumentException>("workload '{}' takes only dense tensors", m_Name);
        }
    }

    void Run() const override
    {
        for (const Layer& part : m_Parts)
        {
            m_Inputs.clear();
            m_Outputs.clear();
            for (const Port& port : part.GetInputs())
                m_Inputs.emplace_back(TensorAt(port, m_Inputs.size()));
            for (const Port& port : part.GetOutputs())
                m_Outputs.push_back(TensorAt(port, m_Inputs.size() + m_Outputs.size()));
            reference::Evaluate(part.GetOperation(), m_Inputs, m_Outputs);
        }
    }

    std::vector<Layer> m_Parts;
    std::vector<Port> m_Ports; ///< The inputs, the outputs, then the values between parts.
    std::vector<Size> m_InnerOffsets;
    // Members, so that a run allocates nothing.
    mutable std::vector<ConstTensor> m_Inputs;
    mutable std::vector<Tensor> m_Outputs;
};

bool IsRare(const Layer& layer)
{
    using enum LayerKind;
    // A rewrite splits any other volume into two passes.
    if (layer.GetKind() == Pooling && layer.GetOperation().IsStrict())
        return true;
    switch (layer.GetKind())
    {
        case NonZero:
        case TopK:
        case Unique:
        case NonMaxSuppression:
        case Fourier:
        case Convert:
        case Gather:
        case DynamicQuantize: return true;
        case Unary:
        case Binary:
        case Compare:
        case Pooling:
        case Resize:
        case Softmax:
        case Recurrent:
        case Reduce:
        case ArgReduce: return layer.GetInputs()[0].info.GetDataType() != DataType::Float32;
        case Convolution:
        case TransposedConvolution:
        case MatMul: return layer.GetInputs()[0].info.GetDataType() == DataType::Float64;
        default: return false;
    }
}

} // namespace

bool IsLeftToReference(const FusedOp& op) { return std::ranges::all_of(PartsOf(op.whole), IsRare); }

WorkloadPtr MakeReference(const Setup& setup) { return std::make_unique<ReferenceWorkload>(setup); }

} // namespace ulna::cpu
