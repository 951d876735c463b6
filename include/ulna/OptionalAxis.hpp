#pragma once

#include <ulna/Exceptions.hpp>

#if __cplusplus >= 201703L
#include <optional>
#endif

namespace ulna
{

/// The index of an axis, or none. It is used like a std::optional<unsigned>, and converts to and from one. It exists
/// because TensorInfo.hpp must compile as C++14, for programs that were written for Arm NN.
///
///     if (const ulna::OptionalAxis axis = info.GetQuantizationDim())
///         channels = info.GetShape()[*axis];
class OptionalAxis
{
public:
    OptionalAxis() = default;
    OptionalAxis(unsigned axis) : m_Axis(axis), m_HasValue(true) {}

    bool has_value() const { return m_HasValue; }
    explicit operator bool() const { return m_HasValue; }
    unsigned operator*() const { return m_Axis; }
    unsigned value_or(unsigned otherwise) const { return m_HasValue ? m_Axis : otherwise; }
    /// Throws InvalidArgumentException if there is none.
    unsigned value() const
    {
        if (!m_HasValue)
            throw InvalidArgumentException("no axis is set");
        return m_Axis;
    }

    friend bool operator==(OptionalAxis a, OptionalAxis b)
    {
        return a.m_HasValue == b.m_HasValue && a.m_Axis == b.m_Axis;
    }
    friend bool operator!=(OptionalAxis a, OptionalAxis b) { return !(a == b); }

#if __cplusplus >= 201703L
    OptionalAxis(std::nullopt_t /*none*/) {}
    OptionalAxis(std::optional<unsigned> axis) : m_Axis(axis.value_or(0)), m_HasValue(axis.has_value()) {}
    operator std::optional<unsigned>() const { return m_HasValue ? std::optional(m_Axis) : std::nullopt; }

    // The standard's own operators would take an OptionalAxis for a value, and find two empty ones unequal.
    template <typename T>
    friend bool operator==(OptionalAxis a, const std::optional<T>& b)
    {
        return OptionalAxis(a) == OptionalAxis(b);
    }
    template <typename T>
    friend bool operator==(const std::optional<T>& a, OptionalAxis b)
    {
        return OptionalAxis(a) == OptionalAxis(b);
    }
    template <typename T>
    friend bool operator!=(OptionalAxis a, const std::optional<T>& b)
    {
        return OptionalAxis(a) != OptionalAxis(b);
    }
    template <typename T>
    friend bool operator!=(const std::optional<T>& a, OptionalAxis b)
    {
        return OptionalAxis(a) != OptionalAxis(b);
    }
#endif

private:
    unsigned m_Axis = 0;
    bool m_HasValue = false;
};

} // namespace ulna
