// A scatter is a copy of the data, unless that is overwritten in place, and then one copy or combination for each run
// of neighbouring slices.
#include "backends/common/Picker.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

#include <cmath>
#include <type_traits>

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
        if (m_Function == ScatterFunction::Replace)
            return Update([](std::byte* to, const std::byte* from, Size bytes) {
                bytes == FloatSize ? std::memcpy(to, from, FloatSize)
                                   : std::memcpy(to, from, static_cast<std::size_t>(bytes));
            });
        const DataType type = m_InputInfo.GetDataType();
        type == DataType::Float32    ? Combine<float>()
        : type == DataType::Signed32 ? Combine<std::int32_t>()
                                     : Combine<std::int64_t>();
    }

    /// Calls apply(to, from, bytes) on each piece, in order.
    template <typename Apply>
    void Update(const Apply& apply) const
    {
        const auto run = [&apply, output = Output<std::byte>(), updates = Input<std::byte>(2)](const Copy& copy) {
            apply(output + copy.to, updates + copy.from, copy.size);
        };
        if (m_Constant)
            std::ranges::for_each(m_Copies, run);
        else
            ForEachCopy(Input<void>(1), run);
    }

    template <typename T>
    void Combine() const
    {
        const BinaryKernels& kernels = m_Kernels.binary;
        const auto with = [&](RowKernel kernel, const auto& function) {
            Update([&](std::byte* to, const std::byte* from, Size bytes) {
                auto* totals = reinterpret_cast<T*>(to);
                const auto* terms = reinterpret_cast<const T*>(from);
                const Size count = bytes / Size{sizeof(T)};
                if constexpr (std::is_same_v<T, float>)
                {
                    if (count >= m_Kernels.lanes)
                        return kernel(
                            {1, count, totals, 0, totals, 0, terms, 0, false, false, NoEpilogue.low, NoEpilogue.high});
                }
                for (Size k = 0; k < count; ++k)
                    totals[k] = static_cast<T>(function(totals[k], terms[k]));
            });
        };
        // Unsigned arithmetic wraps, where signed overflow is undefined.
        using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
        switch (m_Function)
        {
            case ScatterFunction::Add: return with(kernels.add, std::plus<Wrapping>());
            case ScatterFunction::Mul: return with(kernels.mul, std::multiplies<Wrapping>());
            // As CpuRef's, but only a NaN takes a branch.
            case ScatterFunction::Max:
                return with(kernels.max, [](T a, T b) { return std::isnan(a) ? a : std::max(b, a); });
            default: return with(kernels.min, [](T a, T b) { return std::isnan(a) ? a : std::min(b, a); });
        }
    }

    const ScatterFunction m_Function = m_Operation.As<ScatterDescriptor>()->function;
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
    const ScatterFunction function = query.op.head.As<ScatterDescriptor>()->function;
    if (function == ScatterFunction::Replace)
        return workload::copy.check(query);
    const DataType type = query.op.Input(0).info.GetDataType();
    const bool hasLoops = type == DataType::Float32 || type == DataType::Signed32 || type == DataType::Signed64;
    return function > ScatterFunction::Min ? UnsupportedFunction : hasLoops ? nullptr : UnsupportedType;
}

} // namespace

const WorkloadType workload::scatter = {.check = CheckScatter, .make = Make<ScatterWorkload>};

} // namespace ulna::cpu
