// A node's inputs as terms, for the operators that are formulas.
#pragma once

#include "graph/compose/Term.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/ops/Operators.hpp"

namespace ulna::onnx
{

using compose::Term;
using rules::Require;

inline Term GetTerm(const Call& call, std::size_t input) { return {call.builder, call.Input(input)}; }

inline std::optional<Term> FindTerm(const Call& call, std::size_t input)
{
    return call.Has(input) ? std::optional(GetTerm(call, input)) : std::nullopt;
}

/// An input that must hold floats, as float32 or float64.
inline Term GetFloats(const Call& call, std::size_t input)
{
    const Term term = GetTerm(call, input);
    Require(IsFloatType(term.Type()), "input {} must hold floats, not {}", input, term.Type());
    return term.Widened();
}

inline std::optional<Term> FindFloats(const Call& call, std::size_t input)
{
    return call.Has(input) ? std::optional(GetFloats(call, input)) : std::nullopt;
}

/// A result in the type of the first input, whichever it was computed in.
inline ValueId LikeInput(const Call& call, const Term& result) { return result.As(GetTerm(call, 0).Type()).Id(); }

/// The axes from `first` to the last.
inline std::vector<std::int64_t> AxesFrom(unsigned first, const Term& x)
{
    std::vector<std::int64_t> axes;
    for (unsigned axis = first; axis < x.Rank(); ++axis)
        axes.push_back(axis);
    return axes;
}

} // namespace ulna::onnx
