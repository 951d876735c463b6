#pragma once

#include "runtime/Device.hpp"
#include "runtime/Options.hpp"

#include <optional>

namespace ulna::opencl
{

bool Fits(const Range& groupSize, const DeviceLimits& limits);

/// The sizes of work-groups, for kernels that leave them open: by rule, or as tuning has found them. `limits` are those
/// of the compiled kernel, which may be below the device's.
class WorkGroups
{
public:
    WorkGroups(const Device& device, const Options& options) : m_Device(device), m_Options(options) {}

    /// Names one launch on this device.
    std::string MakeKey(const std::string& source, const Range& items) const;

    /// From this engine's tuning, or from the tuning file.
    std::optional<Range> FindTuned(const std::string& key, const DeviceLimits& limits);
    static Range Guess(const Range& items, const DeviceLimits& limits);
    /// Tries more sizes the higher the option `tuning` is, and keeps the one for which `time` gives the least.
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
