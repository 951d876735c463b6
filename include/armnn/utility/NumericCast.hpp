#pragma once

#include <armnn/utility/Assert.hpp>

#include <limits>
#include <type_traits>

namespace armnn
{

/// Unchecked, as it is in Arm NN's release builds.
template <typename To, typename From>
constexpr To numeric_cast(From value)
{
    return static_cast<To>(value);
}

} // namespace armnn
