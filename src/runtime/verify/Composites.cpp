// Tolerances for normalization, attention, rotary embeddings and recurrent layers, derived by decomposing them into
// simpler layers.
#include "backends/reference/Elements.hpp"
#include "runtime/verify/Estimator.hpp"

#include <ulna/backends/RecurrentLayout.hpp>

namespace ulna::verify
{
namespace
{

using enum BinaryFunction;

/// Applies primitives to estimates, so that a composite layer can be written as a formula.
class Decomposer
{
public:
    explicit Decomposer(const Estimator& estimator) : m_Estimator(estimator) {}

    Estimate operator()(const Operation& operation, const Estimates& inputs) const
    {
        return m_Estimator(operation, inputs);
    }

    /// An operand of lower rank broadcasts over the other's outer axes.
    Estimate operator()(BinaryFunction function, const Estimate& a, const Estimate& b) const
    {
        return m_Estimator(BinaryDescriptor{function}, {Raise(a, b), Raise(b, a)});
    }

    Estimate Select(const Estimate& condition, const Estimate& a, const Estimate& otherwise) const
    {
        return m_Estimator(SelectDescriptor{}, {condition, a, Raise(otherwise, a)});
    }

    Estimate Reshape(const Estimate& x, const TensorShape& shape) const
    {
        return m_Estimator(ReshapeDescriptor{shape}, {x});
    }

    /// Slices out part number `index` along an axis, where each part has `size` elements.
    Estimate Take(const Estimate& x, unsigned axis, unsigned index, unsigned size = 1) const
    {
        SliceDescriptor slice = {x.Shape()};
        slice.shape[axis] = size;
        slice.begin[axis] = index * size;
        return m_Estimator(slice, {x});
    }

    static Estimate Number(float number)
    {
        return Tabulate({}, [number](std::uint64_t) { return number; });
    }

private:
    Estimate Raise(const Estimate& x, const Estimate& like) const
    {
        TensorShape shape;
        for (unsigned rank = x.Shape().GetNumDimensions(); rank < like.Shape().GetNumDimensions(); ++rank)
            shape.Append(1);
        if (shape.GetNumDimensions() == 0)
            return x;
        for (const unsigned size : x.Shape())
            shape.Append(size);
        return Reshape(x, shape);
    }

    const Estimator& m_Estimator;
};

/// The steps of a float recurrence, each on [1, batch, ...], as RecurrentDescriptor defines them.
class Recurrence
{
public:
    Recurrence(const Estimator& estimator, const RecurrentDescriptor& layer, const Estimates& inputs)
        : m_Do(estimator), m_Layer(layer), m_At(layer), m_Inputs(inputs),
          m_Cells(inputs[RecurrentLayout::inputProjection].Shape()[2] / m_At.gates)
    {}

    /// Returns the next state, and updates an LSTM's `cell`.
    Estimate Step(const Estimate& inputProjection, const Estimate& state, Estimate& cell) const
    {
        const auto sums = [&](unsigned gate) { return m_Do(Add, Part(inputProjection, gate), Recur(gate, state)); };
        if (m_At.isGru)
        {
            const Estimate update = Activate(RecurrentLayout::updateGate, sums(RecurrentLayout::updateGate));
            const Estimate reset = Activate(RecurrentLayout::resetGate, sums(RecurrentLayout::resetGate));
            const Estimate candidate = Activate(
                m_At.candidate, m_Do(Add, Part(inputProjection, m_At.candidate), RecurAfterReset(state, reset)));
            return m_Do(Add, m_Do(Mul, update, state), m_Do(Mul, Complement(update), candidate));
        }
        const Estimate candidate = Activate(m_At.candidate, sums(m_At.candidate));
        if (!m_At.isLstm)
            return candidate;

        const auto open = [&](unsigned gate) {
            if (!m_Layer.parts.peepholes)
                return Activate(gate, sums(gate));
            return Activate(gate, m_Do(Add, sums(gate), m_Do(Mul, cell, Part(m_Inputs[m_At.peepholes], gate))));
        };
        const Estimate forget = open(m_At.forgetGate);
        const Estimate input =
            m_Layer.cell == RecurrentCell::CoupledLstm ? Complement(forget) : open(RecurrentLayout::inputGate);
        cell = Clip(m_Do(Add, m_Do(Mul, forget, cell), m_Do(Mul, input, candidate)), m_Layer.clips.cell);
        Estimate hidden = m_Do(Mul, open(m_At.outputGate), m_Do(m_Layer.functions.cell, {cell}));
        if (!m_Layer.parts.projection)
            return hidden;
        return Clip(m_Do(MatMulDescriptor{true}, {hidden, m_Inputs[m_At.projection], m_Inputs[m_At.projectionBias]}),
                    m_Layer.clips.projection);
    }

    /// Which rows have not yet reached their length.
    Estimate FindActive(unsigned time) const
    {
        const OwnedTensor active({{1, m_Inputs[RecurrentLayout::state].Shape()[0], 1}, DataType::Boolean});
        for (std::uint64_t row = 0; row < active.GetNumElements(); ++row)
            reference::StoreInteger(active, row, !m_Layer.parts.lengths || time < m_Inputs[m_At.lengths].Real(row));
        return active;
    }

private:
    Estimate Part(const Estimate& x, unsigned gate) const
    {
        return m_Do.Take(x, x.Shape().GetNumDimensions() - 1, gate, m_Cells);
    }

    Estimate Recur(unsigned gate, const Estimate& state) const
    {
        return m_Do(MatMulDescriptor{true}, {state, m_Do.Take(m_Inputs[RecurrentLayout::weights], 0, gate, m_Cells)});
    }

    Estimate RecurAfterReset(const Estimate& state, const Estimate& reset) const
    {
        if (m_Layer.cell == RecurrentCell::Gru)
            return Recur(m_At.candidate, m_Do(Mul, reset, state));
        return m_Do(Mul, reset, m_Do(Add, Recur(m_At.candidate, state), m_Inputs[RecurrentLayout::resetBias]));
    }

    Estimate Complement(const Estimate& gate) const { return m_Do(Sub, Decomposer::Number(1), gate); }

    Estimate Clip(const Estimate& x, const RecurrentDescriptor::Bounds& bounds) const
    {
        return m_Do(UnaryDescriptor{UnaryFunction::Clamp, bounds.low, bounds.high}, {x});
    }

    Estimate Activate(unsigned gate, Estimate sums) const
    {
        if (m_Layer.parts.normalization)
            sums = m_Do(NormalizationDescriptor{RecurrentLayout::varianceEpsilon},
                        {sums, Part(m_Inputs[m_At.gain], gate), Part(m_Inputs[m_At.gainBias], gate)});
        return m_Do(gate == m_At.candidate ? m_Layer.functions.candidate : m_Layer.functions.gate,
                    {Clip(sums, m_Layer.clips.sums)});
    }

    const Decomposer m_Do;
    const RecurrentDescriptor& m_Layer;
    const RecurrentLayout m_At;
    const Estimates& m_Inputs;
    const unsigned m_Cells;
};

/// Which keys each query of a DecoderAttention sees, as [batch, 1, queries, keys].
Estimate FindSeenKeys(const DecoderAttentionDescriptor& layer, const Estimates& inputs)
{
    const unsigned queries = inputs[0].Shape()[1];
    const unsigned keys = inputs[1].Shape()[1];
    const OwnedTensor seen({{inputs[0].Shape()[0], 1, queries, keys}, DataType::Boolean});
    for (std::uint64_t i = 0; i < seen.GetNumElements(); ++i)
    {
        const auto ofSample = [&](unsigned slot) {
            return inputs[slot].Real(i / keys / queries % inputs[slot].Count());
        };
        const auto key = static_cast<double>(i % keys);
        const std::uint64_t query = i / keys % queries;
        const double own = ofSample(DecoderAttentionInputs::positions) + static_cast<double>(query);
        reference::StoreInteger(seen, i,
                                key < ofSample(DecoderAttentionInputs::lengths) && (!layer.causal || key <= own) &&
                                    (layer.window == 0 || key > own - layer.window));
    }
    return seen;
}

} // namespace

Bounds BoundNormalization(const Problem& problem)
{
    const Decomposer apply(problem.estimator);
    const auto& layer = *problem.operation.As<NormalizationDescriptor>();
    Estimate x = problem.inputs[0];
    ReduceDescriptor mean = {ReduceFunction::Mean};
    mean.axes[x.Shape().GetNumDimensions() - 1] = true;
    if (layer.centred)
        x = apply(Sub, x, apply(mean, {x}));
    const Estimate variance = apply(Add, apply(mean, {apply(Mul, x, x)}), Decomposer::Number(layer.epsilon));
    x = apply(Mul, x, apply(UnaryDescriptor{UnaryFunction::Rsqrt}, {variance}));
    for (std::size_t k = 1; k < problem.inputs.size(); ++k)
        x = apply(k == 1 ? Mul : Add, x, problem.inputs[k]);
    return x.Tolerances();
}

Bounds BoundAttention(const Problem& problem)
{
    const Decomposer apply(problem.estimator);
    using Slot = DecoderAttentionInputs;
    const auto* decoder = problem.operation.As<DecoderAttentionDescriptor>();
    const auto& layer = decoder ? decoder->layer : *problem.operation.As<AttentionDescriptor>();
    const auto swapHeads = [&](const Estimate& x) { return apply(TransposeDescriptor{{0, 2, 1, 3}}, {x}); };
    const TensorShape& queries = problem.inputs[0].Shape();
    const TensorShape& keys = problem.inputs[1].Shape();
    // Heads that share their keys become further rows of one matrix product.
    const auto byKeyHead = [&](const Estimate& x) {
        return apply.Reshape(x, {queries[0], keys[2], queries[2] / keys[2] * queries[1], x.Shape()[3]});
    };
    const auto byHead = [&](const Estimate& x) {
        return apply.Reshape(x, {queries[0], queries[2], queries[1], x.Shape()[3]});
    };
    if (keys[1] == 0)
        return {};
    // Spare rows may hold anything, which must not count towards any tolerance.
    const Estimate seen = decoder ? FindSeenKeys(*decoder, problem.inputs) : Estimate();
    const auto cacheOf = [&](unsigned slot) {
        const Estimate cache = swapHeads(problem.inputs[slot]);
        if (!decoder)
            return cache;
        const Estimate counts = apply(ReduceDescriptor{ReduceFunction::Max, {false, false, true}},
                                      {apply(ConvertDescriptor{DataType::Float32}, {seen})});
        const Estimate isUsed = apply(ConvertDescriptor{DataType::Boolean}, {counts.Within({})});
        return apply.Select(apply.Reshape(isUsed, {keys[0], 1, keys[1], 1}), cache, Decomposer::Number(0));
    };

    Estimate scores = byHead(apply(MatMulDescriptor{true}, {byKeyHead(swapHeads(problem.inputs[0])), cacheOf(1)}));
    scores = apply(Mul, scores, Decomposer::Number(layer.scale));
    if (decoder && decoder->softcap > 0)
    {
        const Estimate cap = Decomposer::Number(decoder->softcap);
        scores = apply(Mul, apply(UnaryDescriptor{UnaryFunction::Tanh}, {apply(Div, scores, cap)}), cap);
    }
    for (std::size_t k = decoder ? Slot::FirstMask(*decoder) : 3; k < problem.inputs.size(); ++k)
    {
        const Estimate& mask = problem.inputs[k];
        scores = mask.Type() == DataType::Boolean ? apply.Select(mask, scores, Decomposer::Number(layer.fill))
                                                  : apply(Add, scores, mask);
    }
    if (decoder)
        scores = apply.Select(seen, scores, Decomposer::Number(-std::numeric_limits<float>::infinity()));
    if (decoder && decoder->hasSinks)
    {
        const SliceDescriptor repeat = {{queries[0], queries[2], queries[1], 1}, {}, {0, 1, 0, 1}};
        const Estimate sinks = apply(repeat, {apply.Reshape(problem.inputs[Slot::sinks], {1, queries[2], 1, 1})});
        scores = apply(ConcatDescriptor{3}, {scores, sinks});
    }
    Estimate weights = apply(SoftmaxDescriptor{}, {scores});
    if (decoder)
        weights = apply.Select(seen, apply.Take(weights, 3, 0, keys[1]), Decomposer::Number(0));
    return swapHeads(byHead(apply(MatMulDescriptor{}, {byKeyHead(weights), cacheOf(2)}))).Tolerances();
}

/// Each element is a sum of two products. The layer's own kernel gives either of them, on bounds, if the other is 0.
Bounds BoundRotary(const Problem& problem)
{
    const Estimate& x = problem.inputs[0];
    const Bounds zeros = Tabulate(problem.inputs[1].Shape(), [](std::uint64_t) { return 0; });
    const auto addProducts = [&](const Bounds& data, const Bounds& cos, const Bounds& sin) {
        const Bounds own = ComputeBounds(problem.operation, {data, cos, zeros});
        const Bounds partners = ComputeBounds(problem.operation, {data, zeros, sin});
        return Tabulate(x.Shape(), [&](std::uint64_t i) { return At(own, i) + std::abs(At(partners, i)); });
    };
    const auto widen = [](const Estimate& operand, double share) {
        return Tabulate(operand.Shape(),
                        [&](std::uint64_t i) { return operand.Tolerance(i) + share * operand.Size(i); });
    };
    const Estimate& cos = problem.inputs[1];
    const Estimate& sin = problem.inputs[2];
    const Bounds ofData =
        addProducts(widen(x, Deviations * problem.estimator.Unit(x.Type())), widen(cos, 1), widen(sin, 1));
    const Bounds ofAngles = addProducts(x.Sizes(), cos.Tolerances(), sin.Tolerances());
    const unsigned length = x.Shape()[x.Shape().GetNumDimensions() - 1];
    const unsigned turned = problem.operation.As<RotaryDescriptor>()->size;
    return Tabulate(x.Shape(), [&](std::uint64_t i) {
        return i % length < turned ? At(ofData, i) + At(ofAngles, i) : x.Tolerance(i);
    });
}

Estimates EstimateRecurrence(const Estimator& estimator, const RecurrentDescriptor& layer, const Estimates& inputs,
                             const Estimate* observed)
{
    const Decomposer apply(estimator);
    const Recurrence recurrence(estimator, layer, inputs);
    const bool isLstm = RecurrentLayout(layer).isLstm;
    const auto asStep = [&](const Estimate& x) { return apply.Reshape(x, {1, x.Shape()[0], x.Shape()[1]}); };
    const Estimate& inputProjection = inputs[RecurrentLayout::inputProjection];
    const Estimate& firstState = inputs[RecurrentLayout::state];
    const Estimate& firstCell = isLstm ? inputs[RecurrentLayout::cell] : firstState;

    Estimate state = asStep(firstState);
    Estimate fed = state;
    Estimate cell = asStep(firstCell);
    const unsigned steps = inputProjection.Shape()[0];
    Estimates sequence(steps);
    for (unsigned done = 0; done < steps; ++done)
    {
        const unsigned time = layer.reverse ? steps - 1 - done : done;
        const Estimate active = recurrence.FindActive(time);
        Estimate nextCell = cell;
        const Estimate next = recurrence.Step(apply.Take(inputProjection, 0, time), fed, nextCell);
        sequence[time] = apply.Select(active, next, Decomposer::Number(0));
        state = apply.Select(active, next, state);
        fed = observed ? apply.Select(active, apply.Take(*observed, 0, time), fed) : state;
        cell = apply.Select(active, nextCell, cell);
    }
    Estimates outputs = {apply(ConcatDescriptor{0}, sequence), apply.Reshape(state, firstState.Shape())};
    if (isLstm)
        outputs.push_back(apply.Reshape(cell, firstCell.Shape()));
    return outputs;
}

} // namespace ulna::verify
