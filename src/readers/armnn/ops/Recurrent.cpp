// The four LSTM layers. Their states are ordinary inputs and outputs, which the program feeds back itself.
#include "graph/compose/Recurrent.hpp"
#include "graph/compose/Rearrange.hpp"
#include "readers/armnn/ops/Layers.hpp"

#include <limits>

namespace armnn::layers
{
namespace
{

// The index in Call::inputs at which each group of tensors begins. The groups follow the three input slots, in the
// order of LstmTensors::GetAll(). Each has one tensor for each gate, except that the cell gate has no peephole.
// clang-format off
namespace first { enum : std::size_t { Input = 3, Recurrent = 7, Bias = 11, Peephole = 15, Projection = 18, Gain = 20 }; }
namespace gate { enum : std::size_t { Input, Forget, Candidate, Output }; }
// clang-format on

ulna::UnaryDescriptor ActivationNumbered(std::uint32_t number)
{
    using enum ulna::UnaryFunction;
    constexpr float infinity = std::numeric_limits<float>::infinity();
    switch (number)
    {
        case 0: return {Clamp, -infinity, infinity};
        case 1: return {Clamp, 0, infinity};
        case 3: return {Clamp, 0, 6};
        case 4: return {Tanh};
        case 6: return {Sigmoid};
        default: Throw<LayerValidationException>("its activation must be 0, 1, 3, 4 or 6, not {}", number);
    }
}

/// Runs a sequence from the states on slots 1 and 2. Quantized tensors are dequantized first, unless `isInteger`.
compose::RecurrentValues RunLstm(const Call& call, const LstmDescriptor& layer, ValueId sequence, bool isInteger)
{
    GraphBuilder& builder = call.builder;
    const auto enter = [&](ValueId value) {
        return isInteger ? value : compose::Convert(builder, value, DataType::Float32);
    };
    const auto tensor = [&](std::size_t index) { return enter(call.Input(index)); };
    const std::array sumScales = {layer.m_InputIntermediateScale, layer.m_ForgetIntermediateScale,
                                  layer.m_CellIntermediateScale, layer.m_OutputIntermediateScale};

    compose::Recurrence lstm = {.timeMajor = layer.m_TimeMajor};
    for (const std::size_t index : {gate::Input, gate::Forget, gate::Output, gate::Candidate})
    {
        if (layer.m_CifgEnabled && index == gate::Input)
            continue;
        compose::GateWeights weights = {tensor(first::Input + index), tensor(first::Recurrent + index),
                                        tensor(first::Bias + index)};
        if (layer.m_PeepholeEnabled && index != gate::Candidate)
            weights.peephole = tensor(first::Peephole + (index == gate::Output ? 2 : index));
        if (layer.m_LayerNormEnabled)
            weights.gain = tensor(first::Gain + index);
        if (isInteger)
            weights.sumScale = sumScales[index];
        lstm.gates.push_back(weights);
    }
    if (layer.m_ProjectionEnabled)
        lstm.projection = tensor(first::Projection);
    if (layer.m_ProjectionEnabled && call.Optional(first::Projection + 1))
        lstm.projectionBias = tensor(first::Projection + 1);

    const compose::RecurrentValues inputs = {enter(sequence), tensor(1), tensor(2)};
    lstm.layer.clips = {.cell = compose::ClipBounds(layer.m_ClippingThresCell, builder.Info(*inputs.cell)),
                        .projection = compose::ClipBounds(layer.m_ClippingThresProj, builder.Info(inputs.state))};
    if (isInteger)
    {
        lstm.layer.hiddenScale = layer.m_HiddenStateScale;
        lstm.layer.hiddenOffset = layer.m_HiddenStateZeroPoint;
    }
    else
        lstm.layer.functions.candidate = lstm.layer.functions.cell = ActivationNumbered(layer.m_ActivationFunc);
    return compose::Recurrent(builder, lstm, inputs);
}

compose::RecurrentValues AdvanceOnce(const Call& call, LstmDescriptor layer, bool isInteger)
{
    ShapeOfRank(call, call.Input(0), 2);
    layer.m_TimeMajor = true;
    return RunLstm(call, layer, compose::InsertAxis(call.builder, call.Input(0), 0), isInteger);
}

/// Converts a result to the type and quantization of an output that corresponds to that input.
ValueId ConvertOutput(const Call& call, ValueId value, std::size_t output, std::size_t input)
{
    return compose::Convert(call.builder, value, call.Like(output, input));
}

/// The outputs are a scratch tensor, which holds zeros, the state, the cell, and the state again.
Results Lstm(const Call& call)
{
    const auto& layer = call.layer.Get<LstmDescriptor>();
    const compose::RecurrentValues next = AdvanceOnce(call, layer, false);
    const TensorShape cells = call.builder.Shape(*next.cell);
    const TensorShape* declared = call.DeclaredShape(0);
    const ulna::SymShape scratch =
        declared ? ulna::SymShape(*declared)
                 : compose::MakeShape({cells[0], std::int64_t{cells[1]} * (layer.m_CifgEnabled ? 3 : 4)});
    return {compose::BroadcastTo(call.builder, compose::Zero(call.builder, call.Like()), scratch),
            ConvertOutput(call, next.state, 1, 1), ConvertOutput(call, *next.cell, 2, 2),
            ConvertOutput(call, next.state, 3, 1)};
}

/// The outputs are the state, the cell, and the state again.
Results QLstm(const Call& call)
{
    const auto& given = call.layer.Get<QLstmDescriptor>();
    LstmDescriptor layer;
    layer.m_ClippingThresCell = given.m_CellClip;
    layer.m_ClippingThresProj = given.m_ProjectionClip;
    layer.m_CifgEnabled = given.m_CifgEnabled;
    layer.m_PeepholeEnabled = given.m_PeepholeEnabled;
    layer.m_ProjectionEnabled = given.m_ProjectionEnabled;
    layer.m_LayerNormEnabled = given.m_LayerNormEnabled;
    layer.m_InputIntermediateScale = given.m_InputIntermediateScale;
    layer.m_ForgetIntermediateScale = given.m_ForgetIntermediateScale;
    layer.m_CellIntermediateScale = given.m_CellIntermediateScale;
    layer.m_OutputIntermediateScale = given.m_OutputIntermediateScale;
    layer.m_HiddenStateZeroPoint = given.m_HiddenStateZeroPoint;
    layer.m_HiddenStateScale = given.m_HiddenStateScale;
    Require(call.builder.Info(call.Input(0)).IsQuantized(), "its input must be quantized");
    const compose::RecurrentValues next = AdvanceOnce(call, layer, true);
    return {ConvertOutput(call, next.state, 0, 1), ConvertOutput(call, *next.cell, 1, 2),
            ConvertOutput(call, next.state, 2, 1)};
}

/// The outputs are the last state, the last cell and the sequence. In older releases of Arm NN the only output was the
/// sequence, so a program that declares just a sequence on slot 0 gets that.
Results SequenceLstm(const Call& call)
{
    const auto& layer = call.layer.Get<LstmDescriptor>();
    GraphBuilder& builder = call.builder;
    const bool isInteger =
        IsQuantized8BitType(builder.Type(call.Input(0))) && builder.Type(call.Input(2)) == DataType::QSymmS16;
    const compose::RecurrentValues next = RunLstm(call, layer, call.Input(0), isInteger);
    const auto hasShape = [&](std::size_t slot) {
        return slot < call.declared.size() && call.declared[slot] && call.declared[slot]->GetNumDimensions() > 0;
    };
    if (hasShape(0) && call.declared[0]->GetNumDimensions() == 3 && !hasShape(2))
        return {ConvertOutput(call, next.sequence, 0, 1)};

    Require(call.declared.size() == 3, "its only output must be a sequence");

    // Arm NN does not check the shapes of the last states, and programs often give them the sequence's.
    const auto last = [&](ValueId state, std::size_t output) {
        state = ConvertOutput(call, state, output, output + 1);
        const TensorShape* shape = call.DeclaredShape(output);
        if (!shape || *shape == builder.Shape(state))
            return state;
        const TensorShape flat = compose::ResolveShape({-1}, shape->GetNumElements());
        return compose::Reshape(builder, compose::CropOrPad(builder, compose::Flatten(builder, state), flat), *shape);
    };
    return {last(next.state, 0), last(*next.cell, 1), ConvertOutput(call, next.sequence, 2, 1)};
}

/// Here the cell comes before the state, among both the inputs and the outputs.
Results QuantizedLstm(const Call& call)
{
    GraphBuilder& builder = call.builder;
    std::vector<ValueId> weights;
    std::vector<ValueId> biases;
    for (const std::size_t index : {gate::Input, gate::Candidate, gate::Forget, gate::Output})
    {
        weights.push_back(builder.Add(ulna::ConcatDescriptor{1},
                                      {call.Input(first::Input + index), call.Input(first::Recurrent + index)}));
        biases.push_back(call.Input(first::Bias + index));
    }
    const compose::BasicLstmResults next =
        compose::BasicLstm(builder, call.Input(0), builder.Add(ulna::ConcatDescriptor{0}, weights),
                           builder.Add(ulna::ConcatDescriptor{0}, biases), call.Input(2), call.Input(1));
    return {next.cell, next.state};
}

} // namespace

std::vector<Rule> RecurrentRules()
{
    using enum Work;
    return {
        MakeRule<LstmDescriptor>(LayerType::Lstm, Lstm, Computes, {3, 4}),
        MakeRule<QLstmDescriptor>(LayerType::QLstm, QLstm, Computes, {3, 3}),
        MakeRule<LstmDescriptor>(LayerType::UnidirectionalSequenceLstm, SequenceLstm, Computes, {3, 3}),
        MakeRule(LayerType::QuantizedLstm, QuantizedLstm, Computes, {3, 2}),
    };
}

} // namespace armnn::layers
