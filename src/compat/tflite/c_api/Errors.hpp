// How errors leave the C API. The code behind it throws, and each C function catches, reports and returns a failure.
#pragma once

#include "base/Format.hpp"

#include <tensorflow/lite/c/c_api.h>

#include <type_traits>
#include <utility>

namespace ulna::c_api
{

/// The model needs a custom operator. It has a status of its own.
class UnresolvedOperatorsException : public UnimplementedException
{
public:
    using UnimplementedException::UnimplementedException;
};

/// Where messages go: to the program's callback, or to standard error if it has given none.
struct Reporter
{
    void (*callback)(void* userData, const char* format, va_list arguments) = nullptr;
    void* userData = nullptr;

    void Warn(const char* message) const noexcept;
    /// Call it in a catch block. It reports that exception, and returns its status.
    TfLiteStatus ReportException() const noexcept;
};

/// Returns what `action` does. If that throws, it reports why and returns `failure`.
template <typename Action, typename Result = std::invoke_result_t<Action>>
Result Guard(const Reporter& reporter, std::type_identity_t<Result> failure, const Action& action) noexcept
{
    try
    {
        return action();
    }
    catch (...)
    {
        reporter.ReportException();
        return failure;
    }
}

/// The same, for a function that returns a status.
template <typename Action>
TfLiteStatus Guard(const Reporter& reporter, const Action& action) noexcept
{
    try
    {
        action();
        return kTfLiteOk;
    }
    catch (...)
    {
        return reporter.ReportException();
    }
}

/// Throws if an argument is null. `what` names it in the message.
template <typename Pointee>
Pointee* Require(Pointee* pointer, const char* what)
{
    if (!pointer)
        Throw<InvalidArgumentException>("the {} is null", what);
    return pointer;
}

/// The item at an index that a program has given. Throws if there is none. `what` is the word for one item.
template <typename List>
const auto& ItemAt(const List& items, int index, const char* what)
{
    if (index < 0 || std::cmp_greater_equal(index, items.size()))
        Throw<InvalidArgumentException>("there is no {} {}: the count is {}", what, index, items.size());
    return items[static_cast<std::size_t>(index)];
}

} // namespace ulna::c_api
