#pragma once

#include "internal/SmallVector.hpp"

#include <memory>
#include <string>

namespace ulna
{

/// A layer of the original model. Every node remembers those that it came from, for error messages and reports.
struct Origin
{
    std::string name;
    std::string type; ///< The operator's name in the model's format.

    /// "layer 'conv1' (CONV_2D)"
    std::string Describe() const { return "layer '" + name + "' (" + type + ")"; }
};
using OriginPtr = std::shared_ptr<const Origin>;
using Origins = SmallVector<OriginPtr, 1>;

/// Appends those of the other origins that are not there yet.
void AbsorbOrigins(Origins& origins, const Origins& others);

} // namespace ulna
