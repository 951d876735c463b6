// Sequences of tensors. A program has only tensors, so a sequence is three:
//
//     elements   those of all its members, in order, in one vector
//     table      int64, with a row for each member: the index of its first element, its rank, and its sizes
//     totals     int64: how many members and how many elements there are
//
// The last two follow from the sizes unless a loop that is not unrolled changes them. Appending is a Concat onto each
// of the first two, which such a loop does in place, and only the totals are read for it.
#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/compose/Term.hpp"
#include "readers/onnx/Translator.hpp"
#include "readers/onnx/ops/Operators.hpp"
#include "readers/onnx/ops/Rearrange.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

using compose::Term;

constexpr unsigned RowLength = 2 + MaxNumOfTensorDimensions;
/// The inputs of a call whose first is a sequence.
enum SequenceInput : std::size_t
{
    ElementsInput,
    TableInput,
    TotalsInput,
    FirstOtherInput,
};

/// A row of the table, but for its first entry.
std::vector<Dim> EncodeShape(const SymShape& shape)
{
    std::vector<Dim> entries(RowLength - 1);
    entries[0] = shape.GetNumDimensions();
    std::ranges::copy(shape, entries.begin() + 1);
    return entries;
}

SymShape DecodeShape(const Dim* entries)
{
    return compose::MakeShape({entries + 1, static_cast<std::size_t>(entries[0].Pin())});
}

Term Int64s(GraphBuilder& builder, Span<Dim> values)
{
    return {builder, compose::Integers(builder, values, {values.size()}, DataType::Signed64)};
}

Term CountMembers(GraphBuilder& builder, ValueId totals) { return Term(builder, totals).Narrow(0, 0, 1).Reshape({}); }

Term AsPosition(GraphBuilder& builder, ValueId value)
{
    const SymInfo info = builder.Info(value);
    if ((info.GetDataType() != DataType::Signed32 && info.GetDataType() != DataType::Signed64) ||
        info.GetNumElements() != 1)
        Throw<LayerValidationException>("its position must be one int32 or int64, but is {}", info);
    return Term(builder, value).As(DataType::Signed64).Reshape({});
}

/// Reads the whole table, for the operators that need every member's shape.
class Sequence
{
public:
    /// An empty one.
    Sequence(GraphBuilder& builder, DataType type)
        : m_Builder(builder), m_Elements(builder.AddConstant({TensorShape{0}, type}, nullptr))
    {}

    explicit Sequence(const Call& call) : m_Builder(call.builder), m_Elements(call.Input(ElementsInput))
    {
        const std::vector<Dim> table = call.Sizes(TableInput);
        for (std::size_t row = 0; row < table.size(); row += RowLength)
            m_Shapes.push_back(DecodeShape(&table[row + 1]));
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
        Dim offset = OffsetOf(begin);
        for (std::int64_t k = begin; k < end; offset += CountElements(k++))
        {
            const ValueId elements = compose::Narrow(m_Builder, m_Elements, 0, offset, CountElements(k));
            members.push_back(compose::Reshape(m_Builder, elements, m_Shapes[static_cast<std::size_t>(k)]));
        }
        return members;
    }

    /// The members along a new first axis, if they have one shape. That takes one layer, however many they are.
    std::optional<Term> Stack() const
    {
        const auto isAlike = [&](const SymShape& shape) { return Same(shape, m_Shapes[0]); };
        if (!std::ranges::all_of(m_Shapes, isAlike) || m_Shapes[0].IsEmpty() ||
            m_Shapes[0].GetNumDimensions() == MaxNumOfTensorDimensions)
            return std::nullopt;
        SymShape shape = {Size()};
        for (const Dim& size : m_Shapes[0])
            shape.Append(size);
        return Term(m_Builder, m_Elements).Reshape(shape);
    }

    /// Gives the three tensors of a sequence whose elements lie in order already.
    static Results Describe(GraphBuilder& builder, ValueId elements, const std::vector<SymShape>& shapes)
    {
        return {elements, MakeTable(builder, shapes),
                Int64s(builder, {std::ssize(shapes), builder.Shape(elements)[0]}).Id()};
    }

    /// Gives the three tensors of the sequence that has `members` in place of those from `begin` to `end`.
    Results Replace(std::int64_t begin, std::int64_t end, Span<ValueId> members) const
    {
        std::vector<ValueId> parts = {compose::Narrow(m_Builder, m_Elements, 0, 0, OffsetOf(begin))};
        std::vector<SymShape> shapes(m_Shapes.begin(), m_Shapes.begin() + begin);
        for (const ValueId member : members)
        {
            parts.push_back(compose::Flatten(m_Builder, member));
            shapes.push_back(m_Builder.Shape(member));
        }
        parts.push_back(compose::Narrow(m_Builder, m_Elements, 0, OffsetOf(end), OffsetOf(Size()) - OffsetOf(end)));
        shapes.insert(shapes.end(), m_Shapes.begin() + end, m_Shapes.end());
        return Describe(m_Builder, ConcatenateValues(m_Builder, parts, 0), shapes);
    }

private:
    Dim CountElements(std::int64_t position) const
    {
        return m_Shapes[static_cast<std::size_t>(position)].GetNumElements();
    }

    Dim OffsetOf(std::int64_t position) const
    {
        Dim offset = 0;
        for (std::int64_t k = 0; k < position; ++k)
            offset += CountElements(k);
        return offset;
    }

    static ValueId MakeTable(GraphBuilder& builder, const std::vector<SymShape>& shapes)
    {
        std::vector<Dim> table(shapes.size() * RowLength);
        Dim offset = 0;
        for (std::size_t k = 0; k < shapes.size(); offset += shapes[k++].GetNumElements())
        {
            table[k * RowLength] = offset;
            std::ranges::copy(EncodeShape(shapes[k]), &table[k * RowLength + 1]);
        }
        return compose::Integers(builder, table, {shapes.size(), RowLength}, DataType::Signed64);
    }

    GraphBuilder& m_Builder;
    ValueId m_Elements;
    std::vector<SymShape> m_Shapes;
};

Results MakeSequence(GraphBuilder& builder, DataType type, Span<ValueId> members)
{
    return Sequence(builder, type).Replace(0, 0, members);
}

// In these, a sequence takes up three of the call's inputs, or gives three results.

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
    std::vector<Dim> sizes = call.Optional(1) ? call.Sizes(1) : std::vector<Dim>{1};
    PerAxis<bool> dropped = {};
    if (!call.Optional(1) || builder.Rank(call.Input(1)) == 0)
    {
        const Dim each = sizes[0];
        // The standard ignores `keepdims` if a size is given, but ONNX Runtime does not, and PyTorch's unbind needs
        // that.
        dropped[axis] = each == 1 && !call.Flag("keepdims", true);
        if (each <= 0)
            Throw<LayerValidationException>("it cannot make parts of {} elements", each);
        budget::CheckLayers(static_cast<std::uint64_t>(builder.Shape(value)[axis].Hint() / each.Hint()));
        sizes.clear();
        for (Dim left = builder.Shape(value)[axis]; left > 0; left -= each)
            sizes.push_back(MinOf(each, left));
    }
    // Equal parts take one transpose, however many they are.
    const std::int64_t count = std::ssize(sizes);
    const auto isAlike = [&](const Dim& size) { return Same(size, sizes[0]); };
    if (count > 0 && std::ranges::all_of(sizes, isAlike) && sizes[0] > 0 && builder.Shape(value)[axis] % count == 0 &&
        builder.Shape(value)[axis] / count == sizes[0])
    {
        const Term whole(builder, value);
        const SymShape member =
            builder.Shape(compose::RemoveAxes(builder, whole.Narrow(axis, 0, sizes[0]).Id(), dropped));
        const SymShape split = compose::MakeShape({compose::Extent(whole.Shape(), 0, axis), count,
                                                   compose::Extent(whole.Shape(), axis, whole.Rank()) / count});
        return Sequence::Describe(builder, whole.Reshape(split).MoveAxis(1, 0).Flatten().Id(),
                                  std::vector(sizes.size(), member));
    }
    std::vector<ValueId> parts = SplitAxis(builder, value, axis, sizes);
    for (ValueId& part : parts)
        part = compose::RemoveAxes(builder, part, dropped);
    return MakeSequence(builder, builder.Type(value), parts);
}

Results LowerInsert(const Call& call)
{
    const Sequence sequence(call);
    const std::int64_t position = sequence.Resolve(call.Integer(FirstOtherInput + 1), 1);
    return sequence.Replace(position, position, {call.Input(FirstOtherInput)});
}

Results LowerErase(const Call& call)
{
    const Sequence sequence(call);
    const std::int64_t position = sequence.Resolve(call.Optional(FirstOtherInput) ? call.Integer(FirstOtherInput) : -1);
    return sequence.Replace(position, position + 1, {});
}

/// It reads only the member's shape, and not its position, so a loop over members of equal shape reuses its plans.
Results LowerAt(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId elements = call.Input(ElementsInput);
    const ValueId table = call.Input(TableInput);
    const Term position = AsPosition(builder, call.Input(FirstOtherInput));
    const Dim size = builder.Shape(table)[0];
    const auto refuse = [&] {
        Throw<LayerValidationException>("a sequence of {} tensors has no position {}", size,
                                        call.Integer(FirstOtherInput));
    };
    if (size == 0)
        refuse();
    const Term inside = position.Apply(BinaryFunction::Max, position.FromSize(-size))
                            .Apply(BinaryFunction::Min, position.FromSize(size - 1));
    const Term row(builder, compose::Take(builder, table, inside.Id(), {.negative = NegativeIndex::FromEnd}));
    const Term isValid = inside.Is(CompareFunction::Equal, position).As(DataType::Signed64).Reshape({1});
    // At a constant position, where the member starts is read too, so that it is a slice.
    const Term first = row.Narrow(0, 0, 1);
    std::vector<Term> wanted = {isValid, row.Narrow(0, 1, RowLength - 1)};
    if (builder.GetConstant(position.Id()))
        wanted.push_back(first);
    const std::vector<Dim> entries = builder.ReadSizes(compose::Concatenate(wanted, 0).Id());
    if (entries[0] == 0)
        refuse();

    const SymShape shape = DecodeShape(&entries[1]);
    const Dim count = compose::CountElements(shape, 0, shape.GetNumDimensions());
    if (entries.size() > RowLength)
        return {Term(builder, elements).Narrow(0, entries.back(), count).Reshape(shape).Id()};
    return {compose::Reshape(builder, compose::Take(builder, elements, (first + first.Count(count)).Id()), shape)};
}

Results LowerConcatFromSequence(const Call& call)
{
    const Sequence sequence(call);
    if (sequence.Size() == 0)
        throw LayerValidationException("its sequence is empty");
    const bool addsAxis = call.Flag("new_axis");
    const ValueId front = sequence.Get(0, 1)[0];
    const unsigned axis = compose::NormalizeAxis(call.Int("axis"), call.builder.Rank(front) + (addsAxis ? 1 : 0));
    if (const std::optional<Term> stack = sequence.Stack())
    {
        const Term moved = stack->MoveAxis(0, axis);
        if (addsAxis)
            return {moved.Id()};
        SymShape shape = call.builder.Shape(front);
        shape[axis] = compose::CountElements(moved.Shape(), axis, axis + 2);
        return {moved.Reshape(shape).Id()};
    }
    budget::CheckLayers(static_cast<std::uint64_t>(sequence.Size()));
    const std::vector<ValueId> members = sequence.Get(0, sequence.Size());
    return {addsAxis ? compose::Stack(call.builder, members, axis) : ConcatenateValues(call.builder, members, axis)};
}

enum class Kind
{
    Tensor,
    List,
};

void RequireFirstInput(const Site& site, Kind kind)
{
    if ((kind == Kind::List) != site.Input(0).IsSequence())
        Throw<LayerValidationException>("its first input must be a {}", kind == Kind::List ? "sequence" : "tensor");
}

Symbol AddInstruction(const Site& site, RoutineMaker& routine, const Symbols& given, Results (*lower)(const Call&),
                      Kind output)
{
    std::vector<LocalId> inputs = site.Has(0) ? given[0].locals : std::vector{NoLocal};
    for (std::size_t k = 1; k < site.CountInputs(); ++k)
        inputs.push_back(site.Has(k) ? given[k].Tensor() : NoLocal);
    auto compute = [lower, attrs = static_cast<const NodeAttributes&>(site)](GraphBuilder& builder,
                                                                             OptionalValues values) {
        return action::Compute::Results{lower({attrs, builder, std::move(values)})};
    };
    const std::string_view name = site.OutputName(0);
    Symbol result = output == Kind::List ? routine.AddSequence(name) : routine.AddTensor(name);
    routine.Add({action::Compute{std::move(compute)}, std::move(inputs), result.locals, site.origin});
    return result;
}

template <Results (*Lower)(const Call&), Kind FirstInput, Kind Output>
Symbols TranslateWithLists(const Site& site)
{
    RequireFirstInput(site, FirstInput);
    return {AddInstruction(site, site.routine, site.inputs, Lower, Output)};
}

Symbols TranslateLength(const Site& site)
{
    RequireFirstInput(site, Kind::List);
    return {site.routine.Compute(
        site.origin, {site.inputs[0].locals[TotalsInput]},
        [](GraphBuilder& builder, Span<ValueId> totals) { return CountMembers(builder, totals[0]).Id(); })};
}

/// Each Concat is a separate instruction, so that the engine can extend the tensor in place. See
/// graph/program/Growth.hpp.
Symbol Append(RoutineMaker& routine, const OriginPtr& origin, const Symbol& sequence, const Symbol& member)
{
    const auto flatten = [](GraphBuilder& builder, Span<ValueId> value) { return compose::Flatten(builder, value[0]); };
    const auto makeRow = [](GraphBuilder& builder, Span<ValueId> totalsAndMember) {
        const Term first = Term(builder, totalsAndMember[0]).Narrow(0, 1, 1);
        const Term shape = Int64s(builder, EncodeShape(builder.Shape(totalsAndMember[1])));
        return compose::Concatenate({first, shape}, 0).InsertAxis(0).Id();
    };
    const auto count = [](GraphBuilder& builder, Span<ValueId> totalsAndElements) {
        return (Term(builder, totalsAndElements[0]) + Int64s(builder, {1, builder.Shape(totalsAndElements[1])[0]}))
            .Id();
    };
    const auto join = [](GraphBuilder& builder, Span<ValueId> parts) { return ConcatenateValues(builder, parts, 0); };

    const LocalId totals = sequence.locals[TotalsInput];
    const LocalId elements = routine.Compute(origin, {member.Tensor()}, flatten).Tensor();
    const LocalId row = routine.Compute(origin, {totals, member.Tensor()}, makeRow).Tensor();
    return {ListLocals({routine.Compute(origin, {sequence.locals[ElementsInput], elements}, join),
                        routine.Compute(origin, {sequence.locals[TableInput], row}, join),
                        routine.Compute(origin, {totals, elements}, count)})};
}

Symbols TranslateInsert(const Site& site)
{
    RequireFirstInput(site, Kind::List);
    if (!site.Has(2))
        return {Append(site.routine, site.origin, site.inputs[0], site.Input(1))};

    // A loop that inserts at its counter appends, too.
    const auto isAtEnd = [](GraphBuilder& builder, Span<ValueId> totalsAndPosition) {
        const Term position = AsPosition(builder, totalsAndPosition[1]);
        return position.Is(CompareFunction::Equal, CountMembers(builder, totalsAndPosition[0])).Id();
    };
    const auto makeBranch = [&](bool appends) {
        RoutineMaker branch(site.routine.GetTranslation());
        const Symbols given = branch.AddInputs(site.inputs);
        const Symbol result = appends ? Append(branch, site.origin, given[0], given[1])
                                      : AddInstruction(site, branch, given, LowerInsert, Kind::List);
        return std::move(branch).Finish({result});
    };
    const Symbol condition =
        site.routine.Compute(site.origin, {site.inputs[0].locals[TotalsInput], site.inputs[2].Tensor()}, isAtEnd);
    std::vector<LocalId> inputs = ListLocals(site.inputs);
    inputs.insert(inputs.begin(), condition.Tensor());
    const Symbol result = site.routine.AddSequence(site.OutputName(0));
    site.routine.Add({action::Branch{makeBranch(true), makeBranch(false)}, inputs, result.locals, site.origin});
    return {result};
}

} // namespace

Span<StructureEntry> SequenceOperators()
{
    using enum Kind;
    static const std::vector<StructureEntry> entries = {
        {"SequenceEmpty", TranslateWithLists<LowerEmpty, Tensor, List>},
        {"SequenceConstruct", TranslateWithLists<LowerConstruct, Tensor, List>},
        {"SplitToSequence", TranslateWithLists<LowerSplitToSequence, Tensor, List>},
        {"SequenceInsert", TranslateInsert},
        {"SequenceErase", TranslateWithLists<LowerErase, List, List>},
        {"SequenceAt", TranslateWithLists<LowerAt, List, Tensor>},
        {"SequenceLength", TranslateLength},
        {"ConcatFromSequence", TranslateWithLists<LowerConcatFromSequence, List, Tensor>},
    };
    return entries;
}

} // namespace ulna::onnx
