// ARMNN_LOG(warning) << "text"; and where that goes.
#pragma once

#include <armnn/Utils.hpp>
#include <ulna/Export.hpp>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

namespace armnn
{

/// "Trace" to "Fatal".
ULNA_API std::string LevelToString(LogSeverity level);
/// Takes those names in any case, and the digits 0 to 5. Throws InvalidArgumentException for anything else.
ULNA_API LogSeverity StringToLogLevel(std::string level);

/// Enables that level and those above it.
ULNA_API void SetLogFilter(LogSeverity level);
/// Replaces the sinks of every level. Only the first argument has an effect.
ULNA_API void SetAllLoggingSinks(bool standardOut, bool debugOut, bool coloured);

class ULNA_API LogSink
{
public:
    virtual ~LogSink() = default;
    /// One line, such as "Warning: text", without its end.
    virtual void Consume(const std::string& line) = 0;
};

class ULNA_API StandardOutputSink : public LogSink
{
public:
    void Consume(const std::string& line) override { std::cout << line + '\n' << std::flush; }
};

class Logger;

/// Collects one line, and hands it over when it is destroyed.
class ULNA_API ScopedRecord
{
public:
    /// With no logger, it drops what it is given.
    explicit ScopedRecord(const Logger* logger) : m_Logger(logger) {}
    ScopedRecord(ScopedRecord&& other) noexcept
        : m_Logger(std::exchange(other.m_Logger, nullptr)), m_Text(std::move(other.m_Text))
    {}
    ScopedRecord& operator=(const ScopedRecord&) = delete;
    ~ScopedRecord();

    template <typename T>
    ScopedRecord& operator<<(const T& item)
    {
        if (m_Logger)
            m_Text << item;
        return *this;
    }

private:
    const Logger* m_Logger;
    std::ostringstream m_Text;
};

/// The sinks of one level. Any thread may use it.
class ULNA_API Logger
{
public:
    static Logger& Get(LogSeverity level);

    void Enable(bool enabled = true) { m_Enabled = enabled; }
    void AddSink(std::shared_ptr<LogSink> sink);
    void RemoveAllSinks();
    ScopedRecord StartNewRecord() const { return ScopedRecord(m_Enabled ? this : nullptr); }

private:
    friend class ScopedRecord;
    explicit Logger(LogSeverity level) : m_Level(level) {}
    void Write(const std::string& text) const;

    LogSeverity m_Level;
    std::atomic<bool> m_Enabled{true};
    mutable std::mutex m_Mutex;
    std::vector<std::shared_ptr<LogSink>> m_Sinks;
};

template <LogSeverity Level>
struct SimpleLogger
{
    static Logger& Get() { return Logger::Get(Level); }
};

/// The spellings that ARMNN_LOG takes.
enum class BoostLogSeverityMapping
{
    trace,
    debug,
    info,
    warning,
    error,
    fatal,
};

constexpr LogSeverity ConvertLogSeverity(BoostLogSeverityMapping severity)
{
    return static_cast<LogSeverity>(severity);
}

} // namespace armnn

#define ARMNN_LOG(severity)                                                                                            \
    armnn::Logger::Get(armnn::ConvertLogSeverity(armnn::BoostLogSeverityMapping::severity)).StartNewRecord()
