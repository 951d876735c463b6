// Operators that sort elements or find distinct ones, decomposed into primitives.
#pragma once

#include "graph/compose/Term.hpp"

namespace ulna::compose
{

struct Ranked
{
    Term values;
    Term indices; ///< int32
};

/// The k largest or smallest elements along an axis, sorted. Among equal elements the earlier comes first, and NaN
/// counts as large.
Ranked TopK(const Term& x, std::int64_t axis, const Dim& k, bool largest);

/// All three are int64 vectors.
struct Distinct
{
    Term firsts; ///< Where each distinct slice first appears.
    Term counts; ///< How often it does.
    Term places; ///< For each slice, which distinct slice it equals.
};

/// Finds the distinct slices along an axis, in lexicographic order if `sorted`, and otherwise in order of first
/// appearance. It reads their count, which causes a graph break.
Distinct FindDistinct(const Term& x, std::int64_t axis, bool sorted);

/// The coordinates of the nonzero elements, as int64 [count, rank]. It reads their count, which causes a graph break.
Term FindNonZero(const Term& x);

} // namespace ulna::compose
