// A scatter that replaces, as streaming models update their caches with: a copy of the data, unless it is overwritten
// in place, then one copy for each run of neighbouring slices.
#include "backends/common/Picker.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

namespace ulna::cpu
{
namespace
{

class ScatterWorkload final : public CpuWorkload
{
public:
    explicit ScatterWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Picker(m_Addressing, m_InputInfo.GetShape(), setup.op.Input(1).info),
          m_Constant(setup.op.Constant(1))
    {
        if (m_Constant)
            PackInput(1);
    }

private:
    /// In bytes.
    struct Copy
    {
        Size to;
        Size from;
        Size size;
    };

    /// Calls visit(copy) for each contiguous piece of each slice, in order.
    template <typename Visit>
    void ForEachCopy(const void* indices, const Visit& visit) const
    {
        const Size pieces = m_Slice.Rows();
        const Size bytes = m_Slice.RowLength() * m_ElementSize;
        m_Picker.ForEachSlice(indices, m_Strides, [&](Size offset, Size slice) {
            for (Size k = 0; k < pieces; ++k)
                visit(Copy{offset + (k > 0 ? m_Slice.OffsetsOfRow(k)[0] : 0), (slice * pieces + k) * bytes, bytes});
        });
    }

    bool Adapt(const Layer& layer) override
    {
        m_Picker = Picker(m_Addressing, m_InputInfo.GetShape(), layer.GetInputs()[1].info);
        return true;
    }

    void PackWeights() override { m_Indices = m_Constant ? m_Constant->Read() : nullptr; }

    void Configure() override
    {
        m_Strides = OutputStrides();
        m_DataStrides = InputStrides(0);
        TensorShape slice = m_InputInfo.GetShape();
        for (unsigned axis = 0; axis < m_Addressing.axis + m_Picker.Depth(); ++axis)
            slice[axis] = 1;
        m_Slice = LoopNest(slice, {m_Strides});
        if (m_Slice.RowLength() > 1 && m_Slice.ElementStride(0) != m_ElementSize)
            m_Slice.SplitRows();
        m_Copies.clear();
        if (!m_Constant)
            return;
        ForEachCopy(m_Indices.get(), [this](const Copy& next) {
            Copy* last = m_Copies.empty() ? nullptr : &m_Copies.back();
            if (last && last->to + last->size == next.to && last->from + last->size == next.from)
                last->size += next.size;
            else
                m_Copies.push_back(next);
        });
    }

    void Run() const override
    {
        auto* output = Output<std::byte>();
        if (const auto* data = Input<std::byte>(0); data != output)
            CopyStrided(m_InputInfo, output, m_Strides, data, m_DataStrides);
        const auto run = [output, updates = Input<std::byte>(2)](const Copy& copy) {
            std::memcpy(output + copy.to, updates + copy.from, static_cast<std::size_t>(copy.size));
        };
        if (m_Constant)
            std::ranges::for_each(m_Copies, run);
        else
            ForEachCopy(Input<void>(1), run);
    }

    const Addressing& m_Addressing = m_Operation.As<ScatterDescriptor>()->addressing;
    const Size m_ElementSize = GetDataTypeSize(m_InputInfo.GetDataType());
    ByteStrides m_Strides = {}; ///< Of the output.
    ByteStrides m_DataStrides = {};
    Picker m_Picker;
    LoopNest m_Slice;                      ///< Over one slice of the output.
    const ConstantPtr m_Constant;          ///< The indices, if they are constant.
    std::shared_ptr<const void> m_Indices; ///< Its elements.
    std::vector<Copy> m_Copies;
};

const char* CheckScatter(const Query& query)
{
    const bool replaces = query.op.head.As<ScatterDescriptor>()->function == ScatterFunction::Replace;
    return replaces ? workload::copy.check(query) : UnsupportedFunction;
}

} // namespace

const WorkloadType workload::scatter = {.check = CheckScatter, .make = Make<ScatterWorkload>};

} // namespace ulna::cpu
