// Operators that put elements in order or tell them apart, spelled in primitives.
#pragma once

#include "graph/compose/Term.hpp"

namespace ulna::compose
{

struct Ranked
{
    Term values;
    Term indices; ///< int32
};

/// The k largest or smallest elements along an axis, in that order. Of equals the earlier comes first, and NaN counts
/// as large.
Ranked TopK(const Term& x, std::int64_t axis, std::int64_t k, bool largest);

/// All three are int64 vectors.
struct Distinct
{
    Term firsts; ///< Where each distinct slice first appears.
    Term counts; ///< How often it does.
    Term places; ///< Which of them each slice is.
};

/// The distinct slices along an axis, in lexicographic order if `sorted`, and otherwise as they first appear. It asks
/// for the value of their number.
Distinct FindDistinct(const Term& x, std::int64_t axis, bool sorted);

/// The coordinates of the elements that are not zero, as int64 [count, rank]. It asks for the count's value.
Term FindNonZero(const Term& x);

} // namespace ulna::compose
