// Linear algebra on floats and plain integers, decomposed into primitives.
#pragma once

#include "graph/compose/Term.hpp"

#include <optional>
#include <string_view>

namespace ulna::compose
{

/// NumPy's matmul: the batch axes broadcast, and either side may be a vector. With `transposeB`, a b that is not a
/// vector is [batch..., N, K]. The bias is [N].
Term MultiplyMatrices(Term a, Term b, bool transposeB = false, std::optional<Term> bias = {});

/// NumPy's einsum, for an equation such as "...ij,...jk->...ik". The operands are contracted from left to right.
Term Einsum(std::string_view equation, Span<Term> operands);

/// The determinant of each matrix in the last two axes. It adds about twenty layers per row, so large matrices are
/// refused.
Term Determinant(const Term& matrices);

} // namespace ulna::compose
