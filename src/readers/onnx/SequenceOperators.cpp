// Sequences of tensors. A program has only tensors, so a sequence is two: the elements of all its members in one
// vector, and a table of their shapes. The table is constant unless a loop that is not unrolled changes it.
#include "graph/Indexing.hpp"
#include "graph/Rearrange.hpp"
#include "readers/onnx/Operators.hpp"
#include "readers/onnx/RearrangeOperators.hpp"
#include "readers/onnx/Translator.hpp"
#include "tensor/Budget.hpp"
#include "tensor/Format.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

/// A row of the table is a rank, and that many sizes.
constexpr unsigned RowLength = 1 + MaxNumOfTensorDimensions;

class Sequence
{
public:
    /// An empty one.
    Sequence(GraphBuilder& builder, DataType type)
        : m_Builder(builder), m_Elements(builder.AddConstant({TensorShape{0}, type}, nullptr))
    {}

    /// The one in a call's first two inputs.
    explicit Sequence(const Call& call) : m_Builder(call.builder), m_Elements(call.Input(0))
    {
        const std::vector<std::int64_t> table = call.Integers(1);
        for (std::size_t row = 0; row < table.size(); row += RowLength)
            m_Shapes.push_back(compose::MakeShape({table.data() + row + 1, static_cast<std::size_t>(table[row])}));
    }

    std::int64_t Size() const { return std::ssize(m_Shapes); }

    /// Counts a negative position from the end. There are `extra` valid ones past the last member.
    std::int64_t Resolve(std::int64_t position, std::int64_t extra = 0) const
    {
        if (position < -Size() || position >= Size() + extra)
            Throw<LayerValidationException>("a sequence of {} tensors has no position {}", Size(), position);
        return position < 0 ? position + Size() : position;
    }

    std::vector<ValueId> Get(std::int64_t begin, std::int64_t end) const
    {
        std::vector<ValueId> members;
        for (std::int64_t k = begin, offset = OffsetOf(begin); k < end; offset += CountElements(k++))
        {
            const ValueId elements = compose::Narrow(m_Builder, m_Elements, 0, offset, CountElements(k));
            members.push_back(compose::Reshape(m_Builder, elements, m_Shapes[static_cast<std::size_t>(k)]));
        }
        return members;
    }

    /// Gives the two tensors of the sequence that has `members` in place of those from `begin` to `end`.
    Results Replace(std::int64_t begin, std::int64_t end, Span<ValueId> members) const
    {
        std::vector<ValueId> parts = {compose::Narrow(m_Builder, m_Elements, 0, 0, OffsetOf(begin))};
        std::vector<TensorShape> shapes(m_Shapes.begin(), m_Shapes.begin() + begin);
        for (const ValueId member : members)
        {
            parts.push_back(compose::Flatten(m_Builder, member));
            shapes.push_back(m_Builder.Shape(member));
        }
        parts.push_back(compose::Narrow(m_Builder, m_Elements, 0, OffsetOf(end), OffsetOf(Size()) - OffsetOf(end)));
        shapes.insert(shapes.end(), m_Shapes.begin() + end, m_Shapes.end());
        return {ConcatenateValues(m_Builder, parts, 0), MakeTable(shapes)};
    }

private:
    std::int64_t CountElements(std::int64_t position) const
    {
        return static_cast<std::int64_t>(m_Shapes[static_cast<std::size_t>(position)].GetNumElements());
    }

    std::int64_t OffsetOf(std::int64_t position) const
    {
        std::int64_t offset = 0;
        for (std::int64_t k = 0; k < position; ++k)
            offset += CountElements(k);
        return offset;
    }

    ValueId MakeTable(const std::vector<TensorShape>& shapes) const
    {
        std::vector<std::int64_t> table(shapes.size() * RowLength);
        for (std::size_t k = 0; k < shapes.size(); ++k)
        {
            table[k * RowLength] = shapes[k].GetNumDimensions();
            std::ranges::copy(shapes[k], &table[k * RowLength + 1]);
        }
        return m_Builder.AddConstant({compose::MakeShape({std::ssize(shapes), RowLength}), DataType::Signed64},
                                     table.data());
    }

    GraphBuilder& m_Builder;
    ValueId m_Elements;
    std::vector<TensorShape> m_Shapes;
};

Results MakeSequence(GraphBuilder& builder, DataType type, Span<ValueId> members)
{
    return Sequence(builder, type).Replace(0, 0, members);
}

// In these, a sequence takes up two of the call's inputs, or gives two results.

Results LowerEmpty(const Call& call) { return MakeSequence(call.builder, call.Type("dtype", DataType::Float32), {}); }

Results LowerConstruct(const Call& call)
{
    return MakeSequence(call.builder, call.builder.Type(call.Input(0)), call.AllInputs());
}

Results LowerSplitToSequence(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId value = call.Input(0);
    const unsigned axis = call.Axis(value, 0);
    std::vector<std::int64_t> sizes = call.Optional(1) ? call.Integers(1) : std::vector<std::int64_t>{1};
    PerAxis<bool> dropped = {};
    if (!call.Optional(1) || builder.Rank(call.Input(1)) == 0)
    {
        const std::int64_t each = sizes[0];
        // The standard ignores `keepdims` if a size is given, but ONNX Runtime does not, and PyTorch's unbind needs
        // that.
        dropped[axis] = each == 1 && !call.Flag("keepdims", true);
        if (each <= 0)
            Throw<LayerValidationException>("it cannot make parts of {} elements", each);
        budget::CheckLayers(static_cast<std::uint64_t>(builder.Shape(value)[axis] / each));
        sizes.clear();
        for (std::int64_t left = builder.Shape(value)[axis]; left > 0; left -= each)
            sizes.push_back(std::min(each, left));
    }
    std::vector<ValueId> parts = SplitAxis(builder, value, axis, sizes);
    for (ValueId& part : parts)
        part = compose::RemoveAxes(builder, part, dropped);
    return MakeSequence(builder, builder.Type(value), parts);
}

Results LowerInsert(const Call& call)
{
    const Sequence sequence(call);
    const std::int64_t position = call.Optional(3) ? sequence.Resolve(call.Integer(3), 1) : sequence.Size();
    return sequence.Replace(position, position, {call.Input(2)});
}

Results LowerErase(const Call& call)
{
    const Sequence sequence(call);
    const std::int64_t position = sequence.Resolve(call.Optional(2) ? call.Integer(2) : -1);
    return sequence.Replace(position, position + 1, {});
}

Results LowerAt(const Call& call)
{
    const Sequence sequence(call);
    const std::int64_t position = sequence.Resolve(call.Integer(2));
    return sequence.Get(position, position + 1);
}

Results LowerLength(const Call& call)
{
    return {compose::Integers(call.builder, {call.builder.Shape(call.Input(1))[0]}, {}, DataType::Signed64)};
}

Results LowerConcatFromSequence(const Call& call)
{
    const Sequence sequence(call);
    const std::vector<ValueId> members = sequence.Get(0, sequence.Size());
    if (members.empty())
        throw LayerValidationException("its sequence is empty");
    if (!call.Flag("new_axis"))
        return {ConcatenateValues(call.builder, members, call.Axis(members[0], std::nullopt))};
    const unsigned axis = compose::NormalizeAxis(call.Int("axis"), call.builder.Rank(members[0]) + 1);
    return {compose::Stack(call.builder, members, axis)};
}

enum class Kind
{
    Tensor,
    List,
};

Symbols AddInstruction(const Site& site, Results (*lower)(const Call&), Kind firstInput, Kind output)
{
    if ((firstInput == Kind::List) != site.Input(0).IsSequence())
        Throw<LayerValidationException>("its first input must be a {}",
                                        firstInput == Kind::List ? "sequence" : "tensor");
    std::vector<LocalId> inputs = site.Has(0) ? site.inputs[0].locals : std::vector{NoLocal};
    for (std::size_t k = 1; k < site.CountInputs(); ++k)
        inputs.push_back(site.Has(k) ? site.inputs[k].Tensor() : NoLocal);
    auto compute = [lower, form = static_cast<const Form&>(site)](GraphBuilder& builder,
                                                                  std::vector<std::optional<ValueId>> values) {
        return action::Compute::Results{lower({form, builder, std::move(values)})};
    };
    const std::string_view name = site.OutputName(0);
    const Symbol result = output == Kind::List ? site.routine.AddSequence(name) : site.routine.AddTensor(name);
    site.routine.Add({action::Compute{std::move(compute)}, std::move(inputs), result.locals, site.origin});
    return {result};
}

template <Results (*Lower)(const Call&), Kind FirstInput, Kind Output>
Symbols TranslateWithLists(const Site& site)
{
    return AddInstruction(site, Lower, FirstInput, Output);
}

} // namespace

Span<StructureEntry> SequenceOperators()
{
    using enum Kind;
    static const std::vector<StructureEntry> entries = {
        {"SequenceEmpty", TranslateWithLists<LowerEmpty, Tensor, List>},
        {"SequenceConstruct", TranslateWithLists<LowerConstruct, Tensor, List>},
        {"SplitToSequence", TranslateWithLists<LowerSplitToSequence, Tensor, List>},
        {"SequenceInsert", TranslateWithLists<LowerInsert, List, List>},
        {"SequenceErase", TranslateWithLists<LowerErase, List, List>},
        {"SequenceAt", TranslateWithLists<LowerAt, List, Tensor>},
        {"SequenceLength", TranslateWithLists<LowerLength, List, Tensor>},
        {"ConcatFromSequence", TranslateWithLists<LowerConcatFromSequence, List, Tensor>},
    };
    return entries;
}

} // namespace ulna::onnx
