#include <armnn/Logging.hpp>

#include "base/Format.hpp"

#include <armnn/Version.hpp>

#include <algorithm>
#include <array>
#include <cctype>

namespace armnn
{
namespace
{

constexpr std::array Levels = {LogSeverity::Trace,   LogSeverity::Debug, LogSeverity::Info,
                               LogSeverity::Warning, LogSeverity::Error, LogSeverity::Fatal};

} // namespace

std::string LevelToString(LogSeverity level)
{
    return detail::NameOf(level, {"Trace", "Debug", "Info", "Warning", "Error", "Fatal"});
}

LogSeverity StringToLogLevel(std::string level)
{
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    for (const LogSeverity known : Levels)
    {
        if (std::ranges::equal(level, LevelToString(known), {}, lower, lower) ||
            level == std::to_string(static_cast<int>(known)))
            return known;
    }
    ulna::Throw<InvalidArgumentException>("'{}' is not a log level: trace, debug, info, warning, error or fatal",
                                          level);
}

Logger& Logger::Get(LogSeverity level)
{
    // Never destroyed, since a program's own static objects may log from their destructors.
    static auto& loggers =
        *new std::array<Logger, Levels.size()>{Logger(Levels[0]), Logger(Levels[1]), Logger(Levels[2]),
                                               Logger(Levels[3]), Logger(Levels[4]), Logger(Levels[5])};
    return loggers.at(static_cast<std::size_t>(level));
}

void Logger::AddSink(std::shared_ptr<LogSink> sink)
{
    const std::scoped_lock lock(m_Mutex);
    if (sink)
        m_Sinks.push_back(std::move(sink));
}

void Logger::RemoveAllSinks()
{
    const std::scoped_lock lock(m_Mutex);
    m_Sinks.clear();
}

void Logger::Write(const std::string& text) const
{
    // We copy the list and call the sinks without the lock, so that a sink may itself log.
    std::unique_lock lock(m_Mutex);
    const std::vector<std::shared_ptr<LogSink>> sinks = m_Sinks;
    lock.unlock();
    for (const std::shared_ptr<LogSink>& sink : sinks)
        sink->Consume(LevelToString(m_Level) + ": " + text);
}

ScopedRecord::~ScopedRecord()
{
    if (m_Logger)
        m_Logger->Write(m_Text.str());
}

void SetLogFilter(LogSeverity level)
{
    for (const LogSeverity each : Levels)
        Logger::Get(each).Enable(each >= level);
}

void SetAllLoggingSinks(bool standardOut, bool /*debugOut*/, bool /*coloured*/)
{
    for (const LogSeverity level : Levels)
    {
        Logger::Get(level).RemoveAllSinks();
        if (standardOut)
            Logger::Get(level).AddSink(std::make_shared<StandardOutputSink>());
    }
}

void ConfigureLogging(bool printToStandardOutput, bool printToDebugOutput, LogSeverity severity)
{
    SetAllLoggingSinks(printToStandardOutput, printToDebugOutput, false);
    SetLogFilter(severity);
}

std::string GetVersion() { return ARMNN_VERSION; }

} // namespace armnn
