#pragma once

#include <iterator>
#include <type_traits>
#include <utility>

namespace armnn
{

/// Walks as `Iterator` does, and gives the function of each element.
template <typename Function, typename Iterator>
class TransformIterator
{
    using Base = std::iterator_traits<Iterator>;

public:
    using reference = decltype(std::declval<const Function&>()(std::declval<typename Base::reference>()));
    using value_type = std::decay_t<reference>;
    using pointer = void;
    using difference_type = typename Base::difference_type;
    using iterator_category = typename Base::iterator_category;

    TransformIterator() = default;
    TransformIterator(Iterator place, Function function) : m_Place(std::move(place)), m_Function(std::move(function)) {}

    reference operator*() const { return m_Function(*m_Place); }
    reference operator[](difference_type distance) const { return m_Function(m_Place[distance]); }

    TransformIterator& operator+=(difference_type distance)
    {
        std::advance(m_Place, distance);
        return *this;
    }
    TransformIterator& operator-=(difference_type distance) { return *this += -distance; }
    TransformIterator& operator++() { return *this += 1; }
    TransformIterator& operator--() { return *this -= 1; }
    TransformIterator operator++(int) { return {m_Place++, m_Function}; }
    TransformIterator operator--(int) { return {m_Place--, m_Function}; }
    TransformIterator operator+(difference_type distance) const { return {m_Place + distance, m_Function}; }
    TransformIterator operator-(difference_type distance) const { return {m_Place - distance, m_Function}; }
    difference_type operator-(const TransformIterator& other) const { return m_Place - other.m_Place; }

    bool operator==(const TransformIterator& other) const { return m_Place == other.m_Place; }
    bool operator!=(const TransformIterator& other) const { return m_Place != other.m_Place; }
    bool operator<(const TransformIterator& other) const { return m_Place < other.m_Place; }
    bool operator>(const TransformIterator& other) const { return other < *this; }
    bool operator<=(const TransformIterator& other) const { return !(other < *this); }
    bool operator>=(const TransformIterator& other) const { return !(*this < other); }

private:
    Iterator m_Place;
    Function m_Function;
};

template <typename Function, typename Iterator>
TransformIterator<Function, Iterator> MakeTransformIterator(Iterator place, Function function)
{
    return {std::move(place), std::move(function)};
}

} // namespace armnn
