#include "backends/cpu/kernels/AttentionKernels.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

namespace ulna::cpu
{
namespace
{

class RotaryWorkload final : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

private:
    void Configure() override
    {
        TensorShape shape = m_InputInfo.GetShape();
        const unsigned last = shape.GetNumDimensions() - 1;
        m_Length = std::exchange(shape[last], 1);
        m_SharesAngles = m_Data.m_Inputs[1]->GetShape()[last] != m_Layer.size;
        // The cosines and the sines are dense, so they have the same strides.
        m_Loops = LoopNest(shape, {OutputStrides(FloatSize), InputStrides(0, FloatSize), InputStrides(1, FloatSize)});
        m_Loops.SplitRows();
    }

    void Run() const override
    {
        float* output = Output();
        const std::array inputs = {Input(0), Input(1), Input(2)};
        const KernelCost row = {.startCycles = 8, .cyclesPerStep = 4};
        SplitBlocks(m_Loops, row.Of(DivideUp(m_Length, m_Kernels.lanes)), [&](const auto& at, Size rows, unsigned) {
            m_Kernels.attention->rotate({.rows = rows,
                                         .length = m_Length,
                                         .pairs = m_Layer.size / 2,
                                         .interleaved = m_Layer.interleaved,
                                         .sharesAngles = m_SharesAngles,
                                         .input = inputs[0] + at[1],
                                         .inputStride = m_Loops.RowStride(1),
                                         .cosines = inputs[1] + at[2],
                                         .sines = inputs[2] + at[2],
                                         .angleStride = m_Loops.RowStride(2),
                                         .output = output + at[0],
                                         .outputStride = m_Loops.RowStride(0)});
        });
    }

    const RotaryDescriptor m_Layer = *m_Operation.As<RotaryDescriptor>();
    Size m_Length = 0;
    bool m_SharesAngles = false;
    LoopNest m_Loops;
};

} // namespace

const WorkloadType workload::rotary = {.make = Make<RotaryWorkload>};

} // namespace ulna::cpu
