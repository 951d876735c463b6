#pragma once

#include <array>
#include <map>
#include <string>

namespace ulna::opencl
{

using Settings = std::map<std::string, std::string>;

/// The user's settings, which docs/gpu.md lists.
struct Options
{
    /// Throws InvalidArgumentException for a name or a value that it does not know.
    explicit Options(const Settings& settings);

    std::string device; ///< Empty for the best.
    bool float16 = false;
    bool fusion = true;
    bool sharedMemory = true; ///< Whether to use it if the device has it.
    std::string cache;        ///< The folder of compiled programs. Empty for none.
    unsigned tuning = 0;      ///< From 0, which measures nothing, to 3.
    std::string tuningFile;   ///< Empty for none.
    /// The GEMM tile: rows, columns and splits. Zeros leave the choice to the cost model.
    std::array<int, 3> tile = {};
};

} // namespace ulna::opencl
