// Recognizes layer normalization, RMS normalization and softmax: the patterns that combine each row with its own
// statistics.
#include "compiler/rewrites/Algebra.hpp"
#include "compiler/rewrites/recognize/Recognize.hpp"
#include "graph/compose/Transformer.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::rewrites
{
namespace
{

using enum BinaryFunction;

/// How the innermost axes of a shape make rows of some length.
struct Rows
{
    unsigned firstAxis;
    SymShape ofStatistic; ///< One element for each row.
    SymShape ofGain;      ///< One element for each place in a row.
};

std::optional<Rows> SplitIntoRows(const SymShape& shape, const Dim& length)
{
    Rows rows = {shape.GetNumDimensions(), shape, shape};
    Dim covered = 1;
    for (; covered.Hint() < length.Hint() && rows.firstAxis > 0; covered *= shape[rows.firstAxis])
        rows.ofStatistic[--rows.firstAxis] = 1;
    for (unsigned axis = 0; axis < rows.firstAxis; ++axis)
        rows.ofGain[axis] = 1;
    return Same(covered, length) && length > 1 ? std::optional(rows) : std::nullopt;
}

/// scale * (the mean or the maximum of each row of the input) + shift
struct Statistic
{
    ValueId input;
    Dim length;
    double scale;
    double shift;
};

/// A sum counts as a mean, with a scale.
std::optional<Statistic> ReadStatistic(const Rewriter& graph, const Affine& affine, ReduceFunction function)
{
    const auto reduce = graph.Producer<ReduceDescriptor>(affine.value);
    const bool isSum = reduce && reduce->function == ReduceFunction::Sum && function == ReduceFunction::Mean;
    if (!reduce || (reduce->function != function && !isSum))
        return std::nullopt;
    const SymShape shape = graph.Shape(reduce.Input());
    const Dim length = shape.GetNumElements() / graph.Shape(affine.value).GetNumElements();
    const std::optional<Rows> rows = SplitIntoRows(shape, length);
    if (!rows || rows->ofStatistic != graph.Shape(affine.value))
        return std::nullopt;
    return Statistic{Unshaped(graph, reduce.Input()), length,
                     affine.scale * (isSum ? static_cast<double>(length.Pin()) : 1), affine.shift};
}

/// Like ReadStatistic(), for a statistic that is neither scaled nor shifted.
std::optional<Statistic> ReadPlain(const Rewriter& graph, ValueId value, ReduceFunction function)
{
    const std::optional<Statistic> found = ReadStatistic(graph, ReadSharedAffine(graph, value), function);
    return found && IsOne(found->scale) && found->shift == 0 ? found : std::nullopt;
}

/// Whether broadcasting takes each element of a statistic to the row of `x` that it belongs to.
bool MeetsItsRows(const Rewriter& graph, ValueId statistic, ValueId x, const Dim& length)
{
    const std::optional<Rows> rows = SplitIntoRows(graph.Shape(x), length);
    return rows && rows->ofStatistic == graph.Shape(statistic);
}

/// Returns the statistic if it is computed over the rows of `x`, and its shape broadcasts back to those rows.
std::optional<Statistic> ReadOwn(const Rewriter& graph, ValueId statistic, ValueId x, ReduceFunction function)
{
    const std::optional<Statistic> found = ReadPlain(graph, statistic, function);
    const bool isOwn = found && found->input == Unshaped(graph, x) && MeetsItsRows(graph, statistic, x, found->length);
    return isOwn ? found : std::nullopt;
}

/// If the value is a tensor minus a statistic of its own rows, returns that statistic.
std::optional<Statistic> ReadSubtracted(const Rewriter& graph, ValueId value, ReduceFunction function)
{
    const auto difference = ProducerOf(graph, Unshaped(graph, value), Sub);
    return difference ? ReadOwn(graph, difference.Input(1), difference.Input(0), function) : std::nullopt;
}

std::optional<ValueId> ReadSquared(const Rewriter& graph, ValueId value)
{
    const auto binary = graph.Producer<BinaryDescriptor>(Unshaped(graph, value));
    const bool squares = binary && ((binary->function == Mul && binary.Input(0) == binary.Input(1)) ||
                                    (binary->function == Pow && graph.ScalarOf(binary.Input(1)) == 2));
    return squares ? std::optional(Unshaped(graph, binary.Input(0))) : std::nullopt;
}

/// scale / sqrt(variance + epsilon), of the rows of `x`.
struct InverseDeviation
{
    ValueId x;
    Dim length;
    bool centred;
    double epsilon = 0;
    double scale = 1;
};

/// Matches a variance computed as mean(x^2) - mean(x)^2. Flax also clamps it at 0.
std::optional<InverseDeviation> ReadDifferenceOfMeans(const Rewriter& graph, ValueId value)
{
    if (const auto clamp = ProducerOf(graph, value, UnaryFunction::Clamp);
        clamp && clamp->alpha == 0 && clamp->beta >= std::numeric_limits<float>::max())
        value = clamp.Input();
    const auto difference = ProducerOf(graph, Unshaped(graph, value), Sub);
    if (!difference || graph.Shape(difference.Input(0)) != graph.Shape(difference.Input(1)))
        return std::nullopt;
    const std::optional<Statistic> ofSquares = ReadPlain(graph, difference.Input(0), ReduceFunction::Mean);
    const std::optional<ValueId> squared = ReadSquared(graph, difference.Input(1));
    const std::optional<Statistic> mean = squared ? ReadPlain(graph, *squared, ReduceFunction::Mean) : std::nullopt;
    if (!ofSquares || !mean || ofSquares->length != mean->length || ReadSquared(graph, ofSquares->input) != mean->input)
        return std::nullopt;
    return InverseDeviation{mean->input, mean->length, true};
}

std::optional<InverseDeviation> ReadMeanOfSquares(const Rewriter& graph, const Statistic& variance)
{
    const std::optional<ValueId> squared = ReadSquared(graph, variance.input);
    std::optional<Statistic> mean;
    if (squared)
        mean = ReadSubtracted(graph, *squared, ReduceFunction::Mean);
    else if (const auto both = ProducerOf(graph, variance.input, SquaredDifference))
    {
        for (unsigned slot = 0; slot < 2 && !mean; ++slot)
            mean = ReadOwn(graph, both.Input(slot), both.Input(1 - slot), ReduceFunction::Mean);
    }
    if (mean && mean->length == variance.length)
        return InverseDeviation{mean->input, variance.length, true};
    return squared ? std::optional(InverseDeviation{*squared, variance.length, false}) : std::nullopt;
}

std::optional<InverseDeviation> ReadInverseDeviation(const Rewriter& graph, const Factor& factor)
{
    const ValueId value = Unshaped(graph, factor.value);
    const auto root = ProducerOf(graph, value, factor.divides ? UnaryFunction::Sqrt : UnaryFunction::Rsqrt);
    const auto power = ProducerOf(graph, value, Pow);
    if (!root && !(power && graph.ScalarOf(power.Input(1)) == (factor.divides ? 0.5 : -0.5)))
        return std::nullopt;

    const Affine radicand = ReadSharedAffine(graph, root ? root.Input() : power.Input());
    const std::optional<Statistic> variance = ReadStatistic(graph, radicand, ReduceFunction::Mean);
    std::optional<InverseDeviation> found =
        variance ? ReadMeanOfSquares(graph, *variance) : ReadDifferenceOfMeans(graph, radicand.value);
    // The weight is n / (n - 1) for an unbiased variance, and otherwise 1.
    const double weight = variance ? variance->scale : radicand.scale;
    if (!found || weight <= 0)
        return std::nullopt;
    found->epsilon = radicand.shift / weight;
    found->scale = 1 / std::sqrt(weight);
    return found;
}

/// Removes the inverse standard deviation from a product's factors, if there is one that broadcasts to the rows of
/// `like`.
std::optional<InverseDeviation> TakeInverseDeviation(const Rewriter& graph, Product& product, ValueId like)
{
    for (Factor* factor = product.factors.begin(); factor != product.factors.end(); ++factor)
    {
        const std::optional<InverseDeviation> found = ReadInverseDeviation(graph, *factor);
        if (found && MeetsItsRows(graph, factor->value, like, found->length))
        {
            product.factors.erase(factor, factor + 1);
            return found;
        }
    }
    return std::nullopt;
}

/// Adds the normalization, multiplied by the remaining factors. AbsorbGainOrBias() later folds those in, if it can.
ValueId AddNormalization(Rewriter& graph, const InverseDeviation& deviation, const Product& rest, const SymShape& shape)
{
    const NormalizationDescriptor layer = {ToFloat(deviation.epsilon), deviation.centred};
    ValueId result = compose::Normalize(graph, layer, compose::Reshape(graph, deviation.x, shape),
                                        SplitIntoRows(shape, deviation.length)->firstAxis);
    for (const Factor& factor : rest.factors)
        result = compose::Binary(graph, factor.divides ? Div : Mul, result, factor.value);
    return Scaled(graph, result, rest.constant * deviation.scale);
}

struct Term
{
    ValueId value;
    double sign;
};

/// Flattens a tree of additions and subtractions into at most three terms.
SmallVector<Term, 3> ReadTerms(const Rewriter& graph, ValueId value)
{
    SmallVector<Term, 3> terms = {{value, 1}};
    for (std::size_t k = 0; k < terms.size() && terms.size() < 3;)
    {
        const auto binary = graph.Producer<BinaryDescriptor>(terms[k].value);
        if (binary && (binary->function == Add || binary->function == Sub) &&
            (terms[k].value == value || graph.CountReads(terms[k].value) == 1))
        {
            terms.push_back({binary.Input(1), binary->function == Add ? terms[k].sign : -terms[k].sign});
            terms[k].value = binary.Input(0);
        }
        else
            ++k;
    }
    return terms;
}

/// x * scale - mean * scale
Patch RecognizeScaledDifference(Rewriter& graph, const Term& ofInput, const Term& ofMean, ValueId output)
{
    const Product first = ReadProduct(graph, ofInput.value);
    const Product second = ReadProduct(graph, ofMean.value);
    const auto isPair = [](const Product& p) {
        return p.factors.size() == 2 && std::ranges::none_of(p.factors, &Factor::divides);
    };
    if (!isPair(first) || !isPair(second) || first.constant * ofInput.sign != 1 || second.constant * ofMean.sign != -1)
        return {};
    for (unsigned order = 0; order < 4; ++order)
    {
        const ValueId scale = first.factors[order % 2].value;
        const ValueId x = first.factors[1 - order % 2].value;
        if (second.factors[order / 2].value != scale || graph.Shape(x) != graph.Shape(output))
            continue;
        const std::optional<Statistic> mean =
            ReadOwn(graph, second.factors[1 - order / 2].value, x, ReduceFunction::Mean);
        Product rest = ReadProduct(graph, scale);
        const std::optional<InverseDeviation> deviation = TakeInverseDeviation(graph, rest, x);
        if (mean && deviation && deviation->centred && deviation->x == mean->input && deviation->length == mean->length)
            return AddNormalization(graph, *deviation, rest, graph.Shape(output));
    }
    return {};
}

} // namespace

Patch RecognizeNormalization(Rewriter& graph, const SymNode& node)
{
    const ValueId output = node.outputs[0];
    Product rest = ReadProduct(graph, output);
    const std::optional<InverseDeviation> deviation = TakeInverseDeviation(graph, rest, output);
    if (!deviation)
        return {};
    const auto isSubject = [&](const Factor& factor) {
        if (factor.divides || graph.Shape(factor.value) != graph.Shape(output))
            return false;
        if (!deviation->centred)
            return Unshaped(graph, factor.value) == deviation->x;
        const std::optional<Statistic> mean = ReadSubtracted(graph, factor.value, ReduceFunction::Mean);
        return mean && mean->input == deviation->x && mean->length == deviation->length;
    };
    Factor* const subject = std::ranges::find_if(rest.factors, isSubject);
    if (subject == rest.factors.end())
        return {};
    rest.factors.erase(subject, subject + 1);
    return AddNormalization(graph, *deviation, rest, graph.Shape(output));
}

Patch RecognizeExpandedNormalization(Rewriter& graph, const SymNode& node)
{
    const SmallVector<Term, 3> terms = ReadTerms(graph, node.outputs[0]);
    for (std::size_t first = 0; first < terms.size(); ++first)
    {
        for (std::size_t second = 0; second < terms.size(); ++second)
        {
            const Patch patch = first == second
                                    ? Patch()
                                    : RecognizeScaledDifference(graph, terms[first], terms[second], node.outputs[0]);
            if (!patch)
                continue;
            if (terms.size() == 2)
                return patch;
            const Term& bias = terms[3 - first - second];
            return compose::Binary(graph, bias.sign > 0 ? Add : Sub, *patch, bias.value);
        }
    }
    return {};
}

Patch AbsorbGainOrBias(Rewriter& graph, const SymNode& node)
{
    const BinaryFunction function = node.operation.As<BinaryDescriptor>()->function;
    const SymShape shape = graph.Shape(node.outputs[0]);
    for (unsigned slot = 0; slot < 2 && (function == Mul || function == Add); ++slot)
    {
        const ValueId normalized = node.inputs[slot];
        const auto layer = graph.SoleProducer<NormalizationDescriptor>(Unshaped(graph, normalized));
        if (!layer || graph.CountReads(normalized) != 1 || graph.Shape(normalized) != shape)
            continue;
        std::vector<ValueId> inputs = layer.node->inputs;
        const Dim length = graph.Shape(inputs[0])[graph.Rank(inputs[0]) - 1];
        const std::optional<Rows> rows = SplitIntoRows(shape, length);
        if (!rows || rows->ofGain != graph.Shape(node.inputs[1 - slot]) || inputs.size() > (function == Mul ? 1 : 2))
            continue;
        if (function == Add && inputs.size() == 1)
        {
            const ValueId one = compose::RaiseRank(graph, compose::Scalar(graph, graph.Info(normalized), 1), 1);
            inputs.push_back(compose::Slice(graph, one, {.shape = {length}, .step = {}}));
        }
        inputs.push_back(compose::Flatten(graph, node.inputs[1 - slot]));
        return compose::Reshape(graph, graph.Add(*layer, inputs), shape);
    }
    return {};
}

Patch RecognizeSoftmax(Rewriter& graph, const SymNode& node)
{
    const ValueId output = node.outputs[0];
    const auto quotient = ProducerOf(graph, output, Div);
    if (!quotient)
        return {};
    const ValueId terms = quotient.Input(0);
    const auto exp = ProducerOf(graph, Unshaped(graph, terms), UnaryFunction::Exp);
    // The model must subtract the maximum. Otherwise its exponentials could overflow where the primitive's do not.
    const std::optional<Statistic> peak = exp ? ReadSubtracted(graph, exp.Input(), ReduceFunction::Max) : std::nullopt;
    if (!peak)
        return {};
    // Reading a sum as a mean would pin the length of the rows.
    const Affine divisor = ReadAffine(graph, quotient.Input(1));
    const std::optional<Statistic> plainSum = ReadStatistic(graph, divisor, ReduceFunction::Sum);
    const std::optional<Statistic> sum = plainSum ? plainSum : ReadStatistic(graph, divisor, ReduceFunction::Mean);
    if (!sum || sum->input != exp.Output() || sum->length != peak->length || sum->shift != 0 ||
        sum->scale != static_cast<double>(plainSum ? 1 : sum->length.Pin()) ||
        !MeetsItsRows(graph, quotient.Input(1), terms, sum->length))
        return {};
    const SymShape shape = graph.Shape(output);
    SymShape rows(SplitIntoRows(shape, sum->length)->firstAxis, shape.begin());
    rows.Append(sum->length);
    return compose::Reshape(graph, graph.Add(SoftmaxDescriptor{}, {compose::Reshape(graph, peak->input, rows)}), shape);
}

} // namespace ulna::rewrites
