#pragma once

namespace armnn
{

template <typename... Any>
constexpr void IgnoreUnused(const Any&... /*unused*/)
{}

} // namespace armnn

// For calls without a namespace, whose arguments have types that are Ulna's own.
namespace ulna
{
using armnn::IgnoreUnused;
} // namespace ulna
