#pragma once

#include <ulna/Exceptions.hpp>

// Programs count on this header for both.
#include <sstream>
#include <stdexcept>

#include <string>

namespace armnn
{

using ulna::Exception;
using ulna::FileNotFoundException;
using ulna::InvalidArgumentException;
using ulna::LayerValidationException;
using ulna::MemoryExportException;
using ulna::MemoryImportException;
using ulna::ParseException;
using ulna::RuntimeException;
using ulna::UnimplementedException;

#define ARMNN_EXCEPTION(Name, Base)                                                                                    \
    class Name : public Base                                                                                           \
    {                                                                                                                  \
    public:                                                                                                            \
        using Base::Base;                                                                                              \
    }

/// A network has a cycle.
ARMNN_EXCEPTION(GraphValidationException, Exception);
ARMNN_EXCEPTION(BadOptionalAccessException, Exception);
ARMNN_EXCEPTION(NullPointerException, Exception);
ARMNN_EXCEPTION(BackendUnavailableException, Exception);
// The rest are for programs that throw or catch them.
ARMNN_EXCEPTION(ClRuntimeUnavailableException, BackendUnavailableException);
ARMNN_EXCEPTION(BackendCapabilityException, Exception);
ARMNN_EXCEPTION(BackendProfilingException, Exception);
ARMNN_EXCEPTION(MemoryValidationException, Exception);
ARMNN_EXCEPTION(PolymorphicDowncastException, Exception);
ARMNN_EXCEPTION(TimeoutException, Exception);
#undef ARMNN_EXCEPTION

/// A place in the source, which may follow the message of any exception.
struct CheckLocation
{
    CheckLocation(const char* function, const char* file, unsigned line)
        : m_Function(function), m_File(file), m_Line(line)
    {}

    std::string FileLine() const { return std::string(" [") + m_File + ':' + std::to_string(m_Line) + ']'; }
    std::string AsString() const { return std::string(" at function ") + m_Function + FileLine(); }
    operator std::string() const { return AsString(); }

    const char* m_Function;
    const char* m_File;
    unsigned m_Line;
};

template <typename Error, typename... Message>
void ConditionalThrow(bool holds, const Message&... message)
{
    if (!holds)
        throw Error(message...);
}

template <typename Error, typename T>
void ConditionalThrowIfNotEqual(const std::string& message, const T& a, const T& b)
{
    if (a == b)
        return;
    std::ostringstream text;
    text << message << " : " << a << " != " << b;
    throw Error(text.str());
}

} // namespace armnn

#define CHECK_LOCATION() armnn::CheckLocation(__func__, __FILE__, __LINE__)
#define ARMNN_THROW_MSG_IF_FALSE(condition, Error, message)                                                            \
    armnn::ConditionalThrow<Error>(static_cast<bool>(condition), message)
#define ARMNN_THROW_IF_FALSE(condition, Error) ARMNN_THROW_MSG_IF_FALSE(condition, Error, #condition)
#define ARMNN_THROW_INVALIDARG_MSG_IF_FALSE(condition, message)                                                        \
    ARMNN_THROW_MSG_IF_FALSE(condition, armnn::InvalidArgumentException, message)
#define ARMNN_THROW_INVALIDARG_IF_FALSE(condition) ARMNN_THROW_IF_FALSE(condition, armnn::InvalidArgumentException)
