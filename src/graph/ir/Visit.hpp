#pragma once

#include "base/Format.hpp"
#include "internal/SymOperation.hpp"

namespace ulna
{

/// The type in which an Operation or a SymOperation holds a descriptor.
template <typename AnyOperation, typename Descriptor>
using HeldAs = std::conditional_t<std::is_same_v<AnyOperation, Operation>, Descriptor,
                                  typename internal::Symbolic<Descriptor>::Type>;

/// Calls `visit` with the operation's descriptor. The compiler's own kinds of layer are not primitives.
template <typename AnyOperation, typename Visitor>
decltype(auto) VisitPrimitive(const AnyOperation& operation, const Visitor& visit)
{
    switch (operation.GetKind())
    {
#define ULNA_CASE(Name)                                                                                                \
    case LayerKind::Name: return visit(*operation.template As<HeldAs<AnyOperation, Name##Descriptor>>());
        ULNA_PRIMITIVES(ULNA_CASE)
#undef ULNA_CASE
        default: Throw<InvalidArgumentException>("{} is not a primitive", GetLayerKindName(operation.GetKind()));
    }
}

} // namespace ulna
