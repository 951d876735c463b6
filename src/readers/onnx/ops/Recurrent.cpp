// RNN, GRU and LSTM. Each direction is a recurrence of its own.
#include "graph/compose/Recurrent.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/ops/Windows.hpp"

#include <algorithm>
#include <cctype>

namespace ulna::onnx
{
namespace
{

using namespace compose;
using rules::Require;

enum Slot : std::size_t
{
    InputSequence,
    InputWeights,
    RecurrentWeights,
    Biases,
    Lengths,
    FirstState,
    FirstCell,
    Peepholes,
};

enum class Direction
{
    Forward,
    Reverse,
    Both,
};

Direction ReadDirection(const NodeAttributes& attrs)
{
    return static_cast<Direction>(attrs.Choice("direction", {"forward", "reverse", "bidirectional"}));
}

unsigned CountDirections(const NodeAttributes& attrs) { return ReadDirection(attrs) == Direction::Both ? 2 : 1; }

/// Hands out `activation_alpha` or `activation_beta` to the functions that take one, in their order.
class Parameters
{
public:
    Parameters(const NodeAttributes& attrs, std::string_view name) : m_Values(attrs.Floats(name)) {}
    float Next(float fallback) { return m_Next < m_Values.size() ? m_Values[m_Next++] : fallback; }

private:
    std::vector<float> m_Values;
    std::size_t m_Next = 0;
};

UnaryDescriptor ReadActivation(std::string_view given, Parameters& alphas, Parameters& betas)
{
    using enum UnaryFunction;
    constexpr float infinity = std::numeric_limits<float>::infinity();
    // Exporters differ in the case of the letters.
    const auto is = [&](std::string_view name) {
        return std::ranges::equal(given, name, {}, [](unsigned char letter) { return std::tolower(letter); });
    };
    if (is("sigmoid"))
        return {Sigmoid};
    if (is("tanh"))
        return {Tanh};
    if (is("relu"))
        return {Clamp, 0, infinity};
    if (is("leakyrelu"))
        return {LeakyRelu, alphas.Next(0.01F)};
    if (is("hardsigmoid"))
        return {HardSigmoid, alphas.Next(0.2F), betas.Next(0.5F)};
    if (is("elu"))
        return {Elu, alphas.Next(1)};
    if (is("softplus"))
        return {Softplus};
    if (is("affine") && alphas.Next(1) == 1 && betas.Next(0) == 0)
        return {Clamp, -infinity, infinity};
    Throw<UnimplementedException>("the activation {} is not supported", given);
}

/// One set for each direction.
std::vector<RecurrentDescriptor::Functions> ReadFunctions(const NodeAttributes& attrs, unsigned gates)
{
    std::vector<RecurrentDescriptor::Functions> sets(CountDirections(attrs));
    const std::vector<std::string_view> names = attrs.Texts("activations");
    if (names.empty())
        return sets;
    // An RNN's default has two names whatever its direction, and exporters copy it.
    const std::size_t needed = sets.size() * std::max(gates - 1, 1U);
    Require(names.size() >= needed, "expects {} activations, but has {}", needed, names.size());
    Parameters alphas(attrs, "activation_alpha");
    Parameters betas(attrs, "activation_beta");
    auto name = names.begin();
    for (RecurrentDescriptor::Functions& functions : sets)
    {
        if (gates > 1)
            functions.gate = ReadActivation(*name++, alphas, betas);
        functions.candidate = ReadActivation(*name++, alphas, betas);
        if (gates == 4)
            functions.cell = ReadActivation(*name++, alphas, betas);
    }
    return sets;
}

/// The inputs of a node, checked, as working floats and with time first.
class Layer
{
public:
    Layer(const Call& call, unsigned gates)
        : m_Call(call), m_Builder(call.builder), m_Gates(gates), m_Directions(CountDirections(call)),
          m_Sequence(TimeMajor(AsWorkingFloats(call, call.Input(InputSequence)))), m_Shape(m_Builder.Shape(m_Sequence))
    {
        const SymShape weights = m_Builder.Shape(call.Input(RecurrentWeights));
        Require(weights.GetNumDimensions() == 3 && weights[2] > 0 &&
                    call.Int("hidden_size", weights[2].Pin()) == weights[2],
                "recurrent weights {} do not suit a hidden size of {}", weights, call.Int("hidden_size", 0));
        m_Cells = weights[2].Pin();
    }

    /// The sequence [steps, batch, cells] and the last states [batch, cells] of one direction.
    Results Run(unsigned direction) const
    {
        Recurrence recurrence = {.layer = ReadLayer(direction), .lengths = ReadLengths()};
        for (unsigned gate = 0; gate < m_Gates; ++gate)
            recurrence.gates.push_back(ReadGate(direction, gate));
        if (m_Gates == 3 && m_Call.Flag("linear_before_reset"))
        {
            recurrence.gates[2].bias = Bias(direction, 2);
            recurrence.resetBias = Bias(direction, 2 + m_Gates);
        }
        recurrence.isGru = m_Gates == 3;
        // ONNX has an LSTM's output gate before its forget gate.
        if (m_Gates == 4)
            std::swap(recurrence.gates[1], recurrence.gates[2]);
        if (m_Gates == 4 && m_Call.Flag("input_forget"))
            Couple(recurrence);

        const std::optional<ValueId> cell = m_Gates == 4 ? std::optional(State(FirstCell, direction)) : std::nullopt;
        const RecurrentValues last = Recurrent(m_Builder, recurrence, {m_Sequence, State(FirstState, direction), cell});
        Results results = {last.sequence, ClearIfEmpty(last.state, recurrence.lengths)};
        if (last.cell)
            results.push_back(ClearIfEmpty(*last.cell, recurrence.lengths));
        return results;
    }

private:
    ValueId TimeMajor(ValueId value) const
    {
        Require(m_Builder.Rank(value) == 3, "expects a sequence and states of three axes, not {}",
                m_Builder.Shape(value));
        return m_Call.Flag("layout") ? Transpose(m_Builder, value, {1, 0, 2}) : value;
    }

    /// One direction's share of an input, which has the sizes `each`. One that is left out is zeros.
    ValueId Share(Slot slot, unsigned direction, Span<Dim> each) const
    {
        const SymShape shape = MakeShape(each);
        if (slot > RecurrentWeights && !m_Call.Has(slot))
            return BroadcastTo(m_Builder, Zero(m_Builder, m_Builder.Info(m_Sequence)), shape);
        ValueId all = AsWorkingFloats(m_Call, m_Call.Input(slot));
        if (slot == FirstState || slot == FirstCell)
            all = TimeMajor(all);
        SymShape expected = {m_Directions};
        for (const Dim& size : shape)
            expected.Append(size);
        Require(m_Builder.Shape(all) == expected, "input {} must be {}, but is {}", std::size_t{slot}, expected,
                m_Builder.Shape(all));
        return Reshape(m_Builder, Narrow(m_Builder, all, 0, direction, 1), shape);
    }

    ValueId Rows(ValueId stacked, unsigned gate) const
    {
        return Narrow(m_Builder, stacked, 0, gate * m_Cells, m_Cells);
    }
    ValueId State(Slot slot, unsigned direction) const { return Share(slot, direction, {m_Shape[1], m_Cells}); }
    /// The input's biases come first, then the state's.
    ValueId Bias(unsigned direction, unsigned index) const
    {
        return Rows(Share(Biases, direction, {2 * m_Cells * m_Gates}), index);
    }

    GateWeights ReadGate(unsigned direction, unsigned gate) const
    {
        GateWeights weights = {
            Rows(Share(InputWeights, direction, {m_Gates * m_Cells, m_Shape[2]}), gate),
            Rows(Share(RecurrentWeights, direction, {m_Gates * m_Cells, m_Cells}), gate),
            Binary(m_Builder, BinaryFunction::Add, Bias(direction, gate), Bias(direction, gate + m_Gates))};
        if (m_Gates == 4 && gate < 3 && HasPeepholes())
            weights.peephole = Rows(Share(Peepholes, direction, {3 * m_Cells}), gate);
        return weights;
    }

    /// Some exporters always write them, as zeros.
    bool HasPeepholes() const
    {
        if (!m_Call.Has(Peepholes) || !m_Builder.GetConstant(m_Call.Input(Peepholes)))
            return m_Call.Has(Peepholes);
        return std::ranges::any_of(m_Call.Reals(Peepholes), [](double weight) { return weight != 0; });
    }

    RecurrentDescriptor ReadLayer(unsigned direction) const
    {
        RecurrentDescriptor layer = {.reverse = direction == 1 || ReadDirection(m_Call) == Direction::Reverse,
                                     .functions = ReadFunctions(m_Call, m_Gates)[direction]};
        const float clip = m_Call.Float("clip", layer.clips.sums.high);
        layer.clips.sums = {-clip, clip};
        return layer;
    }

    /// Nothing if all the rows are known to take every step.
    std::optional<ValueId> ReadLengths() const
    {
        if (!m_Call.Has(Lengths))
            return std::nullopt;
        const ValueId lengths = m_Call.Input(Lengths);
        Require(m_Builder.Shape(lengths) == SymShape{m_Shape[1]}, "expects {} lengths, but has {}", m_Shape[1],
                m_Builder.Shape(lengths));
        const auto isWhole = [&](const Dim& length) { return Same(length, m_Shape[0]); };
        if (m_Builder.GetConstant(lengths) && std::ranges::all_of(m_Call.Integers(Lengths), isWhole))
            return std::nullopt;
        return Convert(m_Builder, lengths, DataType::Signed32);
    }

    /// Implements `input_forget`. ONNX derives the forget gate from the input gate, and Ulna does the reverse. If 1 -
    /// f(x) = f(-x), the forget gate is the input gate with its weights negated.
    void Couple(Recurrence& recurrence) const
    {
        const UnaryDescriptor& function = recurrence.layer.functions.gate;
        if (function.function != UnaryFunction::Sigmoid &&
            !(function.function == UnaryFunction::HardSigmoid && function.beta == 0.5F))
            throw UnimplementedException("'input_forget' is supported only with a sigmoid for the gates");
        const auto negate = [&](ValueId value) { return Unary(m_Builder, UnaryFunction::Neg, value); };
        const GateWeights input = recurrence.gates[0];
        recurrence.gates[1] = {negate(input.input), negate(input.recurrent), negate(input.bias)};
        if (input.peephole)
            recurrence.gates[1].peephole = negate(*input.peephole);
        recurrence.gates.erase(recurrence.gates.begin());
    }

    /// In ONNX Runtime, a row that takes no step ends with zeros, and not with its first state.
    ValueId ClearIfEmpty(ValueId state, std::optional<ValueId> lengths) const
    {
        if (!lengths)
            return state;
        const ValueId runs = Convert(m_Builder, InsertAxis(m_Builder, *lengths, 1), DataType::Boolean);
        return Select(m_Builder, runs, state, Zero(m_Builder, m_Builder.Info(state)));
    }

    const Call& m_Call;
    GraphBuilder& m_Builder;
    const unsigned m_Gates;
    const unsigned m_Directions;
    const ValueId m_Sequence;
    const SymShape m_Shape;
    std::int64_t m_Cells = 0;
};

template <unsigned Gates>
Results Recur(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const Layer layer(call, Gates);
    const Results first = layer.Run(0);
    const Results second = CountDirections(call) == 2 ? layer.Run(1) : Results();
    const bool isBatchMajor = call.Flag("layout");
    Results results;
    for (std::size_t k = 0; k < first.size(); ++k)
    {
        const unsigned axis = (k == 0 ? 1 : 0) + (isBatchMajor ? 1 : 0);
        const auto arrange = [&](ValueId value) {
            return k == 0 && isBatchMajor ? Transpose(builder, value, {1, 0, 2}) : value;
        };
        const ValueId joined = second.empty() ? InsertAxis(builder, arrange(first[k]), axis)
                                              : Stack(builder, {arrange(first[k]), arrange(second[k])}, axis);
        results.push_back(Convert(builder, joined, builder.Type(call.Input(InputSequence))));
    }
    return results;
}

} // namespace

Span<OperatorEntry> RecurrentOperators()
{
    constexpr const char* limitations =
        "the activations Softsign, ScaledTanh and ThresholdedRelu, and Affine unless it changes nothing";
    static const std::vector<OperatorEntry> entries = {
        {.name = "RNN", .lower = Recur<1>, .limitations = limitations},
        {.name = "GRU", .lower = Recur<3>, .limitations = limitations},
        {.name = "LSTM",
         .lower = Recur<4>,
         .limitations = "as for GRU, and `input_forget` with gates that are no sigmoid"},
    };
    return entries;
}

} // namespace ulna::onnx
