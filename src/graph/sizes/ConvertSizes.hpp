// Converts between the two forms of the descriptors that hold sizes, such as SliceDescriptor and SymSlice.
#pragma once

#include "base/Format.hpp"
#include "internal/SymOperation.hpp"

#include <utility>

namespace ulna
{

/// Copies a descriptor, or one of its fields, into the other form. `evaluate` gives the integer for each Dim. The two
/// forms have the same field names, so this serves both directions.
template <typename From, typename To, typename Evaluate>
void ConvertSizes(const From& from, To& to, const Evaluate& evaluate)
{
    if constexpr (std::is_assignable_v<To&, const From&> && !std::is_same_v<From, SymShape>)
        to = from;
    else if constexpr (std::is_same_v<From, Dim>)
    {
        const std::int64_t size = evaluate(from);
        if (!std::in_range<unsigned>(size))
            Throw<InvalidArgumentException>("a size must be from 0 to 2^32 - 1, not {}", size);
        to = static_cast<unsigned>(size);
    }
    else if constexpr (std::is_same_v<To, SymRatio>)
        to = SymRatio{from};
    else if constexpr (std::is_same_v<From, SymRatio>)
    {
        const auto numerator = static_cast<float>(evaluate(from.numerator));
        const float ratio = numerator / static_cast<float>(evaluate(from.denominator));
        to = (from.divides ? from.factor / ratio : from.factor * ratio) + from.addend;
    }
    else if constexpr (std::is_same_v<From, SymShape>)
    {
        to = {};
        for (const Dim& size : from)
            to.Append(evaluate(size));
    }
    else if constexpr (requires { from.begin(); })
    {
        for (std::size_t k = 0; k < from.size(); ++k)
            ConvertSizes(from[k], to[k], evaluate);
    }
    else
    {
#define ULNA_FIELD(name)                                                                                               \
    if constexpr (requires { from.name; })                                                                             \
    ConvertSizes(from.name, to.name, evaluate)
        // The fields of every such descriptor, and of a window.
        ULNA_FIELD(stride);
        ULNA_FIELD(dilation);
        ULNA_FIELD(padBefore);
        ULNA_FIELD(padAfter);
        ULNA_FIELD(window);
        ULNA_FIELD(groups);
        ULNA_FIELD(size);
        ULNA_FIELD(function);
        ULNA_FIELD(method);
        ULNA_FIELD(shift);
        ULNA_FIELD(scale);
        ULNA_FIELD(offset);
        ULNA_FIELD(shape);
        ULNA_FIELD(begin);
        ULNA_FIELD(step);
        ULNA_FIELD(before);
        ULNA_FIELD(after);
        ULNA_FIELD(k);
        ULNA_FIELD(limit);
        ULNA_FIELD(keepsEqualScore);
        ULNA_FIELD(keepsEqualOverlap);
#undef ULNA_FIELD
    }
}

/// A descriptor in the form that a SymOperation holds.
template <typename Descriptor>
auto ToSymbolic(const Descriptor& descriptor)
{
    typename internal::Symbolic<Descriptor>::Type symbolic = {};
    ConvertSizes(descriptor, symbolic, nullptr);
    return symbolic;
}

/// The concrete operation, with evaluate(size) for each of its sizes. Returns nothing for a kind that holds no sizes.
template <typename Evaluate>
std::optional<Operation> ToConcrete(const SymOperation& operation, const Evaluate& evaluate)
{
#define ULNA_CASE(Name)                                                                                                \
    if (const auto* symbolic = operation.As<Sym##Name>())                                                              \
    {                                                                                                                  \
        Name##Descriptor concrete = {};                                                                                \
        ConvertSizes(*symbolic, concrete, evaluate);                                                                   \
        return concrete;                                                                                               \
    }
    ULNA_SIZED_PRIMITIVES(ULNA_CASE)
#undef ULNA_CASE
    return std::nullopt;
}

} // namespace ulna
