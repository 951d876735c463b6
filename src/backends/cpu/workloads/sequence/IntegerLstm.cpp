// The integer LSTM. Its matrix products are GEMMs of one row, its activations are tables, and the rest is scalar loops
// that round as CpuRef's do.
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/sequence/RecurrentWorkload.hpp"
#include "backends/reference/Elements.hpp"

namespace ulna::cpu
{
namespace
{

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

class IntegerLstm final : public RecurrentWorkload
{
public:
    explicit IntegerLstm(const Setup& setup)
        : RecurrentWorkload(setup), m_State(setup.op.Input(At::state).info), m_Cell(setup.op.Input(At::cell).info)
    {
        const Microkernel& kernel = *setup.integers.gemm.int16;
        m_Row.resize(RoundUp(std::max(m_Cells, m_Size), kernel.depthStep));
        m_Accumulators.resize(RoundUp(std::max(m_Sums, m_Size), kernel.unit));
        const float sumScale = m_InputInfo.GetQuantizationScale();
        const float stateScale = m_State.GetQuantizationScale();
        AddMatrix(setup.op, {Panels(kernel, m_Sums, m_Size), 0, At::weights});
        m_WeightFactors = FactorsOf(setup.op.Input(At::weights).info, stateScale, sumScale);
        if (m_Layer.parts.peepholes)
            m_PeepholeFactors = FactorsOf(setup.op.Input(m_At.peepholes).info, m_Cell.GetQuantizationScale(), sumScale);
        if (!m_Layer.parts.projection)
            return;
        AddMatrix(setup.op, {Panels(kernel, m_Size, m_Cells), 0, m_At.projection});
        m_ProjectionFactors = FactorsOf(setup.op.Input(m_At.projection).info, m_Layer.hiddenScale, stateScale);
    }

private:
    /// Into the accumulators, which may hold the vector.
    template <typename T>
    void Multiply(const Matrix& matrix, const T* vector, int offset) const
    {
        std::transform(vector, vector + matrix.panels.Depth(), m_Row.begin(),
                       [=](T x) { return static_cast<short>(x - offset); });
        Macrokernel(matrix.panels)
            .Multiply({1, m_Row.data(), 0, m_Accumulators.data(), 0}, matrix.panels.All(PanelsOf(matrix)));
    }

    /// Turns a gate's accumulators into its values.
    int* Gate(unsigned gate, const std::int16_t* inputProjection, const std::int16_t* cell) const
    {
        const bool isCandidate = gate == m_At.candidate;
        WideTable& function = isCandidate ? m_Candidate : m_Gate;
        const auto* peepholes = m_Layer.parts.peepholes && !isCandidate ? Input<std::int16_t>(m_At.peepholes) : nullptr;
        const Size first = gate * m_Cells;
        const StoredBounds bounds = m_SumBounds;
        for (Size row = first; row < first + m_Cells; ++row)
        {
            int sum = inputProjection[row] + Rescale(m_Accumulators[row], m_WeightFactors[row]);
            if (peepholes)
                sum = Int16(sum) + Rescale(std::int64_t{peepholes[row]} * cell[row - first], m_PeepholeFactors[row]);
            m_Accumulators[row] = function(static_cast<std::int16_t>(bounds(sum)));
        }
        return &m_Accumulators[first];
    }

    /// One step for one row of the batch.
    void Step(const std::int16_t* inputProjection, std::int8_t* state, std::int16_t* cell) const
    {
        Multiply(m_Matrices[0], state, m_State.GetQuantizationOffset());
        const bool isCoupled = m_Layer.cell == RecurrentCell::CoupledLstm;
        const int* input = isCoupled ? nullptr : Gate(At::inputGate, inputProjection, cell);
        const int* forget = Gate(m_At.forgetGate, inputProjection, cell);
        const int* candidate = Gate(m_At.candidate, inputProjection, cell);
        const float toCell = GateScale * GateScale / m_Cell.GetQuantizationScale();
        for (Size c = 0; c < m_Cells; ++c)
        {
            const std::int64_t keep = forget[c];
            const std::int64_t admit = input ? input[c] : GateOne - keep;
            const int added = Int16(Rescale(admit * candidate[c], toCell));
            cell[c] = static_cast<std::int16_t>(m_CellBounds(Rescale(keep * cell[c], GateScale) + added));
        }

        int* hidden = Gate(m_At.outputGate, inputProjection, cell);
        const float toHidden = GateScale * GateScale / m_Layer.hiddenScale;
        for (Size c = 0; c < m_Cells; ++c)
            hidden[c] = Int8(Rescale(std::int64_t{hidden[c]} * m_Squash(cell[c]), toHidden) + m_Layer.hiddenOffset);
        if (!m_Layer.parts.projection)
        {
            std::transform(hidden, hidden + m_Cells, state, [](int x) { return static_cast<std::int8_t>(x); });
            return;
        }
        Multiply(m_Matrices[1], hidden, m_Layer.hiddenOffset);
        const auto* bias = Input<std::int32_t>(m_At.projectionBias);
        const int zeroPoint = m_State.GetQuantizationOffset();
        for (Size s = 0; s < m_Size; ++s)
            state[s] = static_cast<std::int8_t>(
                m_StateBounds(Rescale(std::int64_t{m_Accumulators[s]} + bias[s], m_ProjectionFactors[s]) + zeroPoint));
    }

    void Run() const override
    {
        PackVaryingMatrices();
        const auto* inputProjection = Input<std::int16_t>(At::inputProjection);
        auto* output = Output<std::int8_t>();
        auto* state = Output<std::int8_t>(1);
        auto* cell = Output<std::int16_t>(2);
        std::copy_n(Input<std::int8_t>(At::state), m_Batch * m_Size, state);
        std::copy_n(Input<std::int16_t>(At::cell), m_Batch * m_Cells, cell);
        for (Size done = 0; done < m_Steps; ++done)
        {
            const Size first = (m_Layer.reverse ? m_Steps - 1 - done : done) * m_Batch;
            for (Size row = 0; row < m_Batch; ++row)
            {
                CheckCancelled();
                Step(inputProjection + (first + row) * m_Sums, state + row * m_Size, cell + row * m_Cells);
            }
            std::copy_n(state, m_Batch * m_Size, output + first * m_Size);
        }
    }

    const TensorInfo m_State;
    const TensorInfo m_Cell;
    const StoredBounds m_SumBounds = BoundsOf<std::int16_t>(m_Layer.clips.sums, m_InputInfo);
    const StoredBounds m_CellBounds = BoundsOf<std::int16_t>(m_Layer.clips.cell, m_Cell);
    const StoredBounds m_StateBounds = BoundsOf<std::int8_t>(m_Layer.clips.projection, m_State);
    mutable WideTable m_Gate = GateTable(m_Layer.functions.gate, m_InputInfo);
    mutable WideTable m_Candidate = GateTable(m_Layer.functions.candidate, m_InputInfo);
    mutable WideTable m_Squash = GateTable(m_Layer.functions.cell, m_Cell);
    std::vector<float> m_WeightFactors;
    std::vector<float> m_PeepholeFactors;
    std::vector<float> m_ProjectionFactors;
    mutable std::vector<short> m_Row; ///< The input of a GEMM, less its zero point.
    mutable std::vector<int> m_Accumulators;
};

const char* CheckIntegerLstm(const Query& query)
{
    using At = RecurrentLayout;
    const FusedOp& op = query.op;
    const RecurrentDescriptor& layer = *op.head.As<RecurrentDescriptor>();
    const bool suits = op.Input(At::inputProjection).info.IsQuantized() && !layer.parts.normalization &&
                       !layer.parts.lengths && IsQuantizedByte(op.Input(At::state).info) &&
                       Int8(layer.hiddenOffset) == layer.hiddenOffset &&
                       std::max(op.InputShape(At::state)[1], op.InputShape(At::cell)[1]) <= MaxDepth;
    return suits ? nullptr : UnsupportedType;
}

} // namespace

const WorkloadType workload::integerLstm = {.check = CheckIntegerLstm, .make = Make<IntegerLstm>};

} // namespace ulna::cpu
