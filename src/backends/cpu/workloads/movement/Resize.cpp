#include "backends/common/Sampling.hpp"
#include "backends/cpu/workloads/Image.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

namespace ulna::cpu
{
namespace
{

class ResizeWorkload final : public CpuWorkload
{
public:
    explicit ResizeWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Layer(*setup.op.head.As<ResizeDescriptor>()), m_InputShape(setup.op.InputShape(0)),
          m_OutputShape(setup.op.OutputShape())
    {
        m_KernelName = m_Layer.method == ResizeMethod::Nearest ? "resize nearest" : "resize linear";
    }

private:
    std::vector<ResizeTap> FindTaps(unsigned axis, Size stride) const
    {
        std::vector<ResizeTap> taps(m_OutputShape[axis + 1]);
        for (unsigned index = 0; index < taps.size(); ++index)
        {
            const Sample sample = FindSample(m_Layer, axis, index, m_InputShape[axis + 1]);
            taps[index] = {sample.low * stride, sample.high * stride, sample.weight};
        }
        return taps;
    }

    void Configure() override
    {
        m_In = Image(m_InputShape, InputStrides(0, FloatSize));
        m_Out = Image(m_OutputShape, OutputStrides(FloatSize));
        m_RowTaps = FindTaps(0, m_In.rowStride);
        m_ColumnTaps = FindTaps(1, m_In.pixelStride);
    }

    void Run() const override
    {
        const auto kernel = m_Layer.method == ResizeMethod::Nearest ? m_Kernels.resizeNearest : m_Kernels.resizeLinear;
        const float* input = Input(0);
        float* output = Output();
        const auto runRows = [&](Size begin, Size end, unsigned /*thread*/) {
            for (Size index = begin; index < end; ++index)
            {
                const Size y = index % m_Out.height;
                const ResizeTap& tap = m_RowTaps[static_cast<std::size_t>(y)];
                const float* image = input + index / m_Out.height * m_In.batchStride;
                kernel({image + tap.low, image + tap.high, tap.weight, m_ColumnTaps.data(),
                        output + index / m_Out.height * m_Out.batchStride + y * m_Out.rowStride, m_Out.pixelStride,
                        m_Out.width, m_Out.channels});
            }
        };
        Split(m_Out.batch * m_Out.height,
              static_cast<double>(3 * m_Out.width * DivideUp(m_Out.channels, m_Kernels.lanes)), runRows);
    }

    const ResizeDescriptor m_Layer;
    const TensorShape m_InputShape;
    const TensorShape m_OutputShape;
    Image m_In;
    Image m_Out;
    std::vector<ResizeTap> m_RowTaps;
    std::vector<ResizeTap> m_ColumnTaps;
};

} // namespace

const char* CheckResize(const Query& query)
{
    const FusedOp& op = query.op;
    if (op.InputShape(0).GetNumDimensions() != 4)
        return "it resizes in two dimensions only";
    if (op.Input(0).info.GetDataType() != op.head.GetOutputs()[0].info.GetDataType())
        return UnsupportedType;
    return op.head.As<ResizeDescriptor>()->method > ResizeMethod::Linear ? "it has no kernel for that method" : nullptr;
}

WorkloadPtr MakeResize(const Setup& setup) { return std::make_unique<ResizeWorkload>(setup); }

} // namespace ulna::cpu
