#pragma once

#include "runtime/Device.hpp"
#include "runtime/Options.hpp"

#include <optional>

namespace ulna::opencl
{

bool Fits(const Range& groupSize, const DeviceLimits& limits);

/// Chooses work-group sizes for the kernels that do not fix one, either by a heuristic or by tuning. `limits` are those
/// of the compiled kernel, which may be lower than the device's.
class WorkGroups
{
public:
    WorkGroups(const Device& device, const Options& options) : m_Device(device), m_Options(options) {}

    /// Names one launch on this device.
    std::string MakeKey(const std::string& source, const Range& items) const;

    /// From this engine's tuning, or from the tuning file.
    std::optional<Range> FindTuned(const std::string& key, const DeviceLimits& limits);
    static Range Guess(const Range& items, const DeviceLimits& limits);
    /// Times several sizes, more of them at a higher `tuning` level, and keeps the fastest.
    Range Tune(const std::string& key, const Range& items, const DeviceLimits& limits,
               const std::function<std::int64_t(const Range&)>& time);

    /// Adds what Tune() has found since the last call to the file.
    void Save();

private:
    /// Adds the file's entries that are not known yet.
    void Load();

    const Device& m_Device;
    const Options& m_Options;
    std::map<std::string, Range> m_Tuned;
    bool m_IsLoaded = false;
    bool m_IsSaved = true;
};

} // namespace ulna::opencl
