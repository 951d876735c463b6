// Runs a group of fusion/Groups.hpp. Each *value* is one of the group's inputs or outputs, or else lies in a buffer of
// the thread's, which holds one block. A buffer is used again once its value has been read for the last time.
#include "backends/cpu/fusion/Groups.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/elementwise/BlockFunctions.hpp"

namespace ulna::cpu
{
namespace
{

/// Each layer has two inputs at most, and one output.
constexpr std::size_t MaxGroupValues = 3 * MaxGroupLayers;

template <typename Bound>
class GroupWorkload final : public CpuWorkload
{
public:
    explicit GroupWorkload(const Setup& setup) : CpuWorkload(setup)
    {
        const Layer& group = setup.op.whole;
        std::vector<ValueId> ids;
        for (const std::vector<Port>* ports : {&group.GetInputs(), &group.GetOutputs()})
        {
            for (const Port& port : *ports)
            {
                ids.push_back(port.value);
                m_Values.push_back({.elementBytes = GetDataTypeSize(port.info.GetDataType())});
            }
        }
        m_Tensors = ids.size();
        const auto indexOf = [&ids](const Port& port) {
            const auto index = static_cast<std::size_t>(std::ranges::find(ids, port.value) - ids.begin());
            if (index == ids.size())
                ids.push_back(port.value);
            return index;
        };
        const std::vector<Layer>& parts = group.GetParts();
        const TensorShape& domain = DomainOf(parts.front()).GetShape();
        m_KernelName.clear();
        m_Steps.reserve(parts.size());
        for (std::size_t index = 0; index < parts.size();)
        {
            const Span<Layer> layers(&parts[index], TakesClamp(group, index) ? 2 : 1);
            const Bound function(setup.kernels, setup.integers, layers);
            const std::vector<Port>& inputs = layers[0].GetInputs();
            const Port& output = layers[layers.size() - 1].GetOutputs()[0];
            const bool reduces = layers[0].GetKind() == LayerKind::Reduce;
            m_Steps.push_back(
                {function,
                 index,
                 {indexOf(output), indexOf(inputs[function.operands[0]]), indexOf(inputs[function.operands[1]])},
                 reduces,
                 output.info.GetShape() != domain});
            m_Reduces |= reduces;
            m_CyclesPerElement += function.CyclesPerElement();
            m_KernelName += (index > 0 ? ", " : "group of ") + std::string(function.GetName());
            index += layers.size();
        }
        m_Values.resize(ids.size());
        AssignBuffers();
    }

private:
    using T = typename Bound::Element;
    using Addresses = std::array<std::byte*, MaxGroupValues>;
    static constexpr Size ElementBytes = sizeof(T);

    struct Step
    {
        Bound function;
        std::size_t part;
        std::array<std::size_t, 3> values; ///< Its result, and its operands.
        bool reduces;
        bool isPerRow; ///< Whether its result has one element for each row.
        /// Whether the rows of a block are contiguous in all its values, and can be taken as one long row.
        bool joinsRows = false;
    };

    struct Value
    {
        Size buffer = 0;
        bool isPerRow = false;
        Size elementBytes = 0; ///< Of an input or an output. A group of floats may have bytes at either end.
        /// In elements, along each loop, innermost first. Those of a buffer hold within a block.
        std::array<Size, MaxNumOfTensorDimensions + 1> strides = {};
    };

    /// Whether the part is a Binary whose result only the next part reads, which is a Clamp.
    static bool TakesClamp(const Layer& group, std::size_t index)
    {
        const std::vector<Layer>& parts = group.GetParts();
        const auto* next = index + 1 < parts.size() ? parts[index + 1].As<UnaryDescriptor>() : nullptr;
        const auto has = [result = parts[index].GetOutputs()[0].value](const std::vector<Port>& ports) {
            return std::ranges::count(ports, result, &Port::value) > 0;
        };
        return parts[index].GetKind() == LayerKind::Binary && next && next->function == UnaryFunction::Clamp &&
               has(parts[index + 1].GetInputs()) && !has(group.GetOutputs()) &&
               std::ranges::count_if(parts, [&](const Layer& part) { return has(part.GetInputs()); }) == 1;
    }

    void AssignBuffers()
    {
        // For each buffer, the last step that reads what it holds.
        std::vector<std::size_t> busyUntil;
        for (std::size_t k = 0; k < m_Steps.size(); ++k)
        {
            const std::size_t result = m_Steps[k].values[0];
            if (result < m_Tensors)
                continue;
            std::size_t last = k;
            for (std::size_t later = k + 1; later < m_Steps.size(); ++later)
                last = std::ranges::count(m_Steps[later].values, result) > 0 ? later : last;
            auto free = std::ranges::find_if(busyUntil, [k](std::size_t step) { return step < k; });
            if (free == busyUntil.end())
                free = busyUntil.insert(free, 0);
            *free = last;
            m_Values[result] = {free - busyUntil.begin(), m_Steps[k].isPerRow};
        }
        m_Buffers = std::ssize(busyUntil);
    }

    bool Adapt(const Layer& layer) override
    {
        m_Domain = DomainOf(layer.GetParts().front()).GetShape();
        TensorShape perRow = m_Domain;
        if (m_Reduces)
            perRow[perRow.GetNumDimensions() - 1] = 1;
        // The buffers take half of L1, unless a row is reduced that is longer than that.
        const Size line = CacheLineBytes / ElementBytes;
        const Size wanted = GetCpuModel().l1Bytes / 2 / ElementBytes / (m_Buffers + 2) / line * line;
        m_BlockElements = std::max({std::min(wanted, static_cast<Size>(m_Domain.GetNumElements())),
                                    m_Reduces ? Size{*(m_Domain.end() - 1)} : 1});
        m_BufferElements = RoundUp(m_BlockElements, line);
        ReserveThreadScratch(m_Buffers * m_BufferElements * ElementBytes);
        return std::ranges::all_of(m_Steps, [&](const Step& step) {
            const Layer& part = layer.GetParts()[step.part];
            return part.GetOutputs()[0].info.GetShape() == (step.isPerRow ? perRow : m_Domain) &&
                   (!step.reduces || part.GetInputs()[0].info.GetShape() == m_Domain);
        });
    }

    /// Finds the fewest loops that walk all the tensors. The innermost is a row, along which each is contiguous or one
    /// repeated element. If that fails, rows have one element.
    void MergeLoops()
    {
        std::array<ByteStrides, MaxGroupValues> strides; // Only what is written is read.
        const std::size_t inputs = m_Data.m_Inputs.size();
        for (std::size_t k = 0; k < m_Tensors; ++k)
            strides[k] =
                StridesOf(k < inputs ? m_Data.m_Inputs[k] : m_Data.m_Outputs[k - inputs], m_Values[k].elementBytes);
        const auto forAll = [this](const auto& holds) {
            bool all = true;
            for (std::size_t k = 0; k < m_Tensors; ++k)
                all = all && holds(k);
            return all;
        };
        m_Sizes.fill(1);
        m_Depth = 0;
        for (unsigned axis = m_Domain.GetNumDimensions(); axis-- > 0;)
        {
            if (m_Domain[axis] == 1)
                continue;
            const auto continues = [&](std::size_t k) {
                return strides[k][axis] == m_Values[k].strides[m_Depth - 1] * m_Sizes[m_Depth - 1];
            };
            if (m_Depth > (m_Reduces ? 1U : 0U) && forAll(continues))
            {
                m_Sizes[m_Depth - 1] *= m_Domain[axis];
                continue;
            }
            const auto suitsRow = [&](std::size_t k) {
                return strides[k][axis] == 1 || (strides[k][axis] == 0 && k < inputs);
            };
            const auto feedsRow = [&](const Step& step) {
                return std::ranges::any_of(Span<std::size_t>(&step.values[1], 2),
                                           [&](std::size_t k) { return k >= m_Tensors || strides[k][axis] != 0; });
            };
            if (m_Depth == 0 && !m_Reduces && !(forAll(suitsRow) && std::ranges::all_of(m_Steps, feedsRow)))
            {
                for (std::size_t k = 0; k < m_Tensors; ++k)
                    m_Values[k].strides[0] = 1;
                ++m_Depth;
            }
            for (std::size_t k = 0; k < m_Tensors; ++k)
                m_Values[k].strides[m_Depth] = strides[k][axis];
            m_Sizes[m_Depth++] = m_Domain[axis];
        }
    }

    void Configure() override
    {
        for (std::size_t k = 0; k < m_Tensors; ++k)
            m_Values[k].strides = {};
        MergeLoops();
        m_Length = std::min(m_Sizes[0], m_BlockElements);
        m_RowsAtOnce = m_BlockElements / m_Length;
        for (std::size_t k = m_Tensors; k < m_Values.size(); ++k)
            m_Values[k].strides = {m_Values[k].isPerRow ? 0 : 1, m_Values[k].isPerRow ? 1 : m_Length};
        for (Step& step : m_Steps)
        {
            const auto isRun = [&](std::size_t k) {
                const auto& strides = m_Values[k].strides;
                return step.isPerRow ? strides[1] == 1 : strides[0] == 1 && strides[1] == m_Length;
            };
            const auto isRunOrScalar = [&](std::size_t k) {
                return isRun(k) || (m_Values[k].strides[0] | m_Values[k].strides[1]) == 0;
            };
            step.joinsRows = !step.reduces && m_Length == m_Sizes[0] && isRun(step.values[0]) &&
                             (isRun(step.values[1]) || isRun(step.values[2])) &&
                             std::ranges::all_of(step.values, isRunOrScalar);
        }
    }

    void RunBlock(const Addresses& addresses, Size rows, Size length) const
    {
        const auto at = [&](std::size_t k) { return reinterpret_cast<T*>(addresses[k]); };
        for (const Step& step : m_Steps)
        {
            const auto [result, a, b] = step.values;
            const auto rowStride = [&](std::size_t k) { return m_Values[k].strides[1]; };
            const auto repeats = [&](std::size_t k) { return m_Values[k].strides[step.joinsRows ? 1 : 0] == 0; };
            const Size own = step.isPerRow && !step.reduces ? 1 : length;
            step.function({step.joinsRows ? 1 : rows, step.joinsRows ? rows * own : own, at(result), rowStride(result),
                           at(a), rowStride(a), at(b), rowStride(b), repeats(a), repeats(b)});
        }
    }

    void Run() const override
    {
        Addresses starts; // Only what is written is read, here and below.
        const std::size_t inputs = m_Data.m_Inputs.size();
        for (std::size_t k = 0; k < m_Tensors; ++k)
            starts[k] = k < inputs ? const_cast<std::byte*>(Input<std::byte>(static_cast<unsigned>(k)))
                                   : Output<std::byte>(k - inputs);
        const Size pieces = m_Length == m_Sizes[0] ? 1 : DivideUp(m_Sizes[0], m_Length);
        const Size bands = m_Sizes[1] <= m_RowsAtOnce ? 1 : DivideUp(m_Sizes[1], m_RowsAtOnce);
        Size blocks = pieces * bands;
        for (unsigned level = 2; level < m_Depth; ++level)
            blocks *= m_Sizes[level];
        const double cycles =
            m_CyclesPerElement * static_cast<double>(std::min(m_RowsAtOnce, m_Sizes[1]) * (m_Length + 8));
        Split(blocks, cycles, [&](Size begin, Size end, unsigned thread) {
            Addresses at;
            for (std::size_t k = m_Tensors; k < m_Values.size(); ++k)
                at[k] = ThreadScratch(thread) + m_Values[k].buffer * m_BufferElements * ElementBytes;
            const auto countOf = [&](Size level) { return level == 0 ? pieces : level == 1 ? bands : m_Sizes[level]; };
            const auto stepOf = [&](Size level) { return level == 0 ? m_Length : level == 1 ? m_RowsAtOnce : 1; };
            std::array<Size, MaxNumOfTensorDimensions + 1> index = {};
            const auto move = [&](Size level, Size by) {
                index[level] += by;
                for (std::size_t k = 0; k < m_Tensors; ++k)
                    at[k] += by * m_Values[k].strides[level] * m_Values[k].elementBytes;
            };
            std::copy_n(starts.begin(), m_Tensors, at.begin());
            for (Size level = 0, rest = begin; rest > 0; rest /= countOf(level++))
                move(level, rest % countOf(level) * stepOf(level));
            for (Size block = begin;;)
            {
                RunBlock(at, std::min(m_RowsAtOnce, m_Sizes[1] - index[1]), std::min(m_Length, m_Sizes[0] - index[0]));
                if (++block == end)
                    return;
                Size level = 0;
                for (; index[level] + stepOf(level) >= m_Sizes[level]; ++level)
                    move(level, -index[level]);
                move(level, stepOf(level));
            }
        });
    }

    std::vector<Step> m_Steps;
    std::vector<Value> m_Values; ///< The inputs, the outputs, and then those in buffers.
    std::size_t m_Tensors = 0;   ///< How many are inputs or outputs.
    Size m_Buffers = 0;
    bool m_Reduces = false;
    double m_CyclesPerElement = 0;

    TensorShape m_Domain;
    Size m_BlockElements = 0;
    Size m_BufferElements = 0;
    std::array<Size, MaxNumOfTensorDimensions + 1> m_Sizes = {}; ///< Of the loops, innermost first.
    unsigned m_Depth = 0;
    // Of a block.
    Size m_Length = 0;
    Size m_RowsAtOnce = 0;
};

WorkloadPtr MakeGroup(const Setup& setup)
{
    return IsQuantizedLayer(setup.op.head) ? Make<GroupWorkload<ByteFunction>>(setup)
                                           : Make<GroupWorkload<FloatFunction>>(setup);
}

} // namespace

const WorkloadType workload::group = {.make = MakeGroup};

} // namespace ulna::cpu
