// Recurrent layers (RNN, GRU, LSTM and SVDF), decomposed into primitives. States are ordinary inputs and results, which
// the front end keeps between runs.
#pragma once

#include "graph/compose/Compose.hpp"

#include <optional>

namespace ulna::compose
{

struct GateWeights
{
    ValueId input = 0;     ///< [cells, features]
    ValueId recurrent = 0; ///< [cells, state]
    ValueId bias = 0;      ///< [cells]. With normalization, it is added after the gain.
    /// [cells]. Either every gate but the candidate has one, or none has.
    std::optional<ValueId> peephole = {};
    /// [cells], for layer normalization. Either every gate has one, or none has.
    std::optional<ValueId> gain = {};
    /// The scale of this gate's pre-activations in an integer LSTM. It is used only with layer normalization.
    float sumScale = 0x1p-12F;
};

/// One direction of an RNN, a GRU or an LSTM. A float one may have 8-bit weights.
struct Recurrence
{
    /// Its `cell` and `parts` follow from the fields below, and need not be set.
    RecurrentDescriptor layer = {};
    /// One, three or four, in the order of RecurrentCell.
    std::vector<GateWeights> gates = {};
    std::optional<ValueId> projection = {};
    std::optional<ValueId> projectionBias = {};
    std::optional<ValueId> lengths = {};
    bool timeMajor = true; ///< Otherwise sequences are [batch, steps, features].
    bool isGru = false;    ///< Otherwise three gates are a coupled LSTM's.
    /// [cells]. If present, the GRU applies its reset gate after the recurrent matrix product and this bias.
    std::optional<ValueId> resetBias = {};
};

struct RecurrentValues
{
    ValueId sequence = 0;             ///< [steps, batch, size]
    ValueId state = 0;                ///< [batch, size]
    std::optional<ValueId> cell = {}; ///< [batch, cells], for an LSTM.
};

/// From the input sequence and the first states, to the output sequence and the last states.
RecurrentValues Recurrent(GraphBuilder& builder, const Recurrence& recurrence, const RecurrentValues& inputs);

/// Converts a clip value of TFLite or Arm NN, where 0 means no clipping, to bounds. For a quantized tensor the bounds
/// apply to the stored numbers, whatever the zero point.
RecurrentDescriptor::Bounds ClipBounds(float clip, const SymInfo& clipped);

struct BasicLstmResults
{
    ValueId state;
    ValueId cell;
    ValueId joined; ///< The input and the old state, side by side.
    ValueId sums;   ///< Of the gates.
};

/// One step of an LSTM that has one matrix [4 * cells, features + cells], for the input gate, the candidate, the forget
/// gate and the output gate. It is float, or it has a uint8 input, state and weights, and an int16 cell.
BasicLstmResults BasicLstm(GraphBuilder& builder, ValueId input, ValueId weights, ValueId bias, ValueId state,
                           ValueId cell);

struct SvdfWeights
{
    ValueId feature; ///< [units * rank, features]
    ValueId time;    ///< [units * rank, memory]
    std::optional<ValueId> bias;
    unsigned rank;
};

struct SvdfResults
{
    ValueId output; ///< [batch, units], with no activation.
    ValueId state;
};

/// One step of an SVDF, a low-rank filter over time. The state holds each filter's most recent inputs, oldest first, as
/// [batch, units * rank * memory]. A quantized output takes its parameters from `like`.
SvdfResults Svdf(GraphBuilder& builder, ValueId input, const SvdfWeights& weights, ValueId state, const SymInfo& like);

} // namespace ulna::compose
