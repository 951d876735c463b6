// Shapes, coordinates and strides of a physical layout. Dimension 0 is the innermost.
//
//     const ulna::compute::TensorShape shape(5, 3);    // 3 rows of 5 elements
//     const ulna::compute::Strides strides(4, 20);     // float32, with no padding
//     const ulna::compute::Coordinates position(1, 2); // column 1 of row 2
#pragma once

#include <ulna/Export.hpp>

#include "ulna/Exceptions.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <type_traits>

namespace ulna::compute
{

inline constexpr std::size_t MAX_DIMS = 8;

namespace detail
{
[[noreturn]] ULNA_API void ThrowBadDimension(std::size_t found, std::size_t limit);
[[noreturn]] ULNA_API void ThrowBadValue(const std::string& found, std::int64_t lowest, std::uint64_t highest);

template <typename... Values>
using IfNumbers = std::enable_if_t<(std::is_convertible_v<Values, double> && ...)>;

/// Callers mix int, unsigned and size_t freely. A plain cast would turn -1 into a huge size, so this refuses instead.
template <typename T, typename Value>
T Narrow(Value value)
{
    constexpr auto lowest = static_cast<std::int64_t>(std::numeric_limits<T>::min());
    constexpr auto highest = static_cast<std::uint64_t>(std::numeric_limits<T>::max());
    const auto number = +value;
    bool fits = false;
    if constexpr (std::is_floating_point_v<decltype(number)>)
    {
        fits = number >= static_cast<double>(lowest) && number < static_cast<double>(highest) + 1;
    }
    else
    {
        fits = number > 0 ? static_cast<std::uint64_t>(number) <= highest : static_cast<std::int64_t>(number) >= lowest;
    }
    if (!fits)
    {
        ThrowBadValue(std::to_string(number), lowest, highest);
    }
    return static_cast<T>(number);
}
} // namespace detail

/// Up to MAX_DIMS numbers, held in place. All MAX_DIMS entries can be read, whatever num_dimensions() is.
template <typename T>
class ULNA_API Dimensions
{
public:
    static constexpr std::size_t num_max_dimensions = MAX_DIMS;

    template <typename... Values, typename = detail::IfNumbers<Values...>>
    explicit Dimensions(Values... values) : m_Values{{detail::Narrow<T>(values)...}}, m_Count(sizeof...(values))
    {
        static_assert(sizeof...(values) <= MAX_DIMS, "a tensor has at most 8 dimensions");
    }

    /// num_dimensions() grows to include `dimension`, unless the value is 1 and `increaseDimUnit` is false.
    template <typename Value>
    void set(std::size_t dimension, Value value, bool increaseDimUnit = true)
    {
        const T entry = detail::Narrow<T>(value);
        (*this)[dimension] = entry;
        if (dimension >= m_Count && (increaseDimUnit || entry != 1))
        {
            m_Count = dimension + 1;
        }
    }

    T x() const { return m_Values[0]; }
    T y() const { return m_Values[1]; }
    T z() const { return m_Values[2]; }

    const T& operator[](std::size_t dimension) const { return m_Values[Below(dimension, MAX_DIMS)]; }
    /// Unlike set(), a write through this leaves num_dimensions() alone.
    T& operator[](std::size_t dimension) { return m_Values[Below(dimension, MAX_DIMS)]; }

    unsigned num_dimensions() const { return static_cast<unsigned>(m_Count); }
    void set_num_dimensions(std::size_t count) { m_Count = Below(count, MAX_DIMS + 1); }

    /// Adds `step` to a dimension that is in use.
    void increment(std::size_t dimension, T step = 1);
    /// Replaces `count` dimensions from `first` by their product, and moves the rest down.
    void collapse(std::size_t count, std::size_t first = 0);
    /// Replaces all dimensions from `first` by their product.
    void collapse_from(std::size_t first) { collapse(m_Count - Below(first, m_Count + 1), first); }
    /// Drops a dimension and moves the rest down. Does nothing if it is not in use.
    void remove(std::size_t dimension);

    /// These span all MAX_DIMS entries.
    auto begin() { return m_Values.begin(); }
    auto end() { return m_Values.end(); }
    auto begin() const { return m_Values.begin(); }
    auto end() const { return m_Values.end(); }
    auto cbegin() const { return m_Values.cbegin(); }
    auto cend() const { return m_Values.cend(); }

    /// Compares the dimensions in use only, so that a tensor's strides equal the `Strides(4, 20)` that one would write.
    friend bool operator==(const Dimensions& left, const Dimensions& right) { return left.Equals(right); }
    friend bool operator!=(const Dimensions& left, const Dimensions& right) { return !left.Equals(right); }

protected:
    ~Dimensions() = default;
    Dimensions(const Dimensions&) = default;
    Dimensions& operator=(const Dimensions&) = default;

    static std::size_t Below(std::size_t index, std::size_t limit)
    {
        if (index >= limit)
        {
            detail::ThrowBadDimension(index, limit);
        }
        return index;
    }

    std::array<T, MAX_DIMS> m_Values;
    std::size_t m_Count;
    /// What an entry becomes when its dimension is dropped.
    T m_Unused = 0;

private:
    bool Equals(const Dimensions& other) const;
};

/// A position, in elements. Negative entries reach into the padding.
class Coordinates : public Dimensions<int>
{
public:
    template <typename... Values, typename = detail::IfNumbers<Values...>>
    Coordinates(Values... values) : Dimensions(values...)
    {}
};

/// The distance in bytes from one element to the next, along each dimension.
class Strides : public Dimensions<std::uint64_t>
{
public:
    template <typename... Values, typename = detail::IfNumbers<Values...>>
    Strides(Values... values) : Dimensions(values...)
    {}
};

/// Sizes in elements. Dimensions past the last read as 1, and trailing ones are not counted: (4, 1, 1) has one
/// dimension. `TensorShape()` is *unset*, with every entry 0 and no elements; a scalar is `TensorShape(1)`.
class ULNA_API TensorShape : public Dimensions<std::size_t>
{
public:
    template <typename... Values, typename = detail::IfNumbers<Values...>>
    TensorShape(Values... values) : Dimensions(values...)
    {
        m_Unused = 1;
        if constexpr (sizeof...(values) > 0)
        {
            FillUnused();
            DropTrailingOnes();
        }
    }

    /// Without `applyDimCorrection`, trailing ones stay counted. A size of 0 keeps the other dimensions.
    template <typename Value>
    TensorShape& set(std::size_t dimension, Value value, bool applyDimCorrection = true, bool increaseDimUnit = true)
    {
        return SetSize(dimension, detail::Narrow<std::size_t>(value), applyDimCorrection, increaseDimUnit);
    }

    /// Dimensions from `count` on become 1.
    void set_num_dimensions(std::size_t count);
    /// Like remove(), but refuses a dimension that is not in use.
    void remove_dimension(std::size_t dimension, bool applyDimCorrection = true);
    /// Inserts `step` innermost dimensions of size 1.
    void shift_right(std::size_t step);
    TensorShape collapsed_from(std::size_t first) const;

    /// False for `TensorShape()`, true for a shape with a dimension of size 0; total_size() is 0 for both.
    bool is_set() const { return m_Count != 0 || m_Values[0] != 0; }

    /// The number of elements: in all, in `dimension` and above, and below `dimension`.
    std::uint64_t total_size() const;
    std::uint64_t total_size_upper(std::size_t dimension) const;
    std::uint64_t total_size_lower(std::size_t dimension) const;

    /// Sizes broadcast if they are equal or one is 1; unset shapes are passed over. Unset if they do not broadcast.
    template <typename... Shapes>
    static TensorShape broadcast_shape(const Shapes&... shapes)
    {
        return Broadcast({shapes...});
    }

private:
    static TensorShape Broadcast(std::initializer_list<TensorShape> shapes);
    TensorShape& SetSize(std::size_t dimension, std::size_t size, bool applyDimCorrection, bool increaseDimUnit);
    void FillUnused();
    void DropTrailingOnes();
};

namespace detail
{
/// "[5,3]", innermost first, for messages.
ULNA_API std::string Describe(const TensorShape& shape);
ULNA_API std::string Describe(const Coordinates& coordinates);
ULNA_API std::string Describe(const Strides& strides);
} // namespace detail

} // namespace ulna::compute
