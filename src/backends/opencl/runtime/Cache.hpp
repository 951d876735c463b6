// What GpuAcc keeps on disk. A cache only saves time, so one that cannot be read or written is no error.
#pragma once

#include "runtime/Device.hpp"

#include <string>

namespace ulna::opencl
{

/// Empty if it cannot be read.
std::string ReadCacheFile(const std::string& path);
/// Makes its folders. Readers see the old content or the new, never a mixture, whoever else is writing.
void WriteCacheFile(const std::string& path, const std::string& content);

/// The built program, which lasts as long as the process. It comes from an earlier call, or else from `folder` unless
/// that is empty, or else from the driver's compiler. Any thread may call it.
cl_program GetProgram(const Device& device, const std::string& source, const std::string& folder);

} // namespace ulna::opencl
