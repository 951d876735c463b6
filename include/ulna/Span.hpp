#pragma once

#include <cstddef>
#include <initializer_list>
#include <vector>

namespace ulna
{

/// A read-only view of a list, for parameters: the public headers are C++17, and `f({a, b})` must not allocate.
/// One that is made from braces dies with its statement.
template <typename T>
class Span
{
public:
    Span() = default;
    Span(const std::initializer_list<T>& items) : Span(items.begin(), items.size()) {}
    Span(const std::vector<T>& items) : Span(items.data(), items.size()) {}
    template <typename U>
    Span(const U* items, std::size_t size) : m_Items(items), m_Size(size)
    {
        static_assert(sizeof(U) == sizeof(T), "a list of derived objects is not a list of their bases");
    }

    const T* begin() const { return m_Items; }
    const T* end() const { return m_Items + m_Size; }
    std::size_t size() const { return m_Size; }
    bool empty() const { return m_Size == 0; }
    const T& operator[](std::size_t index) const { return m_Items[index]; }

private:
    const T* m_Items = nullptr;
    std::size_t m_Size = 0;
};

} // namespace ulna
