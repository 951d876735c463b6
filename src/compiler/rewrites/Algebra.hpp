// Interprets runs of float32 layers as algebraic formulas, so that a rule need not list every order and grouping of
// their operands. Every search has a fixed budget.
#pragma once

#include "compiler/rewrites/Numerics.hpp"
#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{

/// Returns the value from before any reshape. Two values with the same result hold the same elements in the same order.
ValueId Unshaped(const Rewriter& graph, ValueId value);

/// Returns the value's producer if it computes that function, and otherwise an empty match.
Match<UnaryDescriptor> ProducerOf(const Rewriter& graph, ValueId value, UnaryFunction function);
Match<BinaryDescriptor> ProducerOf(const Rewriter& graph, ValueId value, BinaryFunction function);

/// Stands for scale * value + shift, whatever shape the value has.
struct Affine
{
    ValueId value;
    double scale = 1;
    double shift = 0;
};

/// Expresses the layer that produces `value` as an Affine, if it is a reshape, a negation, or arithmetic with a modest
/// scalar (see IsModestFactor() and IsModestTerm()).
std::optional<Affine> ReadAffineStep(const Rewriter& graph, ValueId value);
/// Follows a chain of such layers backwards, for as long as each result has no other reader.
Affine ReadAffine(const Rewriter& graph, ValueId value);
/// Like ReadAffine(), but `value` itself may have any number of readers.
Affine ReadSharedAffine(const Rewriter& graph, ValueId value);

struct Factor
{
    ValueId value;
    bool divides = false;
};

/// A constant times some tensors. The factors have the same rank as the product, and broadcast to it.
struct Product
{
    double constant = 1;
    SmallVector<Factor, 4> factors;
};

/// Flattens a tree of multiplications, divisions and negations. It stops at values that have other readers.
Product ReadProduct(const Rewriter& graph, ValueId value);

/// The coefficients of a cubic polynomial, from the constant term up.
using Cubic = std::array<double, 4>;

/// The value as a polynomial in the elements of `x`, if it is one.
std::optional<Cubic> ReadCubic(const Rewriter& graph, ValueId value, ValueId x);

/// Multiplies by a scalar, or adds no layer if the factor is 1 up to rounding. If the factor is outside the range of
/// float32, this throws so that the calling rule declines.
ValueId Scaled(Rewriter& graph, ValueId value, double factor);

} // namespace ulna::rewrites
