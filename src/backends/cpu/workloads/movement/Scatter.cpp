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
          m_IndexSize(GetDataTypeSize(setup.op.Input(1).info.GetDataType())), m_Constant(setup.op.Constant(1))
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

    /// Calls visit(copy) for each slice, in order.
    template <typename Visit>
    void ForEachSlice(const std::byte* indices, const Visit& visit) const
    {
        const Size blocks = m_Picker.Batches() * m_Picker.Outer();
        const Size blockSize = static_cast<Size>(m_InputInfo.GetNumBytes()) / blocks;
        const Size positions = m_Picker.Positions();
        for (Size block = 0; block < blocks; ++block)
        {
            const Size firstTuple = block / m_Picker.Outer() * positions;
            for (Size k = 0; k < positions; ++k)
            {
                const Size at = m_Picker.Locate(indices + (firstTuple + k) * m_Picker.Depth() * m_IndexSize,
                                                m_IndexSize, m_Strides);
                if (at != Picker::Skipped)
                    visit(Copy{block * blockSize + at, (block * positions + k) * m_SliceSize, m_SliceSize});
            }
        }
    }

    bool Adapt(const Layer& layer) override
    {
        m_Picker = Picker(m_Addressing, m_InputInfo.GetShape(), layer.GetInputs()[1].info);
        m_Strides = DenseStrides(m_InputInfo);
        m_SliceSize = m_Picker.Inner() * GetDataTypeSize(m_InputInfo.GetDataType());
        return true;
    }

    void PackWeights() override { m_Indices = m_Constant ? m_Constant->Read() : nullptr; }

    void Configure() override
    {
        m_Copies.clear();
        if (!m_Constant)
            return;
        ForEachSlice(static_cast<const std::byte*>(m_Indices.get()), [this](const Copy& next) {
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
            std::memcpy(output, data, m_InputInfo.GetNumBytes());
        const auto run = [output, updates = Input<std::byte>(2)](const Copy& copy) {
            std::memcpy(output + copy.to, updates + copy.from, static_cast<std::size_t>(copy.size));
        };
        if (m_Constant)
            std::ranges::for_each(m_Copies, run);
        else
            ForEachSlice(Input<std::byte>(1), run);
    }

    const Addressing& m_Addressing = m_Operation.As<ScatterDescriptor>()->addressing;
    ByteStrides m_Strides = {};
    Picker m_Picker;
    const Size m_IndexSize;
    Size m_SliceSize = 0;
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
