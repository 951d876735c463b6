// Every layer that only moves bytes is a list of strided copies.
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/movement/StridedCopy.hpp"

namespace ulna::cpu
{
namespace
{

class MovementWorkload final : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

private:
    /// Stands for the scratch, in place of an input's slot or of the output.
    static constexpr unsigned Scratch = static_cast<unsigned>(-1);

    struct Side
    {
        ByteStrides strides;
        Size offset = 0;
        unsigned slot = 0;
    };

    struct Copy
    {
        Copy(const TensorShape& shape, Size elementSize, const Side& to, const Side& from)
            : toOffset(to.offset), fromOffset(from.offset), toSlot(to.slot), fromSlot(from.slot),
              plan(shape, elementSize, to.strides, from.strides)
        {}

        Size toOffset;
        Size fromOffset;
        unsigned toSlot;
        unsigned fromSlot;
        StridedCopy plan;
    };

    bool Adapt(const Layer& layer) override
    {
        m_Sized = layer.GetOperation();
        const bool takesTwoCopies =
            m_Sized.GetKind() == LayerKind::Reshape && m_OutputInfo.GetNumElements() > 0 && !ReshapeInOneCopy();
        m_ScratchBytes = takesTwoCopies ? static_cast<Size>(m_OutputInfo.GetNumBytes()) : 0;
        return true;
    }

    void Add(const TensorShape& shape, const Side& to, const Side& from)
    {
        if (shape.GetNumElements() > 0)
            m_Copies.emplace_back(shape, m_ElementSize, to, from);
    }

    /// Empty if neither side's strides can be expressed in the other's shape. Two copies then go through the scratch.
    std::optional<Copy> ReshapeInOneCopy() const
    {
        const ByteStrides from = InputStrides(0);
        const ByteStrides to = OutputStrides();
        if (const auto strides = ReshapeStrides(m_InputInfo, from, m_OutputInfo.GetShape()))
            return Copy(m_OutputInfo.GetShape(), m_ElementSize, {to}, {*strides});
        if (const auto strides = ReshapeStrides(m_OutputInfo, to, m_InputInfo.GetShape()))
            return Copy(m_InputInfo.GetShape(), m_ElementSize, {*strides}, {from});
        return std::nullopt;
    }

    void PlanReshape()
    {
        if (const std::optional<Copy> copy = ReshapeInOneCopy())
            return m_Copies.push_back(*copy);
        if (m_ScratchBytes == 0)
            throw RuntimeException("the padding of a reshape's tensors changed after its workload was made");
        Add(m_InputInfo.GetShape(), {DenseStrides(m_InputInfo), 0, Scratch}, {InputStrides(0)});
        Add(m_OutputInfo.GetShape(), {OutputStrides()}, {DenseStrides(m_OutputInfo), 0, Scratch});
    }

    /// The border is filled one axis at a time. Each axis skips the part that earlier axes have filled.
    void PlanPad(const PadDescriptor& pad)
    {
        const Side filler = {{}, 0, 1};
        Side inner = {OutputStrides()};
        TensorShape shape = m_OutputInfo.GetShape();
        for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        {
            const unsigned size = m_InputInfo.GetShape()[axis];
            shape[axis] = pad.before[axis];
            Add(shape, inner, filler);
            inner.offset += pad.before[axis] * inner.strides[axis];
            shape[axis] = pad.after[axis];
            Add(shape, {inner.strides, inner.offset + size * inner.strides[axis]}, filler);
            shape[axis] = size;
        }
        Add(shape, inner, {InputStrides(0)});
    }

    void PlanConcat(unsigned axis)
    {
        Side to = {OutputStrides()};
        for (unsigned slot = 0; slot < m_Data.m_Inputs.size(); ++slot)
        {
            const TensorShape shape = m_Data.m_Inputs[slot]->GetShape();
            Add(shape, to, {InputStrides(slot), 0, slot});
            to.offset += shape[axis] * to.strides[axis];
        }
    }

    void Configure() override
    {
        m_Copies.clear();
        if (m_OutputInfo.GetNumElements() == 0)
            return;
        if (m_Sized.GetKind() == LayerKind::Reshape)
            return PlanReshape();
        if (const auto* pad = m_Sized.As<PadDescriptor>())
            return PlanPad(*pad);
        if (const auto* concat = m_Sized.As<ConcatDescriptor>())
            return PlanConcat(concat->axis);

        const ByteStrides strides = InputStrides(0);
        Side from = {strides};
        for (unsigned axis = 0; axis < m_OutputInfo.GetNumDimensions(); ++axis)
        {
            if (const auto* transpose = m_Sized.As<TransposeDescriptor>())
                from.strides[axis] = strides[transpose->from[axis]];
            if (const auto* slice = m_Sized.As<SliceDescriptor>())
            {
                from.offset += slice->begin[axis] * strides[axis];
                from.strides[axis] *= slice->shape[axis] > 1 ? slice->step[axis] : 0;
            }
        }
        Add(m_OutputInfo.GetShape(), {OutputStrides()}, from);
    }

    void Run() const override
    {
        auto* const output = Output<std::byte>();
        for (const Copy& copy : m_Copies)
        {
            std::byte* to = (copy.toSlot == Scratch ? m_Scratch : output) + copy.toOffset;
            const std::byte* from =
                (copy.fromSlot == Scratch ? m_Scratch : Input<std::byte>(copy.fromSlot)) + copy.fromOffset;
            copy.plan.Run(*this, to, from);
        }
    }

    const Size m_ElementSize = GetDataTypeSize(m_OutputInfo.GetDataType());
    Operation m_Sized = m_Operation; ///< With the present sizes.
    std::vector<Copy> m_Copies;
};

const char* CheckCopy(const Query& query)
{
    const FusedOp& op = query.op;
    if (op.Input(0).info.GetDataType() == DataType::QSymmS4)
        return "it moves whole bytes only";
    if (op.head.GetKind() == LayerKind::Bitcast && op.InputShape(0) != op.OutputShape())
        return "it reinterprets elements only as others of their width";
    return nullptr;
}

} // namespace

const WorkloadType workload::copy = {.check = CheckCopy, .make = Make<MovementWorkload>};

} // namespace ulna::cpu
