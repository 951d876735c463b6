// Formats error messages. Only Format.cpp compiles fmt's implementation, which keeps every other file quick to build.
#pragma once

#include <ulna/Exceptions.hpp>
#include <ulna/TensorInfo.hpp>

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace ulna
{

namespace detail
{
std::string FormatArguments(std::string_view pattern, fmt::format_args arguments);

template <typename T>
const T& Printable(const T& value)
{
    return value; // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the caller's statement.
}
inline std::string Printable(const TensorShape& shape) { return ToString(shape); }
inline std::string Printable(const TensorInfo& info) { return ToString(info); }
inline const char* Printable(DataType type) { return GetStorageName(type); }
inline const std::string& Printable(const BackendId& id) { return id.Get(); }

/// A message is about one run, so a symbolic size, shape or info is shown with its values in that run.
template <typename T>
    requires requires(const T& symbolic) { symbolic.Hint(); }
auto Printable(const T& symbolic)
{
    return Printable(symbolic.Hint());
}

template <typename... Args>
std::string FormatPrintable(std::string_view pattern, const Args&... args)
{
    return FormatArguments(pattern, fmt::make_format_args(args...));
}
} // namespace detail

/// Formats with fmt's syntax. Shapes, tensor infos, data types and backend ids can be passed directly.
template <typename... Args>
std::string Format(std::string_view pattern, const Args&... args)
{
    return detail::FormatPrintable(pattern, detail::Printable(args)...);
}

template <typename Error, typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void Throw(std::string_view pattern, const Args&... args)
{
    throw Error(Format(pattern, args...));
}

/// Throws with the message `problem` + `advice`. See Exception::AddAdvice().
template <typename Error>
[[noreturn]] void ThrowWithAdvice(const std::string& problem, const char* setting, const std::string& advice)
{
    Error error(problem);
    error.AddAdvice(setting, advice);
    throw Error(std::move(error));
}

/// Runs `action`. If that throws an Exception, `context()` is put in front of its message.
template <typename Context, typename Action>
decltype(auto) WithContext(const Context& context, const Action& action)
{
    try
    {
        return action();
    }
    catch (Exception& error)
    {
        error.AddContext(context());
        throw;
    }
}

template <typename Range>
std::string Join(const Range& items, std::string_view separator = ", ")
{
    std::string text;
    std::string_view before;
    for (const auto& item : items)
    {
        text += Format("{}{}", before, item);
        before = separator;
    }
    return text;
}

} // namespace ulna
