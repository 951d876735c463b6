#pragma once

#include "graph/sizes/ShapeEnv.hpp"
#include "internal/SymInfo.hpp"

#include <ulna/Span.hpp>

namespace ulna
{

/// The values that a finished compilation's expressions have in one run. Nothing here allocates after the first Bind().
class SizeValues
{
public:
    /// The environment must outlive it, and must get no further guard.
    explicit SizeValues(const ShapeEnv& env) : m_Env(env), m_Guards(env.ListGuards()) {}

    /// Takes a value for each of the environment's parameters. Returns false unless they pass every guard.
    bool Bind(Span<std::int64_t> parameters);
    const std::vector<ShapeEnv::Guard>& GetGuards() const { return m_Guards; }

    // These evaluate each distinct expression once after a successful Bind(). They throw InvalidArgumentException for
    // a size that is too large.
    std::int64_t operator()(const Dim& size) const;
    TensorShape operator()(const SymShape& shape) const;
    TensorInfo operator()(const SymInfo& info) const { return info.WithShape((*this)(info.GetShape())); }
    /// Returns nothing in place of throwing.
    std::optional<std::int64_t> Evaluate(const Dim& size) const;

private:
    const ShapeEnv& m_Env;
    std::vector<ShapeEnv::Guard> m_Guards;
    std::vector<std::int64_t> m_Atoms;
    mutable std::vector<std::optional<std::int64_t>> m_Expressions;
};

} // namespace ulna
