#pragma once

#include "base/Format.hpp"

#include <ulna/backends/Operation.hpp>

namespace ulna
{

/// Calls `visit` with the operation's descriptor. The compiler's own kinds of layer are not primitives.
template <typename Visitor>
decltype(auto) VisitPrimitive(const Operation& operation, const Visitor& visit)
{
    switch (operation.GetKind())
    {
#define ULNA_CASE(Name)                                                                                                \
    case LayerKind::Name: return visit(*operation.As<Name##Descriptor>());
        ULNA_PRIMITIVES(ULNA_CASE)
#undef ULNA_CASE
        default: Throw<InvalidArgumentException>("{} is not a primitive", GetLayerKindName(operation.GetKind()));
    }
}

} // namespace ulna
