#include "graph/program/TripCount.hpp"

#include <algorithm>
#include <cstring>

namespace ulna
{
namespace
{

class ConditionReader
{
public:
    ConditionReader(const SymGraph& graph, Span<ValueId> next) : m_Graph(graph), m_Uses(graph), m_Next(next) {}

    std::vector<CounterTest> Read(ValueId condition) const
    {
        // Real conditions have two or three terms, and a model's shared terms must not make the search endless.
        constexpr unsigned mostTerms = 16;
        std::vector<CounterTest> tests;
        std::vector<ValueId> terms = {condition};
        for (std::size_t k = 0; k < terms.size(); ++k)
        {
            const ValueId term = SkipReshapes(terms[k]);
            const SymNode* both = FindBinary(term, BinaryFunction::And);
            if (both && terms.size() < mostTerms)
                terms.insert(terms.end(), both->inputs.begin(), both->inputs.end());
            else if (const std::optional<CounterTest> test = ReadTest(term))
                tests.push_back(*test);
            else if (!StaysTrue(term))
                return {};
        }
        return tests;
    }

private:
    const SymNode* FindProducer(ValueId value) const
    {
        return m_Uses.Producer(value) == NoNode ? nullptr : &m_Graph.nodes[m_Uses.Producer(value)];
    }

    const SymNode* FindBinary(ValueId value, BinaryFunction function) const
    {
        const SymNode* node = FindProducer(value);
        const auto* binary = node ? node->operation.As<BinaryDescriptor>() : nullptr;
        return binary && binary->function == function ? node : nullptr;
    }

    ValueId SkipReshapes(ValueId value) const
    {
        for (const SymNode* node = FindProducer(value); node && node->Kind() == LayerKind::Reshape;
             node = FindProducer(value))
            value = node->inputs[0];
        return value;
    }

    /// Returns the value's index among the graph's inputs, if it is an input that becomes `next` in the next iteration.
    std::optional<std::size_t> FindInput(ValueId value, ValueId next) const
    {
        const auto index = static_cast<std::size_t>(std::ranges::find(m_Graph.inputs, value) - m_Graph.inputs.begin());
        return index < m_Next.size() && SkipReshapes(m_Next[index]) == next ? std::optional(index) : std::nullopt;
    }

    /// A term that no iteration changes must be true, or this iteration would not have started.
    bool StaysTrue(ValueId term) const
    {
        const ConstantPtr& constant = m_Graph.values[term].constant;
        return constant ? *static_cast<const std::uint8_t*>(constant->Read().get()) != 0
                        : FindInput(term, term).has_value();
    }

    std::optional<CounterTest::Integer> ReadInvariant(ValueId value) const
    {
        value = SkipReshapes(value);
        const DataType type = m_Graph.values[value].info.GetDataType();
        if (type != DataType::Signed32 && type != DataType::Signed64)
            return std::nullopt;
        if (const ConstantPtr& constant = m_Graph.values[value].constant)
            return {{std::nullopt, type, LoadCounter(constant->Read().get(), type)}};
        if (const SizeElements& elements = m_Graph.values[value].elements)
            return {{std::nullopt, type, elements->at(0)}};
        const std::optional<std::size_t> input = FindInput(value, value);
        return input ? std::optional(CounterTest::Integer{input, type}) : std::nullopt;
    }

    std::optional<CounterTest> ReadTest(ValueId term) const
    {
        const SymNode* node = FindProducer(term);
        const auto* compare = node ? node->operation.As<CompareDescriptor>() : nullptr;
        if (!compare || (compare->function != CompareFunction::Less && compare->function != CompareFunction::Greater))
            return std::nullopt;
        const std::size_t lower = compare->function == CompareFunction::Less ? 0 : 1;
        const ValueId sum = SkipReshapes(node->inputs[lower]);
        const SymNode* add = FindBinary(sum, BinaryFunction::Add);
        const std::optional<CounterTest::Integer> bound = ReadInvariant(node->inputs[1 - lower]);
        for (std::size_t side = 0; add && bound && side < 2; ++side)
        {
            const std::optional<std::size_t> counter = FindInput(SkipReshapes(add->inputs[side]), sum);
            const std::optional<CounterTest::Integer> step = ReadInvariant(add->inputs[1 - side]);
            if (counter && step && step->size.IsConstant() && step->size > 0)
                return {{{counter, bound->type}, *bound, step->size.Pin()}};
        }
        return std::nullopt;
    }

    const SymGraph& m_Graph;
    Uses m_Uses;
    Span<ValueId> m_Next;
};

} // namespace

std::vector<CounterTest> FindCounterTests(const SymGraph& graph, ValueId condition, Span<ValueId> next)
{
    return ConditionReader(graph, next).Read(condition);
}

std::uint64_t CountFurtherTrips(std::int64_t counter, std::int64_t bound, std::int64_t step)
{
    if (counter >= bound)
        return 0;
    // The distance may not fit a signed integer.
    const std::uint64_t distance = static_cast<std::uint64_t>(bound) - static_cast<std::uint64_t>(counter);
    return (distance - 1) / static_cast<std::uint64_t>(step);
}

std::int64_t LoadCounter(const void* memory, DataType type)
{
    const auto load = [memory](auto number) {
        std::memcpy(&number, memory, sizeof number);
        return std::int64_t{number};
    };
    return type == DataType::Signed32 ? load(std::int32_t{}) : load(std::int64_t{});
}

} // namespace ulna
