// The integer LSTM. Its matrix products are GEMMs of one row, its activations are tables, and the rest is scalar loops
// that round as CpuRef's do.
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/sequence/RecurrentWorkload.hpp"
#include "backends/reference/Elements.hpp"

#include <ulna/backends/Cancellation.hpp>
#include <ulna/backends/RecurrentLayout.hpp>

namespace ulna::cpu
{
namespace
{

using At = RecurrentLayout;

constexpr float GateScale = 0x1p-15F;
constexpr int GateOne = 32767;
/// So many products of a weight and a byte less its offset fit an int32.
constexpr unsigned MaxDepth = 1 << 16;

/// Bounds on stored numbers.
struct StoredBounds
{
    int low;
    int high;

    int operator()(int x) const { return std::min(std::max(x, low), high); }
};

constexpr StoredBounds Int8 = {INT8_MIN, INT8_MAX};
constexpr StoredBounds Int16 = {INT16_MIN, INT16_MAX};

template <typename T>
StoredBounds BoundsOf(const RecurrentDescriptor::Bounds& bounds, const TensorInfo& info)
{
    const auto stored = [&](float bound) {
        return reference::Saturate<T>(double{std::nearbyint(bound / info.GetQuantizationScale())} +
                                      info.GetQuantizationOffset());
    };
    return {stored(bounds.low), stored(bounds.high)};
}

/// Rounds with ties to even, and stops far past where any result saturates. Not every CPU has an instruction that
/// rounds.
int Rescale(std::int64_t sum, float factor)
{
    constexpr float limit = 0x1p20F;
    constexpr float hasNoFraction = 0x1.8p23F;
    const float steps = std::min(limit, std::max(-limit, static_cast<float>(sum) * factor));
    return static_cast<int>(steps + hasNoFraction - hasNoFraction);
}

/// For each row of a matrix or element of a vector, from its products with numbers of one scale to another scale.
std::vector<float> FactorsOf(const TensorInfo& weights, float from, float to)
{
    std::vector<float> factors(weights.GetShape()[0]);
    for (unsigned row = 0; row < factors.size(); ++row)
        factors[row] = from * weights.GetQuantizationScale(row) / to;
    return factors;
}

WideTable GateTable(const UnaryDescriptor& function, const TensorInfo& from)
{
    return {function, from, TensorInfo(from.GetShape(), DataType::QSymmS16, GateScale)};
}

/// One step for one row of the batch.
class Cell
{
public:
    Cell(const Microkernel& kernel, const RecurrentDescriptor& layer, const std::vector<TensorInfo>& inputs)
        : m_Layer(layer), m_At(layer), m_Cells(inputs[At::cell].GetShape()[1]), m_Size(inputs[At::state].GetShape()[1]),
          m_StateOffset(inputs[At::state].GetQuantizationOffset()),
          m_CellScale(inputs[At::cell].GetQuantizationScale()),
          m_SumBounds(BoundsOf<std::int16_t>(layer.clips.sums, inputs[At::inputProjection])),
          m_CellBounds(BoundsOf<std::int16_t>(layer.clips.cell, inputs[At::cell])),
          m_StateBounds(BoundsOf<std::int8_t>(layer.clips.projection, inputs[At::state])),
          m_Gate(GateTable(layer.functions.gate, inputs[At::inputProjection])),
          m_Candidate(GateTable(layer.functions.candidate, inputs[At::inputProjection])),
          m_Squash(GateTable(layer.functions.cell, inputs[At::cell])),
          m_Row(RoundUp(std::max(m_Cells, m_Size), kernel.depthStep)),
          m_Sums(RoundUp(std::max(m_At.gates * m_Cells, m_Size), kernel.unit))
    {
        const float sumScale = inputs[At::inputProjection].GetQuantizationScale();
        const float stateScale = inputs[At::state].GetQuantizationScale();
        m_WeightFactors = FactorsOf(inputs[At::weights], stateScale, sumScale);
        if (layer.parts.peepholes)
            m_PeepholeFactors = FactorsOf(inputs[m_At.peepholes], m_CellScale, sumScale);
        if (layer.parts.projection)
            m_ProjectionFactors = FactorsOf(inputs[m_At.projection], layer.hiddenScale, stateScale);
    }

    /// The parts that the layer lacks are null.
    struct Weights
    {
        const Panels& recurrentPanels;
        const void* recurrent;
        const std::int16_t* peepholes;
        const Panels& projectionPanels;
        const void* projection;
        const std::int32_t* projectionBias;
    };

    void Step(const Weights& weights, const std::int16_t* inputProjection, std::int8_t* state, std::int16_t* cell)
    {
        Multiply(weights.recurrentPanels, weights.recurrent, state, m_StateOffset);
        const bool isCoupled = m_Layer.cell == RecurrentCell::CoupledLstm;
        const int* input = isCoupled ? nullptr : Gate(At::inputGate, m_Gate, inputProjection, weights.peepholes, cell);
        const int* forget = Gate(m_At.forgetGate, m_Gate, inputProjection, weights.peepholes, cell);
        const int* candidate = Gate(m_At.candidate, m_Candidate, inputProjection, nullptr, cell);
        const float toCell = GateScale * GateScale / m_CellScale;
        for (Size c = 0; c < m_Cells; ++c)
        {
            const std::int64_t keep = forget[c];
            const std::int64_t admit = input ? input[c] : GateOne - keep;
            const int added = Int16(Rescale(admit * candidate[c], toCell));
            cell[c] = static_cast<std::int16_t>(m_CellBounds(Rescale(keep * cell[c], GateScale) + added));
        }

        int* hidden = Gate(m_At.outputGate, m_Gate, inputProjection, weights.peepholes, cell);
        const float toHidden = GateScale * GateScale / m_Layer.hiddenScale;
        for (Size c = 0; c < m_Cells; ++c)
            hidden[c] = Int8(Rescale(std::int64_t{hidden[c]} * m_Squash(cell[c]), toHidden) + m_Layer.hiddenOffset);
        if (!weights.projection)
        {
            std::transform(hidden, hidden + m_Cells, state, [](int x) { return static_cast<std::int8_t>(x); });
            return;
        }
        Multiply(weights.projectionPanels, weights.projection, hidden, m_Layer.hiddenOffset);
        for (Size s = 0; s < m_Size; ++s)
        {
            const int steps = Rescale(std::int64_t{m_Sums[s]} + weights.projectionBias[s], m_ProjectionFactors[s]);
            state[s] = static_cast<std::int8_t>(m_StateBounds(steps + m_StateOffset));
        }
    }

private:
    /// Into the sums, which may hold the vector.
    template <typename T>
    void Multiply(const Panels& panels, const void* packed, const T* vector, int offset)
    {
        std::transform(vector, vector + panels.Depth(), m_Row.begin(),
                       [=](T x) { return static_cast<short>(x - offset); });
        Macrokernel(panels).Multiply({1, m_Row.data(), 0, m_Sums.data(), 0}, panels.All(packed));
    }

    /// Turns a gate's sums into its values.
    int* Gate(unsigned gate, WideTable& function, const std::int16_t* inputProjection, const std::int16_t* peepholes,
              const std::int16_t* cell)
    {
        const Size first = gate * m_Cells;
        const StoredBounds bounds = m_SumBounds;
        for (Size row = first; row < first + m_Cells; ++row)
        {
            int sum = inputProjection[row] + Rescale(m_Sums[row], m_WeightFactors[row]);
            if (peepholes)
                sum = Int16(sum) + Rescale(std::int64_t{peepholes[row]} * cell[row - first], m_PeepholeFactors[row]);
            m_Sums[row] = function(static_cast<std::int16_t>(bounds(sum)));
        }
        return &m_Sums[first];
    }

    const RecurrentDescriptor m_Layer;
    const RecurrentLayout m_At;
    const Size m_Cells;
    const Size m_Size;
    const int m_StateOffset;
    const float m_CellScale;
    const StoredBounds m_SumBounds;
    const StoredBounds m_CellBounds;
    const StoredBounds m_StateBounds;
    WideTable m_Gate;
    WideTable m_Candidate;
    WideTable m_Squash;
    std::vector<float> m_WeightFactors;
    std::vector<float> m_PeepholeFactors;
    std::vector<float> m_ProjectionFactors;
    std::vector<short> m_Row;
    std::vector<int> m_Sums;
};

class LstmWorkload final : public RecurrentWorkload
{
public:
    explicit LstmWorkload(const Setup& setup)
        : RecurrentWorkload(setup), m_Layer(*setup.op.head.As<RecurrentDescriptor>()), m_At(m_Layer),
          m_Shape(setup.op.OutputShape()), m_Cells(setup.op.InputShape(At::cell)[1]),
          m_Cell(*setup.integers.gemm.int16, m_Layer, setup.info.m_InputTensorInfos)
    {
        const Microkernel& kernel = *setup.integers.gemm.int16;
        AddMatrix(setup.op, {Panels(kernel, m_At.gates * m_Cells, m_Shape[2]), 0, At::weights});
        if (m_Layer.parts.projection)
            AddMatrix(setup.op, {Panels(kernel, m_Shape[2], m_Cells), 0, m_At.projection});
    }

private:
    void Run() const override
    {
        PackVaryingMatrices();
        const RecurrentDescriptor::Parts& parts = m_Layer.parts;
        const Cell::Weights weights = {m_Matrices.front().panels,
                                       PanelsOf(m_Matrices.front()),
                                       parts.peepholes ? Input<std::int16_t>(m_At.peepholes) : nullptr,
                                       m_Matrices.back().panels,
                                       parts.projection ? PanelsOf(m_Matrices.back()) : nullptr,
                                       parts.projection ? Input<std::int32_t>(m_At.projectionBias) : nullptr};
        const Size steps = m_Shape[0];
        const Size batch = m_Shape[1];
        const Size size = m_Shape[2];
        const auto* inputProjection = Input<std::int16_t>(At::inputProjection);
        auto* output = Output<std::int8_t>();
        auto* state = Output<std::int8_t>(1);
        auto* cell = Output<std::int16_t>(2);
        std::copy_n(Input<std::int8_t>(At::state), batch * size, state);
        std::copy_n(Input<std::int16_t>(At::cell), batch * m_Cells, cell);
        for (Size done = 0; done < steps; ++done)
        {
            const Size first = (m_Layer.reverse ? steps - 1 - done : done) * batch;
            for (Size row = 0; row < batch; ++row)
            {
                CheckCancelled();
                m_Cell.Step(weights, inputProjection + (first + row) * m_At.gates * m_Cells, state + row * size,
                            cell + row * m_Cells);
            }
            std::copy_n(state, batch * size, output + first * size);
        }
    }

    const RecurrentDescriptor m_Layer;
    const RecurrentLayout m_At;
    const TensorShape m_Shape;
    const Size m_Cells;
    mutable Cell m_Cell;
};

} // namespace

const char* CheckIntegerLstm(const Query& query)
{
    const FusedOp& op = query.op;
    const RecurrentDescriptor& layer = *op.head.As<RecurrentDescriptor>();
    const bool suits = op.Input(At::inputProjection).info.IsQuantized() && !layer.parts.normalization &&
                       !layer.parts.lengths && IsQuantizedByte(op.Input(At::state).info) &&
                       Int8(layer.hiddenOffset) == layer.hiddenOffset &&
                       std::max(op.InputShape(At::state)[1], op.InputShape(At::cell)[1]) <= MaxDepth;
    return suits ? nullptr : UnsupportedType;
}

WorkloadPtr MakeIntegerLstm(const Setup& setup) { return std::make_unique<LstmWorkload>(setup); }

} // namespace ulna::cpu
