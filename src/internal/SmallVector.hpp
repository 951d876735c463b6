// A vector that holds its first few items in place. A graph has tens of thousands of short lists, such as each node's
// inputs, and with std::vector a quarter of the time to compile it goes to allocating and freeing them.
#pragma once

#include <ulna/Span.hpp>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>

namespace ulna::internal
{

/// The members are those of std::vector, except that moving one invalidates pointers to its items.
template <typename T, std::uint32_t InPlace>
class SmallVector
{
public:
    using value_type = T;

    SmallVector() {} // NOLINT(modernize-use-equals-default): that would zero the storage.
    /// It delegates so that the destructor releases the items already copied, should a later one fail.
    template <std::input_iterator Iterator>
    SmallVector(Iterator first, Iterator last) : SmallVector()
    {
        Append(first, last);
    }
    SmallVector(std::initializer_list<T> items) : SmallVector(items.begin(), items.end()) {}
    SmallVector(const SmallVector& other) : SmallVector(other.begin(), other.end()) {}
    SmallVector(SmallVector&& other) noexcept { Take(other); }
    ~SmallVector() { Release(); }

    SmallVector& operator=(const SmallVector& other)
    {
        if (this != &other)
            *this = SmallVector(other);
        return *this;
    }
    SmallVector& operator=(SmallVector&& other) noexcept
    {
        if (this != &other)
        {
            Release();
            m_Items = m_Storage;
            m_Capacity = InPlace;
            Take(other);
        }
        return *this;
    }

    operator Span<T>() const { return {m_Items, m_Size}; }
    operator std::vector<T>() const { return std::vector<T>(begin(), end()); }
    bool operator==(const SmallVector& other) const { return std::ranges::equal(*this, other); }

    std::size_t size() const { return m_Size; }
    bool empty() const { return m_Size == 0; }
    T* begin() { return m_Items; }
    T* end() { return m_Items + m_Size; }
    const T* begin() const { return m_Items; }
    const T* end() const { return m_Items + m_Size; }
    T& operator[](std::size_t index) { return m_Items[index]; }
    const T& operator[](std::size_t index) const { return m_Items[index]; }
    T& front() { return *m_Items; }
    const T& front() const { return *m_Items; }
    T& back() { return m_Items[m_Size - 1]; }
    const T& back() const { return m_Items[m_Size - 1]; }

    void push_back(const T& item) { emplace_back(item); }
    void push_back(T&& item) { emplace_back(std::move(item)); }
    template <typename Item>
    T& emplace_back(Item&& item)
    {
        if (m_Size == m_Capacity)
            GrowWith(T(std::forward<Item>(item)));
        else
            std::construct_at(m_Items + m_Size, std::forward<Item>(item));
        return m_Items[m_Size++];
    }
    void pop_back() { std::destroy_at(m_Items + --m_Size); }
    void clear() { erase(begin(), end()); }
    void insert(const T* place, T item)
    {
        const std::ptrdiff_t index = place - m_Items;
        push_back(std::move(item));
        std::rotate(begin() + index, end() - 1, end());
    }
    void erase(T* first, T* last)
    {
        if (first == last)
            return;
        std::destroy(std::move(last, end(), first), end());
        m_Size -= static_cast<std::uint32_t>(last - first);
    }

    /// The items must not be its own.
    template <typename Iterator>
    void Append(Iterator first, Iterator last)
    {
        for (; first != last; ++first)
            emplace_back(*first);
    }

private:
    /// This one must hold nothing.
    void Take(SmallVector& other)
    {
        m_Size = std::exchange(other.m_Size, 0);
        if (other.m_Capacity > InPlace)
        {
            m_Items = std::exchange(other.m_Items, other.m_Storage);
            m_Capacity = std::exchange(other.m_Capacity, InPlace);
            return;
        }
        for (std::uint32_t k = 0; k < InPlace && k < m_Size; ++k)
        {
            std::construct_at(m_Storage + k, std::move(other.m_Storage[k]));
            std::destroy_at(other.m_Storage + k);
        }
    }

    [[gnu::noinline]] void GrowWith(T&& next)
    {
        if (m_Capacity > UINT32_MAX / 2)
            throw std::bad_alloc();
        T* const items = std::allocator<T>().allocate(2 * m_Capacity);
        std::uninitialized_move(begin(), end(), items);
        std::construct_at(items + m_Size, std::move(next));
        Release();
        m_Items = items;
        m_Capacity *= 2;
    }

    void Release()
    {
        std::destroy(begin(), end());
        if (m_Capacity > InPlace)
            std::allocator<T>().deallocate(m_Items, m_Capacity);
    }

    T* m_Items = m_Storage;
    std::uint32_t m_Size = 0;
    std::uint32_t m_Capacity = InPlace;
    union {
        T m_Storage[InPlace];
    };
};

} // namespace ulna::internal

namespace ulna
{
using internal::SmallVector;
}
