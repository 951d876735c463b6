// If, Loop and Scan. A routine sees only its inputs, so what a subgraph captures is passed to it.
#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Term.hpp"
#include "readers/onnx/Translator.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

using Values = Span<ValueId>;

Symbols Chain(Span<Symbols> lists)
{
    Symbols all;
    for (const Symbols& list : lists)
        all.insert(all.end(), list.begin(), list.end());
    return all;
}

Symbols Part(const Symbols& symbols, std::size_t begin, std::size_t end)
{
    return {symbols.begin() + static_cast<std::ptrdiff_t>(begin), symbols.begin() + static_cast<std::ptrdiff_t>(end)};
}

/// The same symbols without their constants, for places that may hold other values in other iterations or branches.
Symbols AsVarying(Symbols symbols)
{
    for (Symbol& symbol : symbols)
    {
        if (symbol.constant && !FindDataType(symbol.constant->type))
            Throw<UnimplementedException>("it passes on {} tensors", GetTypeName(symbol.constant->type));
        symbol.constant.reset();
    }
    return symbols;
}

void RequireAlike(const char* what, const Symbols& a, const Symbols& b)
{
    const auto count = [](const Symbol& symbol) { return symbol.locals.size(); };
    if (!std::ranges::equal(a, b, {}, count, count))
        Throw<LayerValidationException>("{} differ in their number, or in which are sequences", what);
}

Symbols TranslateIf(const Site& site)
{
    std::vector<Symbols> results;
    const auto makeBranch = [&](const char* name) {
        RoutineMaker branch(site.routine.GetTranslation());
        const Captures captures = {site.captures.names, branch.AddInputs(site.captures.symbols)};
        results.push_back(AsVarying(TranslateGraph(branch, site.setting, site.Subgraph(name), {}, captures)));
        return std::move(branch).Finish(results.back());
    };
    const action::Branch branch = {makeBranch("then_branch"), makeBranch("else_branch")};
    RequireAlike("the outputs of its branches", results[0], results[1]);
    std::vector<LocalId> inputs = ListLocals(site.captures.symbols);
    inputs.insert(inputs.begin(), site.Input(0).Tensor());
    Symbols outputs = site.routine.AddLike(results[0]);
    site.routine.Add({branch, std::move(inputs), ListLocals(outputs), site.origin});
    return outputs;
}

template <typename T>
Symbol AddScalar(RoutineMaker& routine, ElementType type, T value)
{
    return {routine.AddConstant({}, {type, MakeConstant({TensorShape(), GetDataType(type)}, &value)}).locals};
}

/// A scan output: one result of a loop's body, whose values from all iterations are stacked along a new first axis.
struct Collection
{
    /// The declared type of one iteration's value. It gives the result's shape if there are no iterations.
    TensorSpec declared = {};
    bool lastFirst = false;
};

Symbol StartCollection(RoutineMaker& routine, const OriginPtr& origin, const TensorSpec& declared)
{
    return routine.Compute(origin, {}, [declared](GraphBuilder& builder, Values /*inputs*/) {
        TensorShape shape = {0};
        for (unsigned axis = 0; axis < declared.info.GetNumDimensions(); ++axis)
            shape.Append(declared.IsOpen(axis) ? 0 : declared.info.GetShape()[axis]);
        return builder.AddConstant({shape, declared.info.GetDataType()}, nullptr);
    });
}

/// The Concat is a separate instruction, so that the engine can extend the stack in place. See
/// graph/program/Growth.hpp.
Symbol Collect(RoutineMaker& body, const OriginPtr& origin, const Symbol& stack, const Symbol& item, bool lastFirst)
{
    const Symbol row = body.Compute(origin, {item.Tensor()}, [](GraphBuilder& builder, Values value) {
        return compose::InsertAxis(builder, value[0], 0);
    });
    const auto join = [lastFirst](GraphBuilder& builder, Values parts) {
        const bool isFirstTrip = builder.Shape(parts[lastFirst ? 1 : 0])[0] == 0;
        return isFirstTrip ? parts[lastFirst ? 0 : 1] : builder.Add(ConcatDescriptor{0}, parts);
    };
    return body.Compute(origin, lastFirst ? ListLocals({row, stack}) : ListLocals({stack, row}), join);
}

/// In the first iteration of a loop with a fixed trip count, checks that its iterations and its scan outputs will stay
/// within the limits. The inputs are the iteration number, the trip count, and the values that the iteration collects.
ValueId CheckCountedLoop(GraphBuilder& builder, Values inputs)
{
    if (!builder.GetConstant(inputs[0]) || !builder.GetConstant(inputs[1]) || builder.ReadIntegers(inputs[0])[0] != 0)
        return inputs[0];
    const auto trips = static_cast<std::uint64_t>(builder.ReadIntegers(inputs[1]).at(0));
    budget::CheckLoopTrips(trips);
    std::uint64_t bytes = 0;
    for (std::size_t k = 2; k < inputs.size(); ++k)
    {
        const std::uint64_t item = builder.Info(inputs[k]).Hint().GetNumBytes();
        bytes += item > ~bytes / trips ? ~bytes : item * trips;
    }
    budget::CheckMemory(bytes);
    return inputs[0];
}

bool IsConstantTrue(const Symbol& symbol)
{
    const ConstantPtr constant = symbol.constant ? symbol.constant->constant : nullptr;
    return constant && symbol.constant->type == ElementType::Bool && constant->GetInfo().GetNumElements() == 1 &&
           *static_cast<const std::uint8_t*>(constant->Read().get()) != 0;
}

/// What Loop and Scan share. The loop continues while fewer than `count` iterations are done and `goOn` is true.
struct Iteration
{
    Symbol count; ///< It may be left out.
    Symbol goOn;
    Symbols states;
    Symbols fixed; ///< What every trip reads unchanged.
    std::vector<Collection> collections;
};

/// Adds a loop's body. Given the iteration number and the loop's values, it returns `goOn`, the new states and the
/// items to collect. A body that cannot end the loop returns the `goOn` that it was given.
using AddTrip = std::function<Symbols(RoutineMaker& body, const Symbol& trip, const Iteration& seen)>;

std::size_t MakeLoopCondition(Translation& translation, const OriginPtr& origin, const Symbols& values)
{
    RoutineMaker routine(translation);
    const Symbols given = routine.AddInputs(values);
    const auto test = [](GraphBuilder& builder, Values tripGoOnCount) {
        if (tripGoOnCount.size() == 2)
            return tripGoOnCount[1];
        const ValueId below = compose::Compare(builder, CompareFunction::Less, tripGoOnCount[0], tripGoOnCount[2]);
        return compose::Binary(builder, BinaryFunction::And, below, tripGoOnCount[1]);
    };
    const Symbol result = routine.Compute(origin, ListLocals(Part(given, 0, 3)), test);
    return std::move(routine).Finish({result});
}

/// Gives the last states, and then the collections.
Symbols AddLoop(RoutineMaker& routine, const OriginPtr& origin, const Iteration& loop, const AddTrip& addTrip)
{
    const Symbols counters = {AddScalar(routine, ElementType::Int64, std::int64_t{0}),
                              loop.goOn.locals.empty() ? AddScalar(routine, ElementType::Bool, true) : loop.goOn,
                              loop.count};
    Symbols stacks;
    for (const Collection& collection : loop.collections)
        stacks.push_back(StartCollection(routine, origin, collection.declared));
    const Symbols values = Chain({AsVarying(counters), AsVarying(loop.states), stacks, loop.fixed});
    const std::size_t firstState = counters.size();
    const std::size_t firstStack = firstState + loop.states.size();
    const std::size_t firstFixed = firstStack + stacks.size();

    RoutineMaker body(routine.GetTranslation());
    Symbols seen = body.AddInputs(values);
    const Symbols states = Part(seen, firstState, firstStack);
    const Symbols results =
        AsVarying(addTrip(body, seen[0], {seen[2], seen[1], states, Part(seen, firstFixed, seen.size()), {}}));
    RequireAlike("the values that its body takes and gives", states, Part(results, 1, 1 + states.size()));
    if (!loop.count.locals.empty() && results[0].locals == seen[1].locals)
    {
        const Symbols items = Part(results, 1 + states.size(), results.size());
        body.Compute(origin, ListLocals(Chain({{seen[0], seen[2]}, items})), CheckCountedLoop);
    }
    seen[0] = body.Compute(origin, seen[0].locals, [](GraphBuilder& builder, Values trip) {
        return compose::Binary(builder, BinaryFunction::Add, trip[0],
                               compose::Scalar(builder, builder.Info(trip[0]), 1));
    });
    seen[1] = {{results[0].Tensor()}};
    for (std::size_t k = 0; k < states.size(); ++k)
        seen[firstState + k] = results[1 + k];
    for (std::size_t k = 0; k < stacks.size(); ++k)
    {
        Symbol& stack = seen[firstStack + k];
        stack = Collect(body, origin, stack, results[1 + states.size() + k], loop.collections[k].lastFirst);
    }

    const action::Loop action = {MakeLoopCondition(routine.GetTranslation(), origin, values),
                                 std::move(body).Finish(seen)};
    const Symbols outputs = routine.AddLike(values);
    routine.Add({action, ListLocals(values), ListLocals(outputs), origin});
    return Part(outputs, firstState, firstFixed);
}

/// Of a body's outputs from `first` on.
std::vector<Collection> ListCollections(const FileGraph& body, std::size_t first)
{
    if (body.outputs.size() < first)
        Throw<LayerValidationException>("its body must have at least {} outputs, but has {}", first,
                                        body.outputs.size());
    std::vector<Collection> collections;
    for (std::size_t k = first; k < body.outputs.size(); ++k)
        collections.push_back({body.outputs[k].spec});
    return collections;
}

Symbols TranslateLoop(const Site& site)
{
    const FileGraph& graph = site.Subgraph("body");
    const Symbols states = Part(site.inputs, std::min<std::size_t>(2, site.CountInputs()), site.CountInputs());
    const auto addTrip = [&](RoutineMaker& body, const Symbol& trip, const Iteration& seen) {
        Symbols inputs = Chain({{trip, seen.goOn}, seen.states});
        // Exporters declare the first two inputs as scalars or as one-element vectors, and rely on the declared shape.
        for (std::size_t k = 0; k < std::min<std::size_t>(2, graph.inputs.size()); ++k)
        {
            const TensorShape shape =
                graph.inputs[k].spec.info.GetNumDimensions() == 1 ? TensorShape{1} : TensorShape();
            inputs[k] = body.Compute(site.origin, {inputs[k].Tensor()}, [shape](GraphBuilder& builder, Values value) {
                return compose::Reshape(builder, value[0], shape);
            });
        }
        Symbols results = TranslateGraph(body, site.setting, graph, inputs, {site.captures.names, seen.fixed});
        // An iteration starts only if the condition is true, so passing it on or returning true cannot end the loop.
        if (results[0].locals == inputs[1].locals || IsConstantTrue(results[0]))
            results[0] = seen.goOn;
        return results;
    };
    const Iteration loop = {site.Input(0), site.Input(1), states, site.captures.symbols,
                            ListCollections(graph, 1 + states.size())};
    if (loop.count.IsSequence() || loop.goOn.IsSequence())
        throw LayerValidationException("its count and its condition must be tensors");
    return AddLoop(site.routine, site.origin, loop, addTrip);
}

/// An input that a scan takes one slice of on each trip.
struct Scanned
{
    Symbol symbol;
    std::int64_t axis = 0;
    bool lastFirst = false;
};

/// From the states and then the slices, gives the states and then the items to collect.
using AddStep = std::function<Symbols(RoutineMaker& body, const Symbols& inputs, const Symbols& fixed)>;

ValueId CountSlices(GraphBuilder& builder, Values tensors, const std::vector<Scanned>& scanned)
{
    std::vector<Dim> counts;
    for (std::size_t k = 0; k < tensors.size(); ++k)
        counts.push_back(builder.Shape(tensors[k])[compose::NormalizeAxis(scanned[k].axis, builder.Rank(tensors[k]))]);
    if (std::ranges::count(counts, counts[0]) != std::ssize(counts))
        Throw<LayerValidationException>("its inputs have different lengths: {}", Join(counts));
    return compose::Integers(builder, {counts[0]}, {}, DataType::Signed64);
}

ValueId TakeSlice(GraphBuilder& builder, ValueId tensor, ValueId trip, const Scanned& scanned)
{
    const unsigned axis = compose::NormalizeAxis(scanned.axis, builder.Rank(tensor));
    if (scanned.lastFirst)
    {
        const ValueId last = compose::Term(builder, trip).FromSize(builder.Shape(tensor)[axis] - 1).Id();
        trip = compose::Binary(builder, BinaryFunction::Sub, last, trip);
    }
    return compose::Take(builder, tensor, trip, {axis});
}

/// `loop` has neither a count nor a condition, and `scanned` is not empty.
Symbols AddScan(RoutineMaker& routine, const OriginPtr& origin, Iteration loop, const std::vector<Scanned>& scanned,
                const AddStep& addStep)
{
    const std::size_t firstScanned = loop.fixed.size();
    std::vector<LocalId> tensors;
    for (const Scanned& input : scanned)
    {
        tensors.push_back(input.symbol.Tensor());
        loop.fixed.push_back(input.symbol);
    }
    loop.count = routine.Compute(origin, tensors, [scanned](GraphBuilder& builder, Values values) {
        return CountSlices(builder, values, scanned);
    });
    return AddLoop(routine, origin, loop, [&](RoutineMaker& body, const Symbol& trip, const Iteration& seen) {
        Symbols inputs = seen.states;
        for (std::size_t k = 0; k < scanned.size(); ++k)
        {
            inputs.push_back(body.Compute(origin, {seen.fixed[firstScanned + k].Tensor(), trip.Tensor()},
                                          [input = scanned[k]](GraphBuilder& builder, Values tensorAndTrip) {
                                              return TakeSlice(builder, tensorAndTrip[0], tensorAndTrip[1], input);
                                          }));
        }
        return Chain({{seen.goOn}, addStep(body, inputs, Part(seen.fixed, 0, firstScanned))});
    });
}

/// An attribute with one entry for each scanned input or collection, all 0 by default.
std::vector<std::int64_t> ReadEach(const NodeAttributes& attrs, const char* name, std::size_t count)
{
    std::vector<std::int64_t> values = attrs.HasAttribute(name) ? attrs.Ints(name) : std::vector<std::int64_t>(count);
    if (values.size() != count)
        Throw<LayerValidationException>("the attribute '{}' must have {} entries", name, count);
    return values;
}

/// Scan without a batch axis, as it has been since opset 9.
Symbols AddPlainScan(const Site& site, RoutineMaker& routine, const Symbols& inputs, const Symbols& captured)
{
    const FileGraph& graph = site.Subgraph("body");
    const auto scans = static_cast<std::size_t>(site.Int("num_scan_inputs"));
    if (scans == 0 || scans > inputs.size())
        Throw<LayerValidationException>("it cannot scan {} of its {} inputs", site.Int("num_scan_inputs"),
                                        inputs.size());
    const std::size_t states = inputs.size() - scans;

    const auto inputAxes = ReadEach(site, "scan_input_axes", scans);
    const auto inputDirections = ReadEach(site, site.opset < 9 ? "directions" : "scan_input_directions", scans);
    std::vector<Scanned> scanned(scans);
    for (std::size_t k = 0; k < scans; ++k)
        scanned[k] = {inputs[states + k], inputAxes[k], inputDirections[k] != 0};

    Iteration loop = {{}, {}, Part(inputs, 0, states), captured, ListCollections(graph, states)};
    const auto outputAxes = ReadEach(site, "scan_output_axes", loop.collections.size());
    const auto outputDirections = ReadEach(site, "scan_output_directions", loop.collections.size());
    for (std::size_t k = 0; k < loop.collections.size(); ++k)
        loop.collections[k].lastFirst = outputDirections[k] != 0;

    Symbols outputs = AddScan(routine, site.origin, loop, scanned,
                              [&](RoutineMaker& body, const Symbols& step, const Symbols& fixed) {
                                  return TranslateGraph(body, site.setting, graph, step, {site.captures.names, fixed});
                              });
    for (std::size_t k = 0; k < outputAxes.size(); ++k)
    {
        outputs[states + k] = routine.Compute(site.origin, outputs[states + k].locals,
                                              [axis = outputAxes[k]](GraphBuilder& builder, Values stack) {
                                                  return compose::Term(builder, stack[0]).MoveAxis(0, axis).Id();
                                              });
    }
    return outputs;
}

Symbols TranslateScan(const Site& site)
{
    if (site.opset >= 9)
        return AddPlainScan(site, site.routine, site.inputs, site.captures.symbols);

    // Before opset 9, every input and output has a leading batch axis, which becomes an outer scan.
    std::vector<Scanned> batched = {{site.Input(1)}};
    for (std::size_t k = 2; k < site.CountInputs(); ++k)
        batched.push_back({site.inputs[k]});
    const Iteration loop = {{}, {}, {}, site.captures.symbols, ListCollections(site.Subgraph("body"), 0)};
    return AddScan(site.routine, site.origin, loop, batched,
                   [&](RoutineMaker& body, const Symbols& item, const Symbols& fixed) {
                       return AddPlainScan(site, body, item, fixed);
                   });
}

std::string FindSequenceLengths(const NodeAttributes& attrs)
{
    return attrs.opset < 9 && attrs.Has(0) ? "with sequence_lens" : "";
}

} // namespace

Symbols AddScanAlong(const Site& site, const Symbols& states, const Symbols& sequences, unsigned axis,
                     std::size_t items,
                     const std::function<Symbols(RoutineMaker& body, const Symbols& inputs)>& addStep)
{
    std::vector<Scanned> scanned;
    for (const Symbol& sequence : sequences)
        scanned.push_back({sequence, axis});
    return AddScan(
        site.routine, site.origin, {{}, {}, states, {}, std::vector<Collection>(items)}, scanned,
        [&](RoutineMaker& body, const Symbols& inputs, const Symbols& /*fixed*/) { return addStep(body, inputs); });
}

Span<StructureEntry> ControlOperators()
{
    static const std::vector<StructureEntry> entries = {
        {"If", TranslateIf},
        {"Loop", TranslateLoop},
        {.name = "Scan",
         .translate = TranslateScan,
         .limitations = "opset 8's sequence_lens",
         .findUnsupportedReason = FindSequenceLengths},
    };
    return entries;
}

} // namespace ulna::onnx
