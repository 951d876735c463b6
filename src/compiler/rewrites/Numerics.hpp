// Whether regrouping float32 arithmetic keeps the model's numbers, as far as its constants tell.
//
// Real-number algebra is not float algebra. Every rule that regroups asks here whether the new form could cancel,
// overflow or underflow where the old one does not, and leaves the layers alone if it could. The other question,
// whether the result meets a step such as a comparison, is answered in StrictValues.hpp.
#pragma once

#include <ulna/Span.hpp>
#include <ulna/backends/Constant.hpp>

#include <optional>

namespace ulna::rewrites
{

/// Whether a constant is the expected one, as exporters write it: to six digits or more.
bool IsNear(double given, double expected);
/// Whether a factor differs from 1 by no more than the roundings of the constants that it is made from.
bool IsOne(double factor);

/// For a constant that a rule has derived. If it would overflow or become denormal, this throws the
/// UnimplementedException that makes the rule decline.
float ToFloat(double constant);

/// Whether a factor may change places with other arithmetic. Past this range, the order decides what overflows.
bool IsModestFactor(double factor);
/// Whether a term may be merged with other arithmetic. A larger one may be there to swallow the low bits of its
/// operand, as a mask does.
bool IsModestTerm(double term);

/// Whether (x + first) + second may become x + (first + second). Where x cancels `first`, the result is only `second`,
/// which may be a tiny epsilon, so rounding the sum of the constants must lose no more than its last bits.
bool MayAddTerms(double first, double second);

/// Whether (x + term) * factor may become x * factor + shift, where `shift` is term * factor. The old form cancels
/// exactly where x is near -term. The new one rounds both summands first, and so is off by a unit in the last place of
/// `shift`, which must be no more than a few of a `typical` result's.
bool MayDistribute(double shift, double typical);

/// Whether the numbers are all integers, or all small multiples of one power of two. Hand-made filters are: box sums,
/// Sobel, differences. On integer data their sums are exact, and cancel exactly. Trained weights round in every sum.
bool AreFixedPoint(Span<float> numbers);

struct WeightSurvey
{
    bool areFixedPoint = false;
    double largest = 1; ///< In magnitude, or a bound on that. Weights that are not read are taken to be near 1.
};

/// Reads float32 weights. Reading is repeated for each shape of the inputs, so large weights are taken to be trained
/// ones, unless the caller `insists`. So are dequantized ones.
WeightSurvey SurveyWeights(const Constant& weights, bool insists = false);

/// Whether factors, one for each channel, may go into the weights of a product.
///
/// With trained weights, the model's own sums round at the size of their terms and of the bias, so this and the next
/// add no error of a new order. Fixed-point weights may give exact sums, as in a difference of two large numbers. Only
/// a power of two leaves those exact.
bool MayScaleWeights(const WeightSurvey& weights, Span<double> factors);
/// Whether terms that follow a product may go into its bias, from which a kernel may start each sum.
bool MayAddToBias(const WeightSurvey& weights, Span<double> terms);

double LargestMagnitude(Span<double> numbers);

} // namespace ulna::rewrites
