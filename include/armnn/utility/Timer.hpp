#pragma once

#include <chrono>
#include <iomanip>

namespace armnn
{

inline std::chrono::high_resolution_clock::time_point GetTimeNow() { return std::chrono::high_resolution_clock::now(); }

inline std::chrono::duration<double, std::milli> GetTimeDuration(std::chrono::high_resolution_clock::time_point start)
{
    return GetTimeNow() - start;
}

} // namespace armnn
