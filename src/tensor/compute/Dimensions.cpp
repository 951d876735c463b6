#include <ulna/compute/Dimensions.hpp>

#include "base/Format.hpp"

#include <algorithm>
#include <span>

namespace ulna::compute
{
namespace
{

template <typename T>
std::string List(const Dimensions<T>& values)
{
    return ulna::Format("[{}]", Join(std::span(values.begin(), values.num_dimensions()), ","));
}

template <typename Result, typename T>
Result Product(const Dimensions<T>& values, std::size_t first, std::size_t last)
{
    // A zero anywhere decides the result, even if the factors before it overflow.
    if (std::count(values.begin() + first, values.begin() + last, T{0}) != 0)
        return 0;
    Result product = 1;
    for (std::size_t d = first; d < last; ++d)
    {
        if (__builtin_mul_overflow(product, values[d], &product))
        {
            Throw<InvalidArgumentException>("expected dimensions whose product is at most {}, but found {}",
                                            std::numeric_limits<Result>::max(), List(values));
        }
    }
    return product;
}

} // namespace

void detail::ThrowBadDimension(std::size_t found, std::size_t limit)
{
    Throw<InvalidArgumentException>("expected a dimension below {}, but found {}", limit, found);
}

void detail::ThrowBadValue(const std::string& found, std::int64_t lowest, std::uint64_t highest)
{
    Throw<InvalidArgumentException>("expected a value from {} to {}, but found {}", lowest, highest, found);
}

std::string detail::Describe(const TensorShape& shape) { return List(shape); }
std::string detail::Describe(const Coordinates& coordinates) { return List(coordinates); }
std::string detail::Describe(const Strides& strides) { return List(strides); }

template <typename T>
void Dimensions<T>::increment(std::size_t dimension, T step)
{
    T& entry = m_Values[Below(dimension, m_Count)];
    T sum = 0;
    if (__builtin_add_overflow(entry, step, &sum))
    {
        detail::ThrowBadValue(ulna::Format("{} + {}", entry, step), std::numeric_limits<T>::min(),
                              std::numeric_limits<T>::max());
    }
    entry = sum;
}

template <typename T>
void Dimensions<T>::collapse(std::size_t count, std::size_t first)
{
    if (first > MAX_DIMS || count > MAX_DIMS - first)
    {
        Throw<InvalidArgumentException>("expected to collapse within {} dimensions, but found {} from dimension {}",
                                        MAX_DIMS, count, first);
    }
    const std::size_t last = std::min(first + count, m_Count);
    if (first >= last)
        return;
    m_Values[first] = Product<T>(*this, first, last);
    for (std::size_t d = last - 1; d > first; --d)
        remove(d);
}

template <typename T>
void Dimensions<T>::remove(std::size_t dimension)
{
    if (dimension < m_Count)
    {
        std::shift_left(begin() + dimension, begin() + m_Count, 1);
        m_Values[--m_Count] = m_Unused;
    }
}

template <typename T>
bool Dimensions<T>::Equals(const Dimensions& other) const
{
    return std::equal(begin(), begin() + m_Count, other.begin(), other.begin() + other.m_Count);
}

// Fundamental types, because size_t and uint64_t are the same one on some platforms and not on others.
template class Dimensions<int>;
template class Dimensions<unsigned>;
template class Dimensions<unsigned long>;
template class Dimensions<unsigned long long>;

TensorShape& TensorShape::SetSize(std::size_t dimension, std::size_t size, bool applyDimCorrection,
                                  bool increaseDimUnit)
{
    Below(dimension, MAX_DIMS);
    FillUnused();
    Dimensions::set(dimension, size, increaseDimUnit);
    if (applyDimCorrection)
        DropTrailingOnes();
    return *this;
}

void TensorShape::set_num_dimensions(std::size_t count)
{
    Dimensions::set_num_dimensions(count);
    if (is_set())
        FillUnused();
}

void TensorShape::remove_dimension(std::size_t dimension, bool applyDimCorrection)
{
    remove(Below(dimension, m_Count));
    if (applyDimCorrection)
        DropTrailingOnes();
}

void TensorShape::shift_right(std::size_t step)
{
    if (step > MAX_DIMS - m_Count)
    {
        Throw<InvalidArgumentException>("expected at most {} dimensions, but found {} shifted by {}", MAX_DIMS,
                                        List(*this), step);
    }
    if (is_set())
    {
        std::rotate(begin(), end() - step, end());
        m_Count += step;
        DropTrailingOnes();
    }
}

TensorShape TensorShape::collapsed_from(std::size_t first) const
{
    TensorShape result = *this;
    result.collapse(MAX_DIMS - Below(first, MAX_DIMS + 1), first);
    return result;
}

std::uint64_t TensorShape::total_size() const { return Product<std::uint64_t>(*this, 0, MAX_DIMS); }

std::uint64_t TensorShape::total_size_upper(std::size_t dimension) const
{
    return Product<std::uint64_t>(*this, Below(dimension, MAX_DIMS), MAX_DIMS);
}

std::uint64_t TensorShape::total_size_lower(std::size_t dimension) const
{
    return Product<std::uint64_t>(*this, 0, Below(dimension, MAX_DIMS + 1));
}

TensorShape TensorShape::Broadcast(std::initializer_list<TensorShape> shapes)
{
    TensorShape result;
    for (const TensorShape& shape : shapes)
    {
        if (!result.is_set())
        {
            result = shape;
            continue;
        }
        for (std::size_t d = 0; d < MAX_DIMS && shape.is_set(); ++d)
        {
            if (result[d] == 1)
                result.set(d, shape[d]);
            else if (shape[d] != 1 && shape[d] != result[d])
                return {};
        }
    }
    return result;
}

void TensorShape::FillUnused() { std::fill(begin() + m_Count, end(), m_Unused); }

void TensorShape::DropTrailingOnes()
{
    while (m_Count > 1 && m_Values[m_Count - 1] == 1)
        --m_Count;
}

} // namespace ulna::compute
