// The exceptions that Ulna throws. Where Arm NN has the same exception, it has Arm NN's name, so that existing handlers
// keep working.
//
//     try
//     {
//         outputs = engine.Run({input});
//     }
//     catch (const ulna::Exception& error)
//     {
//         std::cerr << error.what() << '\n'; // Names the model, the layer and the cause.
//     }
#pragma once

#include <ulna/Export.hpp>

#include <cstddef>
#include <exception>
#include <string>
#include <utility>

namespace ulna
{

class ULNA_API Exception : public std::exception
{
public:
    explicit Exception(std::string message) : m_Message(std::move(message)) {}
    /// `location` follows the message as it is.
    Exception(const std::string& message, const std::string& location) : m_Message(message + location) {}
    const char* what() const noexcept override { return m_Message.c_str(); }

    /// Puts "context: " before the message. Catch by reference, add, and rethrow with `throw;` to keep the type.
    void AddContext(const std::string& context) { m_Message = context + ": " + m_Message; }

    /// For an error that a setting can lift. Ends the message with `advice`, which tells a C++ program how to change
    /// `setting`. Bindings to other languages use the next two functions to give their own advice instead.
    void AddAdvice(std::string setting, const std::string& advice)
    {
        m_Setting = std::move(setting);
        m_AdviceLength = advice.size();
        m_Message += advice;
    }
    /// A field of Limits or EngineOptions, such as "maxLayers". Empty if the message has no advice.
    const std::string& GetSetting() const { return m_Setting; }
    std::string GetMessageWithoutAdvice() const { return m_Message.substr(0, m_Message.size() - m_AdviceLength); }

private:
    std::string m_Message;
    std::string m_Setting;
    std::size_t m_AdviceLength = 0;
};

/// The caller passed something that cannot be right.
class ULNA_API InvalidArgumentException : public Exception
{
public:
    using Exception::Exception;
};

/// A file cannot be opened or read.
class ULNA_API FileNotFoundException : public Exception
{
public:
    using Exception::Exception;
};

/// A file is not a model, or is damaged.
class ULNA_API ParseException : public Exception
{
public:
    using Exception::Exception;
};

/// A layer's inputs or parameters are invalid, so no backend could run it.
class ULNA_API LayerValidationException : public InvalidArgumentException
{
public:
    using InvalidArgumentException::InvalidArgumentException;
};

/// The request is valid, but Ulna or the chosen backends cannot do it.
class ULNA_API UnimplementedException : public Exception
{
public:
    using Exception::Exception;
    UnimplementedException() : Exception("not implemented") {}
};

/// Something failed while running, or a backend broke its contract.
class ULNA_API RuntimeException : public Exception
{
public:
    using Exception::Exception;
};

/// A model asks for more than its Limits allow. The message names the limit.
class ULNA_API LimitExceededException : public RuntimeException
{
public:
    using RuntimeException::RuntimeException;
};

/// Engine::Cancel() stopped the call.
class ULNA_API CancelledException : public RuntimeException
{
public:
    using RuntimeException::RuntimeException;
};

/// An input buffer cannot be used in place.
class ULNA_API MemoryImportException : public Exception
{
public:
    using Exception::Exception;
};

/// An output buffer cannot be used in place.
class ULNA_API MemoryExportException : public Exception
{
public:
    using Exception::Exception;
};

} // namespace ulna
