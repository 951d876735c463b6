#pragma once

namespace armnn
{

template <typename... Any>
constexpr void IgnoreUnused(const Any&... /*unused*/)
{}

} // namespace armnn
