#pragma once

#include <cstddef>
#include <initializer_list>
#include <vector>

namespace ulna
{

/// A read-only view of a list, for use as a parameter. It exists because the public headers are C++17, which has no
/// std::span, and because `f({a, b})` must not allocate. A span made from braces is valid only until the end of its
/// statement.
///
///     engine.Run({image, mask}); // From braces.
///     engine.Run(inputs);        // From a std::vector.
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
