// Folds a model's shape arithmetic, such as Shape -> Gather -> Mul -> Concat, to expressions.
#pragma once

#include "graph/ir/Constants.hpp"
#include "internal/SymOperation.hpp"

namespace ulna
{

/// A tensor with more elements than this is computed by layers that run.
constexpr std::uint64_t MaxSizeElements = 64;

/// A tensor whose elements are known for every run: either a constant, or a list of expressions.
struct KnownTensor
{
    TensorInfo info;
    ConstantPtr constant = {};
    std::vector<Dim> elements = {};
    /// Each float32 element is its expression divided by this, and rounded. That covers what exporters write for a
    /// scaled size, such as floor(float(height) * 0.5).
    std::int64_t denominator = 1;

    /// Pins the expressions.
    ConstantPtr ToConstant() const;
};

bool IsSizeType(DataType type);
/// Reads the elements of an int32 or int64 constant.
std::vector<std::int64_t> ReadIntegerConstant(const Constant& constant);
/// Stores a number as element `index` of an int32 or int64 tensor.
void StoreSize(void* tensor, DataType type, std::size_t index, std::int64_t size);

/// Returns the result of a layer with one output, if expressions can give it exactly. The result of a comparison is a
/// constant, with guards. The operation's sizes must be constant.
std::optional<KnownTensor> FoldSizes(const SymOperation& operation, Span<KnownTensor> inputs, const TensorInfo& output,
                                     ConstantFolder folder);

} // namespace ulna
