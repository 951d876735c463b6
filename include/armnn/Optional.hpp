#pragma once

#include <armnn/Exceptions.hpp>

#include <cstring>
#include <optional>
#include <utility>

namespace armnn
{

struct EmptyOptional
{
    /// For the members of the shared value types that take a std::optional.
    template <typename T>
    operator std::optional<T>() const
    {
        return std::nullopt;
    }
};

struct ConstructInPlace
{
    explicit ConstructInPlace() = default;
};
#define CONSTRUCT_IN_PLACE armnn::ConstructInPlace()

/// A std::optional that throws Arm NN's exception, and that may hold a reference.
template <typename T>
class Optional : public std::optional<T>
{
public:
    Optional() = default;
    Optional(EmptyOptional) {}
    Optional(const T& item) : std::optional<T>(item) {}
    Optional(const std::optional<T>& other) : std::optional<T>(other) {}
    template <typename... Args>
    explicit Optional(ConstructInPlace, Args&&... args) : std::optional<T>(std::in_place, std::forward<Args>(args)...)
    {}

    const T& value() const
    {
        ConditionalThrow<BadOptionalAccessException>(this->has_value(), "the Optional is empty");
        return **this;
    }
    T& value() { return const_cast<T&>(std::as_const(*this).value()); }

    friend bool operator==(const Optional& a, const Optional& b) { return a && b ? *a == *b : !a && !b; }
};

template <typename T>
class Optional<T&>
{
public:
    Optional() = default;
    Optional(EmptyOptional) {}
    Optional(T& item) : m_Item(&item) {}

    bool has_value() const { return m_Item != nullptr; }
    explicit operator bool() const { return has_value(); }
    void reset() { m_Item = nullptr; }
    T& value() const
    {
        ConditionalThrow<BadOptionalAccessException>(has_value(), "the Optional is empty");
        return *m_Item;
    }

    friend bool operator==(Optional a, Optional b) { return a && b ? a.value() == b.value() : !a && !b; }

private:
    T* m_Item = nullptr;
};

template <typename T, typename... Args>
Optional<T> MakeOptional(Args&&... args)
{
    return Optional<T>(ConstructInPlace(), std::forward<Args>(args)...);
}

} // namespace armnn
