#include "compat/tflite/c_api/Errors.hpp"

#include <cstdio>
#include <new>

namespace ulna::c_api
{
namespace
{

void CallWithNoArguments(const Reporter& reporter, const char* format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reporter.callback(reporter.userData, format, arguments);
    va_end(arguments);
}

void Send(const Reporter& reporter, const char* severity, const char* message) noexcept
{
    try
    {
        if (reporter.callback)
        {
            // The message goes in the format, and not in an argument for "%s". go-tflite's callback passes its va_list
            // to asprintf() as one argument, so it garbles any format that takes arguments.
            std::string format;
            for (const char letter : std::string_view(message))
                format.append(letter == '%' ? 2 : 1, letter);
            return CallWithNoArguments(reporter, format.c_str());
        }
    }
    catch (...)
    {
        // Memory has run out, or the callback has thrown. Standard error still works.
    }
    std::fprintf(stderr, "%s: %s\n", severity, message);
}

} // namespace

void Reporter::Warn(const char* message) const noexcept { Send(*this, "WARNING", message); }

TfLiteStatus Reporter::ReportException() const noexcept
{
    const auto fail = [this](const char* message, TfLiteStatus status) {
        Send(*this, "ERROR", message);
        return status;
    };
    try
    {
        throw;
    }
    catch (const CancelledException& error)
    {
        return fail(error.what(), kTfLiteCancelled);
    }
    catch (const UnresolvedOperatorsException& error)
    {
        return fail(error.what(), kTfLiteUnresolvedOps);
    }
    catch (const std::bad_alloc&)
    {
        return fail("there is not enough memory", kTfLiteError);
    }
    catch (const std::exception& error)
    {
        return fail(error.what(), kTfLiteError);
    }
    catch (...)
    {
        return fail("an exception of an unknown type", kTfLiteError);
    }
}

} // namespace ulna::c_api
