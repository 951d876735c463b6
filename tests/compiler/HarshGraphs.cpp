#include "compiler/HarshGraphs.hpp"

#include "backends/reference/RefBackend.hpp"
#include "base/Format.hpp"
#include "graph/compose/Arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

namespace ulna::test
{
namespace
{

using Doubles = std::vector<double>;

constexpr unsigned HarshRows = 24;
constexpr unsigned HarshColumns = 8;
constexpr double Rounding = 0x1p-24;

/// Adds layers in the type of `x`. Constants are float32 in either type.
using Link = std::function<ValueId(GraphBuilder& builder, ValueId x)>;

class Decomposer
{
public:
    Decomposer(GraphBuilder& builder, ValueId like) : m_Builder(builder), m_Type(builder.Type(like)) {}

    ValueId Constant(const Floats& numbers) const
    {
        const auto count = static_cast<unsigned>(numbers.size());
        const TensorShape shape = {std::max(count / HarshColumns, 1U), std::min(count, HarshColumns)};
        return compose::Convert(m_Builder, m_Builder.AddConstant(F32(shape), numbers.data()), m_Type);
    }
    ValueId operator()(BinaryFunction function, ValueId a, ValueId b) const
    {
        return compose::Binary(m_Builder, function, a, b);
    }
    ValueId With(BinaryFunction function, ValueId a, const Floats& b) const
    {
        return (*this)(function, a, Constant(b));
    }
    ValueId operator()(UnaryFunction function, ValueId x) const { return compose::Unary(m_Builder, function, x); }
    ValueId operator()(ReduceFunction function, ValueId x) const
    {
        return compose::Reduce(m_Builder, function, x, {1});
    }
    ValueId Clamp(ValueId x, float low, float high) const
    {
        return m_Builder.Add(UnaryDescriptor{UnaryFunction::Clamp, low, high}, {x});
    }

private:
    GraphBuilder& m_Builder;
    DataType m_Type;
};

SymGraph BuildGraph(const std::vector<Link>& links, DataType type)
{
    GraphRecorder builder(reference::Evaluate);
    ValueId x = builder.AddInput({{HarshRows, HarshColumns}, type}, "x");
    for (std::size_t k = 0; k < links.size(); ++k)
    {
        builder.SetOrigin(std::make_shared<Origin>(Origin{Format("link{}", k), "test"}));
        x = links[k](builder, x);
    }
    return std::move(builder).Finish({x});
}

/// Runs a float64 graph. With `noise`, it errs as float32 may: by a rounding in each result, but for a sum or a
/// difference that float32 holds exactly, and in each weight that is not an integer.
Doubles RunInFloat64(const Graph& graph, const Floats& input, std::mt19937* noise)
{
    const auto shake = [&](Doubles& numbers, const auto& isExact) {
        for (double& number : numbers)
            number *= !noise || isExact(number) ? 1 : (*noise)() % 2 == 0 ? 1 + Rounding : 1 - Rounding;
    };
    std::vector<Doubles> memory(graph.values.size());
    memory[graph.inputs[0]].assign(input.begin(), input.end());
    for (const Node& node : graph.nodes)
    {
        std::vector<ConstTensor> operands;
        for (const ValueId operand : node.inputs)
        {
            const Value& value = graph.values[operand];
            if (const std::shared_ptr<const void> bytes = value.constant ? value.constant->Read() : nullptr)
            {
                const auto* first = static_cast<const double*>(bytes.get());
                memory[operand].assign(first, first + value.info.GetNumElements());
                shake(memory[operand],
                      [&](double w) { return node.Kind() != LayerKind::MatMul || w == std::trunc(w); });
            }
            operands.emplace_back(value.info, memory[operand].data());
        }
        const TensorInfo& info = graph.values[node.outputs[0]].info;
        Doubles& result = memory[node.outputs[0]];
        result.resize(info.GetNumElements());
        reference::Evaluate(node.operation, operands, {Tensor(info, result.data())});
        const auto* binary = node.operation.As<BinaryDescriptor>();
        const bool scales = binary && binary->function >= BinaryFunction::Mul;
        shake(result, [&](double y) { return !scales && static_cast<float>(y) == y; });
    }
    return memory[graph.outputs[0]];
}

class Drawer
{
public:
    explicit Drawer(unsigned seed) : m_Random(seed) {}

    HarshCase Draw()
    {
        DrawInput();
        for (unsigned count = 1 + Below(4); count > 0; --count)
        {
            m_Data = Interpret(Concrete(BuildGraph(m_Links, DataType::Float32)), {m_Case.input})[0];
            DrawLink();
        }
        const bool steps = !m_HasTrainedWeights && Below(3) == 0;
        if (steps)
            DrawStep();
        m_Case.graph = BuildGraph(m_Links, DataType::Float32);
        const Floats written = Interpret(Concrete(m_Case.graph), {m_Case.input})[0];
        m_Case.expected.assign(written.begin(), written.end());
        m_Case.tolerances.resize(written.size());
        if (!steps)
            DeriveTolerances(written);
        return m_Case;
    }

private:
    using enum BinaryFunction;

    unsigned Below(std::size_t limit) { return static_cast<unsigned>(m_Random() % limit); }
    float Pick(const Floats& choices) { return choices[Below(choices.size())]; }
    float Noise() { return static_cast<float>(Below(1 << 20)) / 3e5F - 1.7F; }
    Floats Fill(std::size_t count, const std::function<float()>& draw)
    {
        Floats numbers(count);
        std::ranges::generate(numbers, draw);
        return numbers;
    }
    /// One number for all columns, or one for each.
    Floats Vary(const Floats& choices)
    {
        return Fill(Below(2) == 0 ? 1 : HarshColumns, [&] { return Pick(choices); });
    }
    /// The first row stands for the mean, so that row cancels exactly.
    Floats Means() const { return {m_Data.begin(), m_Data.begin() + HarshColumns}; }
    Floats Deviations(float floor) const
    {
        Floats deviations(HarshColumns, floor);
        for (std::size_t i = 0; i < m_Data.size(); ++i)
            deviations[i % HarshColumns] =
                std::max(deviations[i % HarshColumns], std::abs(m_Data[i] - m_Data[i % HarshColumns]) / 2);
        return deviations;
    }

    void Append(const char* name, const std::function<ValueId(const Decomposer&, GraphBuilder&, ValueId)>& decompose)
    {
        m_Case.description += Format("{}, ", name);
        m_Links.emplace_back(
            [decompose](GraphBuilder& builder, ValueId x) { return decompose({builder, x}, builder, x); });
    }

    void DrawInput()
    {
        const Floats means = Vary({0, 0, 1, 100, 250, -9999, 1e6});
        const Floats spreads = Vary({1, 1, 0, 1e-4F, 50});
        const bool isWhole = Below(3) == 0;
        Floats& x = m_Case.input;
        for (unsigned i = 0; i < HarshRows * HarshColumns; ++i)
        {
            const float number = means[i % means.size()] + spreads[i % spreads.size()] * Noise();
            x.push_back(isWhole ? std::round(number) : number);
        }
        if (Below(3) == 0)
            std::fill_n(x.end() - HarshColumns, HarshColumns, 0);
        if (Below(5) == 0)
            x[HarshColumns + Below(HarshColumns)] = Pick({65535, -1e9F});
    }

    void DrawLink()
    {
        switch (Below(10))
        {
            case 0:
            case 1:
                return Append("scaler", [mean = Means(), deviation = Deviations(Pick({1e-7F, 1e-3F}))](
                                            const Decomposer& s, GraphBuilder&, ValueId x) {
                    return s.With(Div, s.With(Sub, x, mean), deviation);
                });
            case 2:
                return Append("min-max scaler", [low = m_Data[0], range = Deviations(1e-4F)[0]](
                                                    const Decomposer& s, GraphBuilder&, ValueId x) {
                    return s.Clamp(s.With(Div, s.With(Sub, x, {low}), {range}), 0, 1);
                });
            case 3:
                return Append(
                    "factor",
                    [function = Below(2) == 0 ? Mul : Div, factor = Vary({3, 41, 255, 0.1F, -7, 1e-7F, 1e7F})](
                        const Decomposer& s, GraphBuilder&, ValueId x) { return s.With(function, x, factor); });
            case 4:
                return Append("term",
                              [term = Vary({1e-8F, 1e-30F, 0.1F, 1, -100, 1e4F})](
                                  const Decomposer& s, GraphBuilder&, ValueId x) { return s.With(Add, x, term); });
            case 5:
            case 6:
            case 7: return DrawDense();
            case 8: return DrawNorm();
            default: return DrawActivation();
        }
    }

    void DrawDense()
    {
        const bool isTrained = Below(2) == 0;
        const float scale = Pick({1, 1, 1e-6F, 1e6F});
        m_HasTrainedWeights = m_HasTrainedWeights || isTrained;
        const Floats weights = Fill(std::size_t{HarshColumns} * HarshColumns,
                                    [&] { return isTrained ? scale * Noise() : Pick({0, 0, 0, 1, -1, 3}); });
        Append(isTrained ? "dense" : "integer dense", [weights](const Decomposer& s, GraphBuilder& builder, ValueId x) {
            return builder.Add(MatMulDescriptor{}, {x, s.Constant(weights)});
        });
    }

    void DrawNorm()
    {
        const bool isCentred = Below(2) == 0;
        const ReduceFunction total = Below(2) == 0 ? ReduceFunction::Mean : ReduceFunction::Sum;
        const float epsilon = Pick({1e-5F, 1e-12F, std::numeric_limits<float>::min(), 1e-44F});
        const float ofMean = Pick({1, 1, 1, 0.999995F});
        Append("norm", [=](const Decomposer& s, GraphBuilder&, ValueId x) {
            x = isCentred ? s(Sub, x, s.With(Mul, s(ReduceFunction::Mean, x), {ofMean})) : x;
            return s(Div, x, s(UnaryFunction::Sqrt, s.With(Add, s(total, s(Mul, x, x)), {epsilon})));
        });
    }

    void DrawActivation()
    {
        using enum UnaryFunction;
        Append("activation",
               [kind = Below(4), slope = Pick({1, 1.702F, 1e30F})](const Decomposer& s, GraphBuilder&, ValueId x) {
                   if (kind == 0)
                       return s(Mul, x, s(Sigmoid, s.With(Mul, x, {slope})));
                   if (kind == 1)
                       return s.With(Div, s(Mul, x, s.Clamp(s.With(Add, x, {3}), 0, 6)), {6});
                   if (kind == 2)
                       return s(Mul, s.With(Mul, x, {0.5}),
                                s.With(Add, s(Erf, s.With(Div, x, {std::numbers::sqrt2_v<float>})), {1}));
                   const ValueId terms = s(Exp, s(Sub, x, s(ReduceFunction::Max, x)));
                   return s(Div, terms, s(ReduceFunction::Sum, terms));
               });
    }

    void DrawStep()
    {
        m_Data = Interpret(Concrete(BuildGraph(m_Links, DataType::Float32)), {m_Case.input})[0];
        Append("step",
               [kind = Below(3), via = Below(3), row = Means()](const Decomposer& s, GraphBuilder& builder, ValueId x) {
                   if (via == 0)
                       x = s.Clamp(x, -1e9F, 1e9F);
                   else if (via == 1)
                       x = s(Max, x, s(ReduceFunction::Min, x));
                   if (kind == 0)
                       return s(UnaryFunction::Floor, x);
                   x = kind == 1 ? compose::Convert(builder, x, DataType::Signed32)
                                 : compose::Compare(builder, CompareFunction::Equal, x, s.Constant(row));
                   return compose::Convert(builder, x, DataType::Float32);
               });
    }

    /// A rewrite may err some times as much as the model's own float32 layers do, and
    /// by some roundings of a typical result in the same column.
    void DeriveTolerances(const Floats& written)
    {
        const Graph wide = Concrete(BuildGraph(m_Links, DataType::Float64));
        const Doubles& exact = m_Case.expected = RunInFloat64(wide, m_Case.input, nullptr);
        Doubles spread(exact.size());
        for (unsigned trial = 0; trial <= 12; ++trial)
        {
            const Doubles shaken =
                trial == 0 ? Doubles(written.begin(), written.end()) : RunInFloat64(wide, m_Case.input, &m_Random);
            for (std::size_t i = 0; i < exact.size(); ++i)
                spread[i] = std::isfinite(shaken[i]) ? std::max(spread[i], std::abs(shaken[i] - exact[i])) : HUGE_VAL;
        }
        for (std::size_t i = 0; i < exact.size(); ++i)
        {
            double typical = 0;
            for (std::size_t k = i % HarshColumns; k < exact.size(); k += HarshColumns)
                typical += std::isfinite(exact[k]) ? std::abs(exact[k]) / HarshRows : 0;
            m_Case.tolerances[i] = 16 * spread[i] + 32 * Rounding * typical;
        }
    }

    std::mt19937 m_Random;
    HarshCase m_Case;
    std::vector<Link> m_Links;
    Floats m_Data; ///< What the links so far give.
    bool m_HasTrainedWeights = false;
};

} // namespace

std::string HarshCase::FindFault(const Floats& results) const
{
    for (std::size_t i = 0; i < results.size(); ++i)
    {
        const bool isSame = results[i] == expected[i] || (std::isnan(results[i]) && std::isnan(expected[i]));
        if (!isSame && !std::isinf(tolerances[i]) && !(std::abs(results[i] - expected[i]) <= tolerances[i]))
            return Format("{}element {} is {}, and not {} within {}", description, i, results[i], expected[i],
                          tolerances[i]);
    }
    return {};
}

HarshCase MakeHarshCase(unsigned seed) { return Drawer(seed).Draw(); }

} // namespace ulna::test
