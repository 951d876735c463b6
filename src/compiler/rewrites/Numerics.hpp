// Decides, from the constants involved, whether regrouping float32 arithmetic keeps the model's results.
//
// Real-number algebra is not float algebra. Every rule that regroups asks here whether the new form could cancel,
// overflow or underflow where the old one does not, and leaves the layers alone if it could. StrictValues.hpp answers
// the other question: whether the result reaches a discontinuous function, such as a comparison.
#pragma once

#include "graph/ir/SymGraph.hpp"

#include <ulna/Span.hpp>
#include <ulna/backends/Constant.hpp>

#include <optional>

namespace ulna::rewrites
{

/// The number in a float32 constant of one element. Empty for any other value.
std::optional<float> FloatScalarOf(const SymValue& value);

/// Whether a constant is the expected one, as exporters write it: to six digits or more.
bool IsNear(double given, double expected);
/// Whether a factor differs from 1 by no more than the roundings of the constants that it is made from.
bool IsOne(double factor);

/// Converts a constant that a rule has derived to float32. If it would overflow or become denormal, this throws
/// UnimplementedException, which makes the rule decline.
float ToFloat(double constant);

/// Whether a factor is near enough to 1 to be reordered with other arithmetic. For a more extreme one, the order
/// decides what overflows.
bool IsModestFactor(double factor);
/// Whether a term may be merged with other arithmetic. A larger one may be there to swallow the low bits of its
/// operand, as a mask does.
bool IsModestTerm(double term);

/// Whether (x + first) + second may become x + (first + second). Where x cancels `first`, the result is just `second`,
/// which may be a tiny epsilon. So rounding first + second may lose only the last few bits of `second`.
bool MayAddTerms(double first, double second);

/// Whether (x + term) * factor may become x * factor + shift, where `shift` is term * factor. The old form cancels
/// exactly where x is near -term. The new form rounds both summands first, so its error is one unit in the last place
/// (ULP) of `shift`. That must be no more than a few ULPs of a `typical` result.
bool MayDistribute(double shift, double typical);

/// Whether the numbers are all integers, or all small multiples of one power of two. This is true of hand-made filters
/// such as box sums, Sobel and differences, whose sums over integer data are exact and cancel exactly. With trained
/// weights, every sum is rounded anyway.
bool AreFixedPoint(Span<float> numbers);

struct WeightSurvey
{
    bool areFixedPoint = false;
    /// The largest magnitude, or an upper bound on it. Weights that were not read are assumed to be near 1.
    double largest = 1;
};

/// Inspects float32 weights. This is repeated for each variant, so large weights are not read, and are assumed to
/// be trained, unless `insists` is set. Dequantized weights are always assumed to be trained.
WeightSurvey SurveyWeights(const Constant& weights, bool insists = false);

/// Whether per-channel factors may be folded into the weights of a convolution or matrix product.
///
/// With trained weights, the model's own sums already round at the magnitude of their terms and bias, so this fold and
/// the next add only errors of the same size. Fixed-point weights may give exact sums, as in the difference of two
/// large numbers, and only a power of two keeps those exact.
bool MayScaleWeights(const WeightSurvey& weights, Span<double> factors);
/// Whether terms that are added after a convolution or matrix product may be folded into its bias. A kernel may start
/// each accumulator from the bias, which changes the order of the additions.
bool MayAddToBias(const WeightSurvey& weights, Span<double> terms);

double LargestMagnitude(Span<double> numbers);

} // namespace ulna::rewrites
