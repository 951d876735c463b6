// The LSTM family, RNN and SVDF. Their states are variable tensors among their inputs.
#include "graph/compose/Recurrent.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/file/Quantization.hpp"
#include "readers/tflite/ops/Operators.hpp"

#include <limits>

namespace ulna::tflite
{
namespace
{

using compose::Recurrence;
using rules::Require;
using Index = std::size_t;

/// Where one direction of an operator has its inputs.
struct Direction
{
    Index weights;
    Index state; ///< An LSTM's cell state follows it.
    std::optional<Index> auxiliaryWeights = {};
    bool reverse = false;
};

// Among an LSTM's weights, counted from the first. Each group is in the order input, forget, candidate, output, except
// that the candidate has no peephole.
// clang-format off
namespace lstm { enum : Index { Inputs = 0, Recurrents = 4, Peepholes = 8, Biases = 11, Projection = 15, ProjectionBias }; }
namespace gate { enum : Index { Input, Forget, Candidate, Output }; }
// clang-format on
constexpr Index FirstGain = 20;

std::optional<ValueId> Optional(const Call& call, Index index)
{
    const bool isThere = call.Has(index) && !call.builder.Shape(call.Input(index)).IsEmpty();
    return isThere ? call.inputs[index] : std::nullopt;
}

std::optional<ValueId> OptionalWeights(const Call& call, Index index)
{
    return Optional(call, index) ? std::optional(SymmetricWeights(call, index)) : std::nullopt;
}

/// A gate's input weights. If there is an auxiliary sequence, its weights are concatenated to them, as the sequences
/// themselves are.
ValueId InputWeights(const Call& call, const Direction& direction, Index gate)
{
    const ValueId own = SymmetricWeights(call, direction.weights + gate);
    if (!direction.auxiliaryWeights)
        return own;
    const ValueId auxiliary = SymmetricWeights(call, *direction.auxiliaryWeights + gate);
    return call.builder.Add(ConcatDescriptor{1}, {compose::Convert(call.builder, own, DataType::Float32),
                                                  compose::Convert(call.builder, auxiliary, DataType::Float32)});
}

/// A vector stands for a diagonal matrix.
ValueId RecurrentWeights(const Call& call, Index index)
{
    GraphBuilder& builder = call.builder;
    const ValueId weights = SymmetricWeights(call, index);
    if (builder.Rank(weights) != 1)
        return weights;
    // Append `size` zeros to each element. Read back in rows of `size`, each element then lands one column further
    // right.
    const Dim size = builder.Shape(weights)[0];
    const ValueId spread = builder.Add(SymPad{.after = {0, size}}, {compose::Reshape(builder, weights, {size, 1}),
                                                                    compose::Zero(builder, builder.Info(weights))});
    const ValueId square = compose::Narrow(builder, compose::Flatten(builder, spread), 0, 0, size * size);
    return compose::Reshape(builder, square, {size, size});
}

UnaryDescriptor Activation(int number)
{
    constexpr float infinity = std::numeric_limits<float>::infinity();
    switch (number)
    {
        case 0: return {UnaryFunction::Clamp, -infinity, infinity};
        case 1: return {UnaryFunction::Clamp, 0, infinity};
        case 2: return {UnaryFunction::Clamp, -1, 1};
        case 3: return {UnaryFunction::Clamp, 0, 6};
        case 4: return {UnaryFunction::Tanh};
        default: Throw<UnimplementedException>("its activation, number {}, is not supported", number);
    }
}

/// Runs one direction, and keeps its states for the next call. A state's shape in the file need only have the right
/// number of elements.
ValueId Advance(const Call& call, Recurrence recurrence, const Direction& direction, ValueId sequence, bool timeMajor)
{
    GraphBuilder& builder = call.builder;
    recurrence.timeMajor = timeMajor;
    recurrence.layer.reverse = direction.reverse;
    const SymShape weights = builder.Shape(recurrence.gates[0].recurrent);
    Require(builder.Rank(sequence) == 3, "expects a sequence of three dimensions, not {}", builder.Shape(sequence));
    Require(weights.GetNumDimensions() == 2, "expects recurrent weights of two dimensions, not {}", weights);
    const Dim batch = builder.Shape(sequence)[timeMajor ? 1 : 0];
    const auto read = [&](Index index, const Dim& size) {
        const SymShape shape = builder.Shape(call.Input(index));
        Require(shape.GetNumElements() == batch * size, "its state is {}, but a batch of {} needs [{},{}]", shape,
                batch, batch, size);
        return compose::Reshape(builder, call.Input(index), {batch, size});
    };
    const auto keep = [&](Index index, ValueId value) {
        call.Update(index, compose::Reshape(builder, value, builder.Shape(call.Input(index))));
    };

    compose::RecurrentValues values = {sequence, read(direction.state, weights[1])};
    if (recurrence.gates.size() > 1)
        values.cell = read(direction.state + 1, weights[0]);
    values = compose::Recurrent(builder, recurrence, values);
    keep(direction.state, values.state);
    if (values.cell)
        keep(direction.state + 1, *values.cell);
    return values.sequence;
}

Recurrence ReadRnn(const Call& call, const Direction& direction, int activationField)
{
    Recurrence rnn;
    rnn.layer.functions.candidate = Activation(call.options.Enum(activationField));
    rnn.gates = {{InputWeights(call, direction, 0), SymmetricWeights(call, direction.weights + 1),
                  call.Input(direction.weights + 2)}};
    return rnn;
}

/// The options of all three LSTM operators begin with the activation, the cell's clip and the projection's.
Recurrence ReadLstm(const Call& call, const Direction& direction, bool mayNormalize)
{
    const Index first = direction.weights;
    const bool isInteger = call.builder.Info(call.Input(0)).IsQuantized();
    if (isInteger && call.intermediates.size() != 5)
        Throw<UnimplementedException>("an integer LSTM must have 16-bit gates and list 5 intermediate tensors, not {}",
                                      call.intermediates.size());
    const bool isCoupled = !Optional(call, first + lstm::Inputs + gate::Input);
    Recurrence lstm;
    for (const Index index : {gate::Input, gate::Forget, gate::Output, gate::Candidate})
    {
        if (isCoupled && index == gate::Input)
            continue;
        compose::GateWeights weights = {InputWeights(call, direction, index),
                                        RecurrentWeights(call, first + lstm::Recurrents + index),
                                        call.Input(first + lstm::Biases + index)};
        if (index != gate::Candidate)
            weights.peephole = OptionalWeights(call, first + lstm::Peepholes + (index == gate::Output ? 2 : index));
        if (mayNormalize)
            weights.gain = Optional(call, FirstGain + index);
        if (isInteger)
            weights.sumScale = call.intermediates[index].GetQuantizationScale();
        lstm.gates.push_back(weights);
    }
    lstm.projection = OptionalWeights(call, first + lstm::Projection);
    lstm.projectionBias = Optional(call, first + lstm::ProjectionBias);

    RecurrentDescriptor& layer = lstm.layer;
    const auto clip = [&](int field, Index state) {
        return compose::ClipBounds(call.options.Scalar<float>(field),
                                   call.builder.Info(call.Input(state)).WithShape({}));
    };
    layer.clips = {.cell = clip(1, direction.state + 1), .projection = clip(2, direction.state)};
    // TFLite's integer kernel takes tanh, whatever the options say.
    if (isInteger)
    {
        Require(call.intermediates[4].IsQuantized(), "its last intermediate tensor must be quantized");
        layer.hiddenScale = call.intermediates[4].GetQuantizationScale();
        layer.hiddenOffset = call.intermediates[4].GetQuantizationOffset();
    }
    else
        layer.functions.candidate = layer.functions.cell = Activation(call.options.Enum(0));
    return lstm;
}

/// For the operators that take one step, [batch, features].
ValueId AdvanceOnce(const Call& call, const Recurrence& recurrence, const Direction& direction)
{
    GraphBuilder& builder = call.builder;
    Require(builder.Rank(call.Input(0)) == 2, "expects an input [batch, features], not {}",
            builder.Shape(call.Input(0)));
    const ValueId result = Advance(call, recurrence, direction, compose::RaiseRank(builder, call.Input(0), 3), true);
    return compose::RemoveAxes(builder, result, {true});
}

Results BasicLstm(const Call& call)
{
    const auto [state, cell, joined, sums] =
        compose::BasicLstm(call.builder, call.Input(0), call.Input(2), call.Input(3), call.Input(1), call.Input(4));
    call.Update(1, state);
    call.Update(4, cell);
    return {state, cell, joined, sums};
}

constexpr Direction OnlyLstm = {.weights = 1, .state = 18};
constexpr Direction OnlyRnn = {.weights = 1, .state = 4};

Results Lstm(const Call& call)
{
    if (call.options.Enum(3) == 1)
        return BasicLstm(call);
    return {AdvanceOnce(call, ReadLstm(call, OnlyLstm, true), OnlyLstm)};
}

Results SequenceLstm(const Call& call)
{
    const Recurrence lstm = ReadLstm(call, OnlyLstm, true);
    return {Advance(call, lstm, OnlyLstm, call.Input(0), call.options.Flag(3))};
}

Results Rnn(const Call& call) { return {AdvanceOnce(call, ReadRnn(call, OnlyRnn, 0), OnlyRnn)}; }

Results SequenceRnn(const Call& call)
{
    return {Advance(call, ReadRnn(call, OnlyRnn, 1), OnlyRnn, call.Input(0), call.options.Flag(0))};
}

/// If an auxiliary sequence has weights, it feeds both directions alongside the main sequence. If it has none, it is
/// the backward direction's input.
std::pair<ValueId, ValueId> BothSequences(const Call& call, Index auxiliary, bool hasWeights)
{
    if (!hasWeights)
        return {call.Input(0), Optional(call, auxiliary).value_or(call.Input(0))};
    const ValueId joined = call.builder.Add(ConcatDescriptor{2}, {call.Input(0), call.Input(auxiliary)});
    return {joined, joined};
}

Results Merge(const Call& call, ValueId forward, ValueId backward, bool merge)
{
    return merge ? Results{call.builder.Add(ConcatDescriptor{2}, {forward, backward})} : Results{forward, backward};
}

Results BidirectionalLstm(const Call& call)
{
    Direction forward = {.weights = 1, .state = 35};
    Direction backward = {.weights = 18, .state = 37, .reverse = true};
    if (Optional(call, 40 + gate::Forget))
    {
        forward.auxiliaryWeights = 40;
        backward.auxiliaryWeights = 44;
    }
    const auto [first, second] = BothSequences(call, 39, forward.auxiliaryWeights.has_value());
    const bool timeMajor = call.options.Flag(4, true);
    const ValueId result = Advance(call, ReadLstm(call, forward, false), forward, first, timeMajor);
    return Merge(call, result, Advance(call, ReadLstm(call, backward, false), backward, second, timeMajor),
                 call.options.Flag(3));
}

Results BidirectionalRnn(const Call& call)
{
    Direction forward = {.weights = 1, .state = 4};
    Direction backward = {.weights = 5, .state = 8, .reverse = true};
    if (Optional(call, 10))
    {
        forward.auxiliaryWeights = 10;
        backward.auxiliaryWeights = 11;
    }
    const auto [first, second] = BothSequences(call, 9, forward.auxiliaryWeights.has_value());
    const bool timeMajor = call.options.Flag(0);
    const ValueId result = Advance(call, ReadRnn(call, forward, 1), forward, first, timeMajor);
    return Merge(call, result, Advance(call, ReadRnn(call, backward, 1), backward, second, timeMajor),
                 call.options.Flag(2));
}

Results Svdf(const Call& call)
{
    const std::int32_t rank = call.options.Int(0);
    Require(rank > 0, "its rank must be positive, but is {}", rank);
    const compose::SvdfWeights weights = {SymmetricWeights(call, 1), SymmetricWeights(call, 2), Optional(call, 3),
                                          static_cast<unsigned>(rank)};
    const auto [output, state] = compose::Svdf(call.builder, call.Input(0), weights, call.Input(4), call.declared[0]);
    call.Update(4, state);
    // TFLite's integer kernel leaves the activation to the output's range.
    return {call.builder.Info(output).IsQuantized() ? output : call.Activate(output, 1)};
}

} // namespace

Span<OperatorEntry> RecurrentOperators()
{
    constexpr Takes floats = Takes::Float32 | Takes::DynamicRange;
    static const std::vector<OperatorEntry> entries = {
        {.name = "LSTM", .lower = Lstm, .optionsType = 14, .takes = floats | Takes::QInt8 | Takes::QUInt8},
        {.name = "UNIDIRECTIONAL_SEQUENCE_LSTM",
         .lower = SequenceLstm,
         .optionsType = 71,
         .takes = floats | Takes::QInt8},
        {.name = "BIDIRECTIONAL_SEQUENCE_LSTM", .lower = BidirectionalLstm, .optionsType = 69, .takes = floats},
        {.name = "RNN", .lower = Rnn, .optionsType = 7, .takes = floats},
        {.name = "UNIDIRECTIONAL_SEQUENCE_RNN", .lower = SequenceRnn, .optionsType = 31, .takes = floats},
        {.name = "BIDIRECTIONAL_SEQUENCE_RNN", .lower = BidirectionalRnn, .optionsType = 70, .takes = floats},
        {.name = "SVDF", .lower = Svdf, .optionsType = 6, .takes = floats | Takes::QInt8},
    };
    return entries;
}

} // namespace ulna::tflite
