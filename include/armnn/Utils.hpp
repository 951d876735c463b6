#pragma once

#include <armnn/TypesUtils.hpp>
#include <ulna/Export.hpp>

#include <iostream>
#include <string>

#define ARMNN_FALLTHROUGH __attribute__((fallthrough))

namespace armnn
{

enum class LogSeverity
{
    Trace,
    Debug,
    Info,
    Warning,
    Error,
    Fatal,
};

/// Nothing is logged until this is called. There is no debug output on Linux, so the second has no effect.
ULNA_API void ConfigureLogging(bool printToStandardOutput, bool printToDebugOutput, LogSeverity severity);

/// Whether CpuAcc can run, which it can on any CPU.
inline bool NeonDetected() { return true; }

/// ARMNN_VERSION, as the library was built.
ULNA_API std::string GetVersion();

} // namespace armnn
