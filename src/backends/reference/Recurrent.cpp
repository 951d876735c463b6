// The Recurrent primitive: RNN, GRU and LSTM in float, and LSTM in integers.
#include "backends/reference/Elements.hpp"
#include "backends/reference/Kernels.hpp"

#include <ulna/backends/RecurrentLayout.hpp>

#include <cstring>
#include <vector>

namespace ulna::reference
{
namespace
{

using At = RecurrentLayout;
using Bounds = RecurrentDescriptor::Bounds;
using Size = std::size_t;

/// It only grows, so that a run in steady state allocates nothing.
template <typename T>
T* Scratch(Size count)
{
    thread_local std::vector<T> memory;
    memory.resize(std::max(memory.size(), count));
    return memory.data();
}

/// What the float and the integer step share. They keep the states in the layer's outputs.
class Step
{
protected:
    Step(const RecurrentDescriptor& layer, Inputs inputs, Outputs outputs)
        : m_Layer(layer), m_At(layer), m_Inputs(inputs), m_Outputs(outputs),
          m_Cells(inputs[At::inputProjection].GetShape()[2] / m_At.gates), m_Size(inputs[At::state].GetShape()[1])
    {}

    /// On one gate's elements. The scales count only for an integer type.
    void Apply(const UnaryDescriptor& function, DataType type, const void* from, void* to, float fromScale = 1,
               float toScale = 1) const
    {
        const TensorShape shape = {static_cast<unsigned>(m_Cells)};
        Compute(function, {ConstTensor({shape, type, fromScale}, from)}, {Tensor({shape, type, toScale}, to)});
    }

    const UnaryDescriptor& FunctionOf(unsigned gate) const
    {
        return gate == m_At.candidate ? m_Layer.functions.candidate : m_Layer.functions.gate;
    }
    bool HasPeephole(unsigned gate) const { return m_Layer.parts.peepholes && gate != m_At.candidate; }
    bool IsCoupled() const { return m_Layer.cell == RecurrentCell::CoupledLstm; }

    const RecurrentDescriptor& m_Layer;
    const RecurrentLayout m_At;
    const Inputs m_Inputs;
    const Outputs m_Outputs;
    const Size m_Cells;
    const Size m_Size;
};

/// `Real` is float or double, as the tensors are.
template <typename Real>
class FloatStep : Step
{
public:
    FloatStep(const RecurrentDescriptor& layer, Inputs inputs, Outputs outputs)
        : Step(layer, inputs, outputs), m_Sums(Scratch<Real>(2 * m_Cells + m_At.gates * m_Cells)),
          m_Hidden(m_Sums + m_Cells)
    {}

    /// Computes one time step for one batch row. `place` is the index of its row in the input projection.
    void operator()(Size row, Size place) const
    {
        const Real* inputProjection = Data<Real>(m_Inputs[At::inputProjection]) + place * m_At.gates * m_Cells;
        Real* state = Data<Real>(m_Outputs[1]) + row * m_Size;
        if (m_Layer.cell == RecurrentCell::Simple)
        {
            std::copy_n(Gate(m_At.candidate, inputProjection, state, nullptr), m_Cells, state);
            return;
        }
        if (m_At.isGru)
            return StepGru(inputProjection, state);
        Real* cell = Data<Real>(m_Outputs[2]) + row * m_Cells;
        const Real* input = IsCoupled() ? nullptr : Gate(At::inputGate, inputProjection, state, cell);
        const Real* forget = Gate(m_At.forgetGate, inputProjection, state, cell);
        const Real* candidate = Gate(m_At.candidate, inputProjection, state, cell);
        for (Size c = 0; c < m_Cells; ++c)
        {
            const double keep = forget[c];
            cell[c] = Clip(keep * cell[c] + (input ? input[c] : 1 - keep) * candidate[c], m_Layer.clips.cell);
        }

        const Real* output = Gate(m_At.outputGate, inputProjection, state, cell);
        Apply(m_Layer.functions.cell, Type, cell, m_Hidden);
        for (Size c = 0; c < m_Cells; ++c)
            m_Hidden[c] *= output[c];
        if (!m_Layer.parts.projection)
            std::copy_n(m_Hidden, m_Cells, state);
        for (Size s = 0; m_Layer.parts.projection && s < m_Size; ++s)
            state[s] = Clip(Dot(m_At.projection, s, m_Hidden, m_Cells) + Data<Real>(m_Inputs[m_At.projectionBias])[s],
                            m_Layer.clips.projection);
    }

private:
    static constexpr DataType Type = std::is_same_v<Real, double> ? DataType::Float64 : DataType::Float32;

    static Real Clip(double x, const Bounds& bounds)
    {
        return static_cast<Real>(std::clamp<double>(x, bounds.low, bounds.high));
    }

    double Dot(unsigned matrix, Size row, const Real* vector, Size length) const
    {
        double sum = 0;
        for (Size k = 0; k < length; ++k)
            sum += static_cast<double>(Data<Real>(m_Inputs[matrix])[row * length + k]) * vector[k];
        return sum;
    }

    void Normalize(Size first) const
    {
        const auto count = static_cast<double>(m_Cells);
        double mean = 0;
        for (Size c = 0; c < m_Cells; ++c)
            mean += m_Sums[c];
        mean /= count;
        double squares = 0;
        for (Size c = 0; c < m_Cells; ++c)
            squares += (m_Sums[c] - mean) * (m_Sums[c] - mean);
        const double deviation = std::sqrt(squares / count + At::varianceEpsilon);
        const Real* gain = Data<Real>(m_Inputs[m_At.gain]) + first;
        const Real* bias = Data<Real>(m_Inputs[m_At.gainBias]) + first;
        for (Size c = 0; c < m_Cells; ++c)
            m_Sums[c] = static_cast<Real>((m_Sums[c] - mean) / deviation * gain[c] + bias[c]);
    }

    const Real* Gate(unsigned gate, const Real* inputProjection, const Real* state, const Real* cell) const
    {
        const Size first = gate * m_Cells;
        for (Size c = 0; c < m_Cells; ++c)
        {
            double sum = inputProjection[first + c] + Dot(At::weights, first + c, state, m_Size);
            if (cell && HasPeephole(gate))
                sum += static_cast<double>(Data<Real>(m_Inputs[m_At.peepholes])[first + c]) * cell[c];
            m_Sums[c] = static_cast<Real>(sum);
        }
        if (m_Layer.parts.normalization)
            Normalize(first);
        return Activate(gate);
    }

    const Real* Activate(unsigned gate) const
    {
        for (Size c = 0; c < m_Cells; ++c)
            m_Sums[c] = Clip(m_Sums[c], m_Layer.clips.sums);
        Real* result = m_Hidden + m_Cells + gate * m_Cells;
        Apply(FunctionOf(gate), Type, m_Sums, result);
        return result;
    }

    const Real* GruCandidate(const Real* inputProjection, const Real* state, const Real* reset) const
    {
        if (m_Layer.cell == RecurrentCell::Gru)
        {
            for (Size c = 0; c < m_Cells; ++c)
                m_Hidden[c] = reset[c] * state[c];
            return Gate(m_At.candidate, inputProjection, m_Hidden, nullptr);
        }
        const Size first = m_At.candidate * m_Cells;
        const Real* bias = Data<Real>(m_Inputs[At::resetBias]);
        for (Size c = 0; c < m_Cells; ++c)
            m_Sums[c] = static_cast<Real>(inputProjection[first + c] +
                                          reset[c] * (Dot(At::weights, first + c, state, m_Size) + bias[c]));
        return Activate(m_At.candidate);
    }

    void StepGru(const Real* inputProjection, Real* state) const
    {
        const Real* update = Gate(At::updateGate, inputProjection, state, nullptr);
        const Real* candidate =
            GruCandidate(inputProjection, state, Gate(At::resetGate, inputProjection, state, nullptr));
        for (Size c = 0; c < m_Cells; ++c)
        {
            const double keep = update[c];
            state[c] = static_cast<Real>(keep * state[c] + (1 - keep) * candidate[c]);
        }
    }

    // In one block, with the gates after them.
    Real* const m_Sums;
    Real* const m_Hidden;
};

/// Every change of scale is one float32 multiply, rounded to nearest even.
class IntegerStep : Step
{
public:
    IntegerStep(const RecurrentDescriptor& layer, Inputs inputs, Outputs outputs)
        : Step(layer, inputs, outputs), m_Sums(Scratch<std::int16_t>(2 * m_Cells + m_At.gates * m_Cells)),
          m_Squashed(m_Sums + m_Cells), m_Hidden(Scratch<std::int8_t>(m_Cells)), m_SumScale(Scale(At::inputProjection)),
          m_CellScale(Scale(At::cell)), m_StateOffset(inputs[At::state].GetInfo().GetQuantizationOffset())
    {}

    void operator()(Size row, Size place) const
    {
        const std::int16_t* inputProjection =
            Data<std::int16_t>(m_Inputs[At::inputProjection]) + place * m_At.gates * m_Cells;
        std::int8_t* state = Data<std::int8_t>(m_Outputs[1]) + row * m_Size;
        std::int16_t* cell = Data<std::int16_t>(m_Outputs[2]) + row * m_Cells;
        const std::int16_t* input = IsCoupled() ? nullptr : Gate(At::inputGate, inputProjection, state, cell);
        const std::int16_t* forget = Gate(m_At.forgetGate, inputProjection, state, cell);
        const std::int16_t* candidate = Gate(m_At.candidate, inputProjection, state, cell);
        for (Size c = 0; c < m_Cells; ++c)
        {
            const std::int64_t keep = forget[c];
            const std::int64_t admit = input ? input[c] : GateOne - keep;
            const double added = Rescale(admit * candidate[c], GateScale * GateScale / m_CellScale);
            cell[c] = Clip<std::int16_t>(Rescale(keep * cell[c], GateScale) + Saturate<std::int16_t>(added),
                                         m_Layer.clips.cell, m_CellScale);
        }

        const std::int16_t* output = Gate(m_At.outputGate, inputProjection, state, cell);
        Apply(m_Layer.functions.cell, DataType::QSymmS16, cell, m_Squashed, m_CellScale, GateScale);
        for (Size c = 0; c < m_Cells; ++c)
            m_Hidden[c] = Saturate<std::int8_t>(
                Rescale(std::int64_t{output[c]} * m_Squashed[c], GateScale * GateScale / m_Layer.hiddenScale) +
                m_Layer.hiddenOffset);
        if (!m_Layer.parts.projection)
            std::copy_n(m_Hidden, m_Cells, state);
        for (Size s = 0; m_Layer.parts.projection && s < m_Size; ++s)
        {
            const std::int64_t sum = Dot(m_At.projection, s, m_Hidden, m_Layer.hiddenOffset, m_Cells) +
                                     Data<std::int32_t>(m_Inputs[m_At.projectionBias])[s];
            state[s] =
                Clip<std::int8_t>(Rescale(sum, m_Layer.hiddenScale * Scale(m_At.projection, s) / Scale(At::state)),
                                  m_Layer.clips.projection, Scale(At::state), m_StateOffset);
        }
    }

private:
    static constexpr float GateScale = 0x1p-15F;
    static constexpr std::int64_t GateOne = 32767;
    static constexpr float GainBiasScale = 0x1p-10F;

    static double Rescale(std::int64_t sum, float factor) { return std::nearbyint(static_cast<float>(sum) * factor); }

    template <typename T>
    static T Clip(double steps, const Bounds& bounds, float scale, std::int32_t offset = 0)
    {
        return Saturate<T>(
            std::clamp<double>(steps, std::nearbyint(bounds.low / scale), std::nearbyint(bounds.high / scale)) +
            offset);
    }

    float Scale(unsigned input, Size row = 0) const
    {
        return m_Inputs[input].GetInfo().GetQuantizationScale(static_cast<unsigned>(row));
    }

    std::int64_t Dot(unsigned matrix, Size row, const std::int8_t* vector, std::int64_t offset, Size length) const
    {
        std::int64_t sum = 0;
        for (Size k = 0; k < length; ++k)
            sum += Data<std::int8_t>(m_Inputs[matrix])[row * length + k] * (vector[k] - offset);
        return sum;
    }

    void Normalize(Size first) const
    {
        std::int64_t sum = 0;
        std::int64_t squares = 0;
        for (Size c = 0; c < m_Cells; ++c)
        {
            sum += m_Sums[c];
            squares += std::int64_t{m_Sums[c]} * m_Sums[c];
        }
        const double mean = static_cast<double>(sum) / static_cast<double>(m_Cells);
        // A spread below one quantized unit is only rounding noise, and must not be magnified.
        const double variance =
            std::max(static_cast<double>(squares) / static_cast<double>(m_Cells) - mean * mean, 1.0);
        const auto inverseDeviation = static_cast<float>(1 / std::sqrt(variance));
        for (Size c = 0; c < m_Cells; ++c)
        {
            const float normal = (static_cast<float>(m_Sums[c]) - static_cast<float>(mean)) * inverseDeviation;
            const auto gain = static_cast<float>(Data<std::int16_t>(m_Inputs[m_At.gain])[first + c]);
            const auto bias = static_cast<float>(Data<std::int32_t>(m_Inputs[m_At.gainBias])[first + c]);
            m_Sums[c] = Saturate<std::int16_t>(
                std::nearbyint((normal * gain + bias * GainBiasScale) * (Scale(m_At.gain, first + c) / m_SumScale)));
        }
    }

    const std::int16_t* Gate(unsigned gate, const std::int16_t* inputProjection, const std::int8_t* state,
                             const std::int16_t* cell) const
    {
        const Size first = gate * m_Cells;
        for (Size c = 0; c < m_Cells; ++c)
        {
            const Size row = first + c;
            m_Sums[c] = Saturate<std::int16_t>(inputProjection[row] +
                                               Rescale(Dot(At::weights, row, state, m_StateOffset, m_Size),
                                                       Scale(At::state) * Scale(At::weights, row) / m_SumScale));
            if (HasPeephole(gate))
                m_Sums[c] = Saturate<std::int16_t>(
                    m_Sums[c] + Rescale(std::int64_t{Data<std::int16_t>(m_Inputs[m_At.peepholes])[row]} * cell[c],
                                        m_CellScale * Scale(m_At.peepholes, row) / m_SumScale));
        }
        if (m_Layer.parts.normalization)
            Normalize(first);
        for (Size c = 0; c < m_Cells; ++c)
            m_Sums[c] = Clip<std::int16_t>(m_Sums[c], m_Layer.clips.sums, m_SumScale);
        std::int16_t* result = m_Squashed + m_Cells + first;
        Apply(FunctionOf(gate), DataType::QSymmS16, m_Sums, result, m_SumScale, GateScale);
        return result;
    }

    // In one block, with the gates after them.
    std::int16_t* const m_Sums;
    std::int16_t* const m_Squashed;
    std::int8_t* const m_Hidden;
    const float m_SumScale;
    const float m_CellScale;
    const std::int32_t m_StateOffset;
};

/// `T` holds an element of the state.
template <typename T, typename AnyStep>
void RunSteps(const RecurrentDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const AnyStep step(layer, inputs, outputs);
    const TensorShape& shape = outputs[0].GetShape();
    const Size steps = shape[0];
    const Size batch = shape[1];
    const Size size = shape[2];
    const TensorInfo& info = inputs[At::state].GetInfo();
    const auto zero = static_cast<T>(info.IsQuantized() ? info.GetQuantizationOffset() : 0);
    for (Size row = 0; row < batch; ++row)
    {
        const std::int64_t length =
            layer.parts.lengths ? Data<std::int32_t>(inputs[At(layer).lengths])[row] : static_cast<std::int64_t>(steps);
        if (length < 0 || static_cast<Size>(length) > steps)
            Throw<InvalidArgumentException>("a sequence of {} steps cannot have the length {}", steps, length);
        for (Size done = 0; done < steps; ++done)
        {
            const Size time = layer.reverse ? steps - 1 - done : done;
            T* result = Data<T>(outputs[0]) + (time * batch + row) * size;
            if (time >= static_cast<Size>(length))
            {
                std::fill_n(result, size, zero);
                continue;
            }
            CheckCancelled();
            step(row, time * batch + row);
            std::copy_n(Data<T>(outputs[1]) + row * size, size, result);
        }
    }
}

} // namespace

void Compute(const RecurrentDescriptor& layer, Inputs inputs, Outputs outputs)
{
    for (Size k = 1; k < outputs.size(); ++k)
        std::memcpy(outputs[k].GetMemoryArea(), inputs[At::state + k - 1].GetMemoryArea(), outputs[k].GetNumBytes());
    if (inputs[At::inputProjection].GetInfo().IsQuantized())
        RunSteps<std::int8_t, IntegerStep>(layer, inputs, outputs);
    else if (inputs[At::inputProjection].GetDataType() == DataType::Float64)
        RunSteps<double, FloatStep<double>>(layer, inputs, outputs);
    else
        RunSteps<float, FloatStep<float>>(layer, inputs, outputs);
}

} // namespace ulna::reference
