// Reads stretches of float32 layers as formulas, so that a rule need not list each order and grouping of their
// operands. Every search has a fixed budget.
#pragma once

#include "compiler/rewrites/Numerics.hpp"
#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{

/// The value before any reshapes. Two that have the same hold the same elements in the same order.
ValueId Unshaped(const Rewriter& graph, ValueId value);

/// The producer, if it computes that function.
Match<UnaryDescriptor> ProducerOf(const Rewriter& graph, ValueId value, UnaryFunction function);
Match<BinaryDescriptor> ProducerOf(const Rewriter& graph, ValueId value, BinaryFunction function);

/// scale * value + shift, with the value in any shape.
struct Affine
{
    ValueId value;
    double scale = 1;
    double shift = 0;
};

/// What one layer does, if it is a reshape, a negation, or arithmetic with a modest scalar.
std::optional<Affine> ReadAffineStep(const Rewriter& graph, ValueId value);
/// Goes back through such layers, as long as nothing else reads their results.
Affine ReadAffine(const Rewriter& graph, ValueId value);
/// The same, but the first may have any readers.
Affine ReadSharedAffine(const Rewriter& graph, ValueId value);

struct Factor
{
    ValueId value;
    bool divides = false;
};

/// The factors have the product's rank, and broadcast.
struct Product
{
    double constant = 1;
    std::vector<Factor> factors;
};

/// Opens a tree of multiplications, divisions and negations, down to the values that have other readers.
Product ReadProduct(const Rewriter& graph, ValueId value);

/// The constant coefficient comes first.
using Cubic = std::array<double, 4>;

/// The value as a polynomial in the elements of `x`, if it is one.
std::optional<Cubic> ReadCubic(const Rewriter& graph, ValueId value, ValueId x);

/// Adds no layer if the factor is 1, but for rounding. The rule declines if it is outside the range of float32.
ValueId Scaled(Rewriter& graph, ValueId value, double factor);

} // namespace ulna::rewrites
