#pragma once

#include <armnn/Exceptions.hpp>
#include <ulna/OptionalAxis.hpp>

#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

namespace armnn
{

struct EmptyOptional
{
    operator ulna::OptionalAxis() const { return {}; }
};

struct ConstructInPlace
{
    explicit ConstructInPlace() = default;
};
#define CONSTRUCT_IN_PLACE armnn::ConstructInPlace()

/// Like std::optional, to and from which it converts. It throws Arm NN's exception, and may hold a reference.
template <typename T>
class Optional
{
    using Stored = std::remove_const_t<T>;
    template <typename Axis>
    using IfAxis = std::enable_if_t<std::is_same<Axis, ulna::OptionalAxis>::value && std::is_same<T, unsigned>::value>;

public:
    Optional() noexcept : m_Nothing() {}
    Optional(EmptyOptional /*none*/) noexcept : Optional() {}
    Optional(const T& item) : Optional(ConstructInPlace(), item) {}
    template <typename... Args>
    explicit Optional(ConstructInPlace /*tag*/, Args&&... args) : m_Item(std::forward<Args>(args)...), m_HasValue(true)
    {}
    Optional(const Optional& other) : Optional() { CopyFrom(other); }
    Optional& operator=(const Optional& other)
    {
        if (this != &other)
            CopyFrom(other);
        return *this;
    }
    ~Optional() { reset(); }

    // For TensorInfo's quantization dimension.
    template <typename Axis, typename = IfAxis<Axis>>
    Optional(const Axis& axis) : Optional()
    {
        CopyFrom(axis);
    }
    template <typename Axis, typename = IfAxis<Axis>>
    operator Axis() const
    {
        return m_HasValue ? Axis(m_Item) : Axis();
    }

#if __cplusplus >= 201703L
    Optional(const std::optional<Stored>& other) : Optional() { CopyFrom(other); }
    operator std::optional<Stored>() const { return m_HasValue ? std::optional<Stored>(m_Item) : std::nullopt; }
#endif

    bool has_value() const noexcept { return m_HasValue; }
    explicit operator bool() const noexcept { return m_HasValue; }
    void reset()
    {
        if (std::exchange(m_HasValue, false))
            m_Item.~Stored();
    }

    const T& value() const
    {
        ConditionalThrow<BadOptionalAccessException>(m_HasValue, "the Optional is empty");
        return m_Item;
    }
    T& value() { return const_cast<T&>(static_cast<const Optional&>(*this).value()); }
    T value_or(const T& otherwise) const { return m_HasValue ? m_Item : otherwise; }
    const T& operator*() const { return value(); }
    T& operator*() { return value(); }
    const T* operator->() const { return &value(); }
    T* operator->() { return &value(); }

    bool operator==(const Optional& other) const
    {
        return m_HasValue == other.m_HasValue && (!m_HasValue || m_Item == other.m_Item);
    }
    bool operator!=(const Optional& other) const { return !(*this == other); }

private:
    template <typename Other>
    void CopyFrom(const Other& other)
    {
        reset();
        if (other)
            new (&m_Item) Stored(*other);
        m_HasValue = other.has_value();
    }

    union {
        char m_Nothing;
        Stored m_Item;
    };
    bool m_HasValue = false;
};

template <typename T>
class Optional<T&>
{
public:
    Optional() = default;
    Optional(EmptyOptional /*none*/) {}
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
