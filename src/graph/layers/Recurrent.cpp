// Validation and shape inference for the Recurrent primitive.
#include "graph/layers/Rules.hpp"

#include <ulna/backends/RecurrentLayout.hpp>

namespace ulna
{

RecurrentLayout::RecurrentLayout(const RecurrentDescriptor& layer)
    : isLstm(layer.cell == RecurrentCell::Lstm || layer.cell == RecurrentCell::CoupledLstm),
      isGru(layer.cell == RecurrentCell::Gru || layer.cell == RecurrentCell::LateResetGru),
      peepholes(state + (isLstm || layer.cell == RecurrentCell::LateResetGru ? 2 : 1)),
      gain(peepholes + (layer.parts.peepholes ? 1 : 0)), gainBias(gain + 1),
      projection(gain + (layer.parts.normalization ? 2 : 0)), projectionBias(projection + 1),
      lengths(projection + (layer.parts.projection ? 2 : 0)), inputs(lengths + (layer.parts.lengths ? 1 : 0)),
      gates(layer.cell == RecurrentCell::Simple ? 1 : (layer.cell == RecurrentCell::Lstm ? 4 : 3)),
      forgetGate(gates - 3), outputGate(gates - 2), candidate(gates - 1)
{}

namespace rules
{
namespace
{

/// Integer weights are symmetric, and may have a scale for each row. Anything else has one scale.
void RequireTensor(const char* what, const SymInfo& found, const SymShape& shape, DataType type, bool isWeight)
{
    Require(found.GetShape() == shape, "expects {} {}, not {}", what, shape, found.GetShape());
    const DataType foundType = found.GetDataType() == DataType::QSymmS8 ? DataType::QAsymmS8 : found.GetDataType();
    if (foundType != type)
        Throw<UnimplementedException>("its {} must be {}{}, not {}", what, IsQuantizedType(type) ? "quantized " : "",
                                      type, found.GetDataType());
    if (!found.IsQuantized())
        return;
    if (found.GetQuantizationOffset() != 0 && (isWeight || type == DataType::QSymmS16))
        Throw<UnimplementedException>("its {} must have the zero point 0", what);
    if (found.HasPerAxisQuantization() && (!isWeight || found.GetQuantizationDim() != 0U))
        Throw<UnimplementedException>("its {} cannot have a scale for each index of that axis", what);
    Require(isWeight || found.GetQuantizationScale() > 0, "its {} must have a scale above 0", what);
}

} // namespace

Outputs Infer(const RecurrentDescriptor& layer, Inputs inputs)
{
    using At = RecurrentLayout;
    const RecurrentLayout at(layer);
    const bool isLstm = at.isLstm;
    Require(isLstm || !(layer.parts.peepholes || layer.parts.normalization || layer.parts.projection),
            "only an LSTM has peepholes, normalization or a projection");
    RequireInputs(inputs, at.inputs, at.inputs);
    const SymShape& inputProjection = inputs[At::inputProjection].GetShape();
    const SymShape& state = inputs[At::state].GetShape();
    Require(inputProjection.GetNumDimensions() == 3 && inputProjection[2] > 0 && inputProjection[2] % at.gates == 0,
            "expects an input projection [steps, batch, {} * cells], not {}", at.gates, inputProjection);
    Require(state.GetNumDimensions() == 2 && state[1] > 0, "expects a state [batch, size], not {}", state);
    const Dim batch = inputProjection[1];
    const Dim sums = inputProjection[2];
    const Dim cells = sums / at.gates;
    const Dim size = layer.parts.projection ? state[1] : cells;

    const bool isInteger = isLstm && inputs[At::inputProjection].IsQuantized();
    const DataType real =
        inputs[At::inputProjection].GetDataType() == DataType::Float64 ? DataType::Float64 : DataType::Float32;
    const DataType narrow = isInteger ? DataType::QAsymmS8 : real;
    const DataType wide = isInteger ? DataType::QSymmS16 : real;
    const DataType bias = isInteger ? DataType::Signed32 : real;
    RequireTensor("input projection", inputs[At::inputProjection], inputProjection, wide, false);
    RequireTensor("recurrent weights", inputs[At::weights], {sums, size}, narrow, true);
    RequireTensor("state", inputs[At::state], {batch, size}, narrow, false);
    if (isLstm)
        RequireTensor("cell state", inputs[At::cell], {batch, cells}, wide, false);
    if (layer.cell == RecurrentCell::LateResetGru)
        RequireTensor("reset biases", inputs[At::resetBias], {cells}, bias, true);
    if (layer.parts.peepholes)
        RequireTensor("peephole weights", inputs[at.peepholes], {sums - cells}, wide, true);
    if (layer.parts.normalization)
    {
        RequireTensor("normalization weights", inputs[at.gain], {sums}, wide, true);
        RequireTensor("biases", inputs[at.gainBias], {sums}, bias, true);
    }
    if (layer.parts.projection)
    {
        RequireTensor("projection weights", inputs[at.projection], {size, cells}, narrow, true);
        RequireTensor("projection biases", inputs[at.projectionBias], {size}, bias, true);
    }
    if (layer.parts.lengths)
        RequireTensor("lengths", inputs[at.lengths], {batch}, DataType::Signed32, false);

    for (const UnaryDescriptor& function : {layer.functions.gate, layer.functions.candidate, layer.functions.cell})
        Infer(function, {SymInfo({cells}, wide)});
    for (const RecurrentDescriptor::Bounds& clip : {layer.clips.sums, layer.clips.cell, layer.clips.projection})
        Require(clip.low <= clip.high, "cannot clip to [{}, {}]", clip.low, clip.high);
    Require(!isInteger || (layer.hiddenScale > 0 && layer.hiddenOffset >= -128 && layer.hiddenOffset <= 127),
            "its hidden state cannot have the scale {} and the zero point {}", layer.hiddenScale, layer.hiddenOffset);

    Outputs outputs = {WithShape(inputs[At::state], {inputProjection[0], batch, size}), inputs[At::state]};
    if (isLstm)
        outputs.push_back(inputs[At::cell]);
    return outputs;
}

} // namespace rules
} // namespace ulna
