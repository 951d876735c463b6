#pragma once

#include <cmath>

namespace armnnUtils
{

/// Whether `b` lies within so many percent of `a`.
inline bool within_percentage_tolerance(float a, float b, float percent = 1.0F)
{
    return std::abs(b - a) <= std::abs(percent / 100 * a);
}

} // namespace armnnUtils
