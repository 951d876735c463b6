#include "graph/compose/Recurrent.hpp"

#include "graph/layers/Rules.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::compose
{
namespace
{

using rules::Require;

/// Sigmoid and tanh saturate beyond 8, so an integer gate's input is fixed-point Q3.12, and its output is Q0.15.
constexpr float SumScale = 0x1p-12F;
constexpr float GateScale = 0x1p-15F;

SymInfo Int16(float scale) { return {{}, DataType::QSymmS16, scale}; }

/// One gate's share of a stacked tensor, and what its scales are to be multiplied by.
struct Part
{
    ValueId value;
    float factor = 1;
};

/// Joins along axis 0. Quantized parts keep their bytes, and the result has a scale for each row.
ValueId StackParts(GraphBuilder& builder, const char* what, const std::vector<Part>& parts)
{
    const SymInfo first = builder.Info(parts[0].value);
    Require(first.GetNumDimensions() > 0, "its {} cannot be a scalar", what);
    std::vector<ValueId> values;
    std::vector<float> scales;
    for (const Part& part : parts)
    {
        const SymInfo info = builder.Info(part.value);
        Require(info.GetShape() == first.GetShape() && info.GetDataType() == first.GetDataType(),
                "one gate's {} are {}, but another's are {}", what, first, info);
        if (!info.IsQuantized())
        {
            values.push_back(part.value);
            continue;
        }
        if (info.GetQuantizationOffset() != 0 || info.GetQuantizationDim().value_or(0) != 0)
            Throw<UnimplementedException>("its {} must have the zero point 0, and at most a scale for each row", what);
        for (unsigned row = 0; row < info.GetShape()[0].Pin(); ++row)
            scales.push_back(info.GetQuantizationScale(row) * part.factor);
        values.push_back(Bitcast(builder, part.value, {{}, info.GetDataType()}));
    }
    const ValueId stacked = values.size() == 1 ? values[0] : builder.Add(ConcatDescriptor{0}, values);
    return scales.empty()
               ? stacked
               : Bitcast(builder, stacked, TensorInfo(builder.Shape(stacked), first.GetDataType(), scales, 0));
}

/// The gates' tensors of each kind, stacked.
struct Stacks
{
    Stacks(GraphBuilder& builder, const std::vector<GateWeights>& gates)
    {
        const bool isNormalized = gates[0].gain.has_value();
        std::vector<Part> inputs;
        std::vector<Part> recurrents;
        std::vector<Part> biases;
        std::vector<Part> peepholeParts;
        std::vector<Part> gains;
        for (const GateWeights& gate : gates)
        {
            // Normalization cancels any factor, so all the gates can share one scale, and therefore one matrix product.
            Require(!isNormalized || gate.sumScale > 0, "a gate's sums cannot have the scale {}", gate.sumScale);
            const float factor = isNormalized ? SumScale / gate.sumScale : 1;
            inputs.push_back({gate.input, factor});
            recurrents.push_back({gate.recurrent, factor});
            biases.push_back({gate.bias});
            if (gate.peephole && &gate != &gates.back())
                peepholeParts.push_back({*gate.peephole, factor});
            if (gate.gain)
                gains.push_back({*gate.gain});
        }
        Require(peepholeParts.empty() || peepholeParts.size() == gates.size() - 1, "only some gates have peepholes");
        Require(gains.empty() || gains.size() == gates.size(), "only some gates have normalization weights");
        input = StackParts(builder, "input weights", inputs);
        recurrent = StackParts(builder, "recurrent weights", recurrents);
        bias = StackParts(builder, "biases", biases);
        if (!peepholeParts.empty())
            peepholes = StackParts(builder, "peephole weights", peepholeParts);
        if (!gains.empty())
            gain = StackParts(builder, "normalization weights", gains);
    }

    ValueId input = 0;
    ValueId recurrent = 0;
    ValueId bias = 0;
    std::optional<ValueId> peepholes;
    std::optional<ValueId> gain;
};

ValueId Zeros(GraphBuilder& builder, DataType type, const Dim& count)
{
    return Slice(builder, RaiseRank(builder, Zero(builder, {{}, type}), 1), {{count}, {}, {0}});
}

RecurrentCell CellOf(const Recurrence& recurrence)
{
    if (recurrence.isGru)
        return recurrence.resetBias ? RecurrentCell::LateResetGru : RecurrentCell::Gru;
    const std::size_t gates = recurrence.gates.size();
    return gates == 1 ? RecurrentCell::Simple : (gates == 4 ? RecurrentCell::Lstm : RecurrentCell::CoupledLstm);
}

} // namespace

RecurrentDescriptor::Bounds ClipBounds(float clip, const SymInfo& clipped)
{
    const float scale = clipped.GetQuantizationScale();
    const float steps = clipped.IsQuantized() ? std::trunc(clip / scale) : clip;
    if (!(steps > 0))
        return {};
    if (!clipped.IsQuantized())
        return {-clip, clip};
    const float stored = std::min(steps, GetDataTypeSize(clipped.GetDataType()) == 1 ? 127.0F : 32767.0F);
    const auto offset = static_cast<float>(clipped.GetQuantizationOffset());
    return {(-stored - offset) * scale, (stored - offset) * scale};
}

RecurrentValues Recurrent(GraphBuilder& builder, const Recurrence& recurrence, const RecurrentValues& inputs)
{
    const std::size_t gates = recurrence.gates.size();
    Require(gates == 1 || gates == 3 || gates == 4, "a recurrent cell cannot have {} gates", gates);
    Require(inputs.cell.has_value() == (gates > 1 && !recurrence.isGru),
            "an LSTM has a cell state, and no other cell has");
    Require(builder.Rank(inputs.sequence) == 3, "expects a sequence of three dimensions, not {}",
            builder.Shape(inputs.sequence));
    const auto swapBatchAndTime = [&](ValueId value) {
        return recurrence.timeMajor ? value : Transpose(builder, value, {1, 0, 2});
    };
    const Stacks stacks(builder, recurrence.gates);
    const bool isInteger = builder.Info(inputs.sequence).IsQuantized();
    const DataType real = builder.Type(inputs.sequence) == DataType::Float64 ? DataType::Float64 : DataType::Float32;
    const auto weights = [&](ValueId value) { return isInteger ? value : Convert(builder, value, real); };

    std::vector<ValueId> factors = {swapBatchAndTime(inputs.sequence), weights(stacks.input)};
    if (!stacks.gain)
        factors.push_back(stacks.bias);
    const ValueId inputProjection = builder.Add(MatMulDescriptor{.transposeB = true}, factors, {Int16(SumScale)});

    RecurrentDescriptor layer = recurrence.layer;
    layer.cell = CellOf(recurrence);
    layer.parts = {stacks.peepholes.has_value(), stacks.gain.has_value(), recurrence.projection.has_value(),
                   recurrence.lengths.has_value()};
    std::vector<ValueId> operands = {inputProjection, weights(stacks.recurrent), inputs.state};
    if (inputs.cell)
        operands.push_back(*inputs.cell);
    if (recurrence.resetBias)
        operands.push_back(*recurrence.resetBias);
    if (stacks.peepholes)
        operands.push_back(weights(*stacks.peepholes));
    if (stacks.gain)
        operands.insert(operands.end(), {weights(*stacks.gain), stacks.bias});
    if (recurrence.projection)
    {
        operands.push_back(weights(*recurrence.projection));
        operands.push_back(recurrence.projectionBias
                               ? *recurrence.projectionBias
                               : Zeros(builder, builder.Type(stacks.bias), builder.Shape(*recurrence.projection)[0]));
    }
    if (recurrence.lengths)
        operands.push_back(*recurrence.lengths);
    const std::vector<ValueId> results = builder.AddLayer(layer, operands);
    return {swapBatchAndTime(results[0]), results[1], inputs.cell ? std::optional(results[2]) : std::nullopt};
}

BasicLstmResults BasicLstm(GraphBuilder& builder, ValueId input, ValueId weights, ValueId bias, ValueId state,
                           ValueId cell)
{
    const SymInfo cellInfo = builder.Info(cell);
    const SymShape& shape = cellInfo.GetShape();
    Require(shape.GetNumDimensions() == 2 && builder.Shape(state) == shape,
            "expects a state and a cell state [batch, cells], not {} and {}", builder.Shape(state), shape);
    const Dim cells = shape[1];
    const ValueId joined = builder.Add(ConcatDescriptor{1}, {input, state});
    const ValueId sums = builder.Add(MatMulDescriptor{.transposeB = true}, {joined, weights, bias}, {Int16(SumScale)});
    Require(builder.Shape(sums)[1] == 4 * cells, "expects weights for 4 gates of {} cells, not {}", cells,
            builder.Shape(weights));

    const SymInfo unit = Int16(GateScale);
    const auto gate = [&](std::int64_t index, UnaryFunction function) {
        return builder.Add(UnaryDescriptor{function}, {Narrow(builder, sums, 1, index * cells, cells)}, {unit});
    };
    const ValueId inputGate = gate(0, UnaryFunction::Sigmoid);
    const ValueId added = Binary(builder, BinaryFunction::Mul, inputGate, gate(1, UnaryFunction::Tanh), {cellInfo});
    const ValueId kept = Binary(builder, BinaryFunction::Mul, gate(2, UnaryFunction::Sigmoid), cell, {cellInfo});
    const ValueId newCell = Binary(builder, BinaryFunction::Add, added, kept, {cellInfo});
    const ValueId squashed = builder.Add(UnaryDescriptor{UnaryFunction::Tanh}, {newCell}, {unit});
    const ValueId hidden = Binary(builder, BinaryFunction::Mul, gate(3, UnaryFunction::Sigmoid), squashed, {unit});
    return {Convert(builder, hidden, builder.Info(state)), newCell, joined, sums};
}

SvdfResults Svdf(GraphBuilder& builder, ValueId input, const SvdfWeights& weights, ValueId state, const SymInfo& like)
{
    const TensorShape time = builder.Shape(weights.time);
    Require(builder.Rank(input) == 2, "expects an input [batch, features], not {}", builder.Shape(input));
    Require(time.GetNumDimensions() == 2 && time.GetNumElements() > 0 && weights.rank > 0 &&
                time[0] % weights.rank == 0,
            "expects time weights [units * {}, memory], not {}", weights.rank, time);
    const Dim batch = builder.Shape(input)[0];
    const unsigned filters = time[0];
    const unsigned memory = time[1];
    const unsigned units = filters / weights.rank;
    const SymInfo stateInfo = builder.Info(state);

    const ValueId feature = stateInfo.IsQuantized() ? weights.feature : Convert(builder, weights.feature, stateInfo);
    const ValueId newest = builder.Add(MatMulDescriptor{.transposeB = true}, {input, feature}, {stateInfo});
    const ValueId older = Narrow(builder, Reshape(builder, state, {batch, filters, memory}), 2, 1, memory - 1);
    const ValueId history = builder.Add(ConcatDescriptor{2}, {older, Reshape(builder, newest, {batch, filters, 1})});

    // Each unit sums the products of its own filters, which lie side by side.
    const SymShape taps = ResolveShape({units, -1}, time.GetNumElements());
    ValueId output = 0;
    if (stateInfo.IsQuantized())
    {
        // A grouped convolution with one group per unit keeps the sum exact until it is rounded once, at the end.
        std::vector<ValueId> operands = {
            Reshape(builder, history, MakeShape({batch, 1, std::int64_t{filters} * memory})),
            Reshape(builder, weights.time, {units, 1, taps[1]})};
        if (weights.bias)
            operands.push_back(*weights.bias);
        output = Reshape(builder, builder.Add(SymConvolution{.groups = units}, operands, {like}), {batch, units});
    }
    else
    {
        const ValueId products =
            Binary(builder, BinaryFunction::Mul, Reshape(builder, history, {batch, units, taps[1]}),
                   Reshape(builder, Convert(builder, weights.time, DataType::Float32), taps));
        const ValueId sums = builder.Add(ReduceDescriptor{ReduceFunction::Sum, {false, false, true}}, {products});
        output = Reshape(builder, sums, {batch, units});
        if (weights.bias)
            output = Binary(builder, BinaryFunction::Add, output, Reshape(builder, *weights.bias, {units}));
    }
    return {output, Reshape(builder, history, stateInfo.GetShape())};
}

} // namespace ulna::compose
