// The tolerances of the layers that combine many elements. Most come from the layer's own kernel, run on bounds.
#include "runtime/verify/Estimator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ulna::verify
{
namespace
{

unsigned Innermost(const TensorShape& shape) { return shape[shape.GetNumDimensions() - 1]; }

/// Each element's tolerance, and `share` of its size.
Bounds Widen(const Estimate& x, double share)
{
    return Tabulate(x.Shape(), [&](std::uint64_t i) { return x.Tolerance(i) + share * x.Size(i); });
}

/// For each element of an image, the maximum of its channel within `reach` pixels.
Bounds Nearby(Bounds image, unsigned reach)
{
    for (unsigned axis = 0; axis + 2 < image.GetNumDimensions(); ++axis)
    {
        PoolingDescriptor peak;
        peak.size[axis] = 2 * reach + 1;
        peak.window.padBefore[axis] = peak.window.padAfter[axis] = reach;
        image = Compute(peak, {image}, image.GetInfo());
    }
    return image;
}

/// Squares the bounds after dividing them by their maximum, because the plain squares could overflow a float. The lower
/// limit keeps their products from becoming denormal.
Bounds SquareShares(const Bounds& bounds, double& peak)
{
    peak = 0;
    for (std::uint64_t i = 0, count = bounds.GetNumElements(); i < count; ++i)
        peak = std::isfinite(At(bounds, i)) ? std::max(peak, At(bounds, i)) : peak;
    peak = std::max<double>(peak, std::numeric_limits<float>::denorm_min());
    return Tabulate(bounds.GetShape(), [&](std::uint64_t i) {
        const double share = std::max(At(bounds, i) / peak, 0x1p-30);
        return share * share;
    });
}

/// For each output of a convolution or matrix product, the square root of the sum of its squared terms.
Bounds RootOfSquares(const Problem& product, const Bounds& data, const Bounds& weights)
{
    double dataPeak = 0;
    double weightPeak = 0;
    const Bounds sums = Compute(product.operation, {SquareShares(data, dataPeak), SquareShares(weights, weightPeak)},
                                {product.output.Shape(), DataType::Float32});
    return Tabulate(sums.GetShape(), [&](std::uint64_t i) { return std::sqrt(At(sums, i)) * dataPeak * weightPeak; });
}

/// The data's tolerances once each row of a matrix, or each image, has been rounded to so many bits over its range.
Bounds QuantizeData(const Estimate& data, bool isMatrix, unsigned bits)
{
    const double steps = std::exp2(bits - 1) - 1;
    const std::uint64_t length = isMatrix ? Innermost(data.Shape()) : data.Count() / data.Shape()[0];
    double peak = 0;
    return Tabulate(data.Shape(), [&](std::uint64_t i) {
        if (i % length == 0)
        {
            peak = 0;
            for (std::uint64_t k = i; k < i + length; ++k)
                peak = std::isfinite(data.Real(k)) ? std::max(peak, data.Size(k) + data.Tolerance(k)) : Infinity;
        }
        return std::hypot(data.Tolerance(i), Deviations * peak / steps / 2);
    });
}

/// Bounds the rounding error of a GEMM's accumulation.
///
/// Let R be the square root of the sum of the squared terms. In any order of addition, the k-th partial sum is at most
/// sqrt(k) * R. Its rounding error is uniformly distributed, so the n roundings together have a standard deviation of
/// at most n / sqrt(6) * R unit roundoffs. Equal terms round in the same direction, which adds up to n unit roundoffs
/// of the result.
Bounds BoundOwnSums(const Problem& product)
{
    const auto& [estimator, operation, inputs, output] = product;
    const Precision& precision = estimator.GetPrecision();
    const TensorShape& filter = inputs[1].Shape();
    const bool isMatrix = operation.GetKind() == LayerKind::MatMul;
    const bool isTiled = precision.tile > 0 && operation.GetKind() == LayerKind::Convolution;
    // Besides the additions, count the rounding of each multiplication and the addition of the bias.
    const std::uint64_t length = isMatrix ? Innermost(inputs[0].Shape()) : inputs[1].Count() / filter[0];
    const auto depth =
        static_cast<double>(std::min<std::uint64_t>(length, precision.longestSum ? precision.longestSum : length) + 2);
    Bounds data = inputs[0].Sizes();
    Bounds weights = inputs[1].Sizes();
    double roundings = depth;
    if (isTiled)
    {
        // In a Winograd convolution, each point of a tile sums only over the channels. The three transforms add two
        // roundings each along each axis, and mix all the tile's pixels and all the filter's taps.
        const unsigned taps = *std::max_element(filter.begin() + 1, filter.end() - 1);
        // With a stride or a dilation, a tile's pixels lie a multiple of both apart.
        const Window& window = operation.As<ConvolutionDescriptor>()->window;
        std::uint64_t spacing = 1;
        for (unsigned axis = 0; axis + 2 < filter.GetNumDimensions(); ++axis)
            spacing =
                std::max(spacing, std::lcm<std::uint64_t, std::uint64_t>(window.stride[axis], window.dilation[axis]));
        const unsigned longest = *std::max_element(data.GetShape().begin() + 1, data.GetShape().end() - 1);
        data = Nearby(data,
                      static_cast<unsigned>(std::min<std::uint64_t>((precision.tile + taps - 2) * spacing, longest)));
        weights = Nearby(weights, taps - 1);
        roundings = precision.tileGain * (Innermost(filter) + 6.0 * (filter.GetNumDimensions() - 2));
    }
    const Bounds roots = RootOfSquares(product, data, weights);
    const double unit = estimator.SumUnit(output.Type());
    const unsigned channels = Innermost(output.Shape());
    return Tabulate(output.Shape(), [&](std::uint64_t i) {
        const double bias = product.inputs.size() > 2 ? product.inputs[2].Size(i % channels) : 0;
        const double terms = roundings * At(roots, i) + depth * bias;
        return unit * (Deviations / std::sqrt(6.0) * terms + depth * product.output.Size(i));
    });
}

/// How a reduction combines its terms, and the most terms that one result has.
struct Fold
{
    ReduceFunction function;
    double depth;
    Operation onBounds;
};

Fold DescribeFold(const Problem& problem)
{
    using enum ReduceFunction;
    const Operation& operation = problem.operation;
    const TensorShape& shape = problem.inputs[0].Shape();
    if (const auto* pooling = operation.As<PoolingDescriptor>())
    {
        double taps = 1;
        for (unsigned axis = 0; axis + 2 < shape.GetNumDimensions(); ++axis)
            taps *= std::min(pooling->size[axis], shape[axis + 1]);
        return {pooling->function == PoolingFunction::Max ? Max : Sum, taps, operation};
    }
    if (const auto* running = operation.As<CumSumDescriptor>())
        return {running->multiplies ? Product : Sum, static_cast<double>(shape[running->axis]), operation};
    if (const auto* scatter = operation.As<ScatterDescriptor>())
    {
        const auto updates = static_cast<double>(problem.inputs[1].Count());
        if (scatter->function == ScatterFunction::Add || scatter->function == ScatterFunction::Mul)
            return {scatter->function == ScatterFunction::Add ? Sum : Product, updates, operation};
        return {Max, updates, ScatterDescriptor{scatter->addressing, ScatterFunction::Max}};
    }
    const auto& reduce = *operation.As<ReduceDescriptor>();
    const double depth = static_cast<double>(shape.GetNumElements()) / static_cast<double>(problem.output.Count());
    if (reduce.function == Max || reduce.function == Min)
        return {Max, depth, ReduceDescriptor{Max, reduce.axes}};
    return {reduce.function == Product ? Product : Sum, depth, operation};
}

/// log(sum(exp(x[i] + sign * reach[i])))
double LogOfSum(const std::vector<double>& x, const std::vector<double>& reach, double sign)
{
    double peak = -Infinity;
    for (std::size_t i = 0; i < x.size(); ++i)
        peak = std::max(peak, x[i] + sign * reach[i]);
    double sum = 0;
    for (std::size_t i = 0; i < x.size(); ++i)
        sum += std::exp(x[i] + sign * reach[i] - peak);
    return peak + std::log(sum);
}

} // namespace

/// The operands' errors add in quadrature, because they are multiplied by weights of both signs. Adding them linearly
/// would grow a fused group's tolerance by the square root of the depth at each layer, and soon let anything pass.
Bounds BoundGemm(const Problem& problem)
{
    const Estimate& weights = problem.inputs[1];
    const bool isFloat = IsFloatType(problem.output.Type());
    Estimate data = problem.inputs[0];
    if (const unsigned bits = problem.estimator.GetPrecision().dataBits; isFloat && bits > 0 && data.Count() > 0)
        data = data.Within(QuantizeData(data, problem.operation.GetKind() == LayerKind::MatMul, bits));
    const Bounds own = isFloat ? BoundOwnSums(problem) : Bounds();
    const Bounds ofData = data.IsExact() ? Bounds() : RootOfSquares(problem, data.Tolerances(), Widen(weights, 1));
    const Bounds ofWeights = weights.IsExact() ? Bounds() : RootOfSquares(problem, data.Sizes(), weights.Tolerances());
    const unsigned channels = Innermost(problem.output.Shape());
    return Tabulate(problem.output.Shape(), [&](std::uint64_t i) {
        const double ofBias = problem.inputs.size() > 2 ? problem.inputs[2].Tolerance(i % channels) : 0;
        return At(own, i) + At(ofData, i) + At(ofWeights, i) + ofBias;
    });
}

/// Reductions use the worst-case bound, because their terms are often equal, as in a flat image, and then so are their
/// errors.
Bounds BoundFold(const Problem& problem)
{
    const Fold fold = DescribeFold(problem);
    const auto foldOver = [&](const auto& boundsOf) {
        std::vector<Bounds> bounds;
        for (const Estimate& input : problem.inputs)
            bounds.push_back(boundsOf(input));
        std::vector<ConstTensor> operands(bounds.begin(), bounds.end());
        if (problem.operation.GetKind() == LayerKind::Scatter)
            operands[1] = problem.inputs[1].Value();
        return Compute(fold.onBounds, operands, {problem.output.Shape(), DataType::Float32});
    };
    const double unit = problem.estimator.SumUnit(problem.output.Type());
    if (fold.function != ReduceFunction::Product)
        return foldOver(
            [&](const Estimate& x) { return Widen(x, fold.function == ReduceFunction::Sum ? fold.depth * unit : 0); });
    const Bounds most = foldOver([](const Estimate& x) { return Widen(x, 1); });
    const Bounds plain = foldOver([](const Estimate& x) { return x.Sizes(); });
    // The difference is of float32 products, whose factors were rounded too.
    const double share = fold.depth * (unit + 0x1p-23);
    return Tabulate(most.GetShape(), [&](std::uint64_t i) { return At(most, i) * (1 + share) - At(plain, i); });
}

/// The rounding error of low + weight * (high - low) is proportional to both neighbours, however small the weight of
/// one.
Bounds BoundBlend(const Problem& problem)
{
    const Estimate& image = problem.inputs[0];
    const double share = Deviations * problem.estimator.Unit(image.Type()) * (image.Shape().GetNumDimensions() - 2);
    const Bounds peaks = Nearby(image.Sizes(), 1);
    const Bounds bounds =
        Tabulate(image.Shape(), [&](std::uint64_t i) { return image.Tolerance(i) + share * At(peaks, i); });
    return ComputeBounds(problem.operation, {bounds});
}

/// Every frequency sums the whole line, with factors no larger than 1.
Bounds BoundFourier(const Problem& problem)
{
    const Estimate& signal = problem.inputs[0];
    const unsigned axis = problem.operation.As<FourierDescriptor>()->axis;
    ReduceDescriptor sum;
    sum.axes[axis] = true;
    SliceDescriptor repeat = {problem.output.Shape()};
    repeat.step[axis] = 0;
    // Float64 comes in pairs, and each part of a frequency takes from both parts of a sample.
    const bool isPairs = signal.Type() == DataType::Float64;
    if (const unsigned last = signal.Shape().GetNumDimensions() - 1; isPairs)
    {
        sum.axes[last] = true;
        repeat.step[last] = 0;
    }
    const double unit = problem.estimator.SumUnit(isPairs ? DataType::Float64 : DataType::Float32);
    const double share = (signal.Shape()[axis] + FunctionRoundings) * unit;
    return ComputeBounds(repeat, {ComputeBounds(sum, {Widen(signal, share)})});
}

/// A probability is largest when its own logit is at its highest and the sum at its lowest, and smallest the other way
/// round.
Bounds BoundSoftmax(const Problem& problem)
{
    const Estimate& x = problem.inputs[0];
    const auto* logarithm = problem.operation.As<LogSoftmaxDescriptor>();
    const double beta = logarithm ? logarithm->beta : problem.operation.As<SoftmaxDescriptor>()->beta;
    const unsigned length = Innermost(x.Shape());
    const double unit = problem.estimator.Unit(x.Type());
    const double share = FunctionRoundings * unit + length * problem.estimator.SumUnit(x.Type());
    std::vector<double> exponents(length);
    std::vector<double> reach(length);
    double leastSum = 0;
    double mostSum = 0;
    return Tabulate(x.Shape(), [&](std::uint64_t i) {
        const std::uint64_t place = i % length;
        if (place == 0)
        {
            for (unsigned k = 0; k < length; ++k)
            {
                exponents[k] = beta * x.Real(i + k);
                reach[k] = std::abs(beta) * (x.Tolerance(i + k) + Deviations * unit * x.Size(i + k));
            }
            leastSum = LogOfSum(exponents, reach, -1);
            mostSum = LogOfSum(exponents, reach, 1);
        }
        // With an unbounded exponent these are NaN, which fmin passes over.
        if (logarithm)
            return std::fmin(2 * reach[place] + mostSum - leastSum + share +
                                 FunctionRoundings * unit * std::abs(exponents[place] - leastSum),
                             Infinity);
        const double most = std::exp(exponents[place] + reach[place] - leastSum);
        const double least = std::exp(exponents[place] - reach[place] - mostSum);
        return std::fmin(most * (1 + share) - least, 1);
    });
}

} // namespace ulna::verify
