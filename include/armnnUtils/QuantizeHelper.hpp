// For code that is a template over the type of a tensor's elements: integers are quantized, and floats only converted.
#pragma once

#include <armnn/TypesUtils.hpp>
#include <armnn/utility/IgnoreUnused.hpp>
#include <armnn/utility/NumericCast.hpp>

#include <BFloat16.hpp>
#include <Half.hpp>

#include <initializer_list>
#include <iterator>
#include <vector>

namespace armnnUtils
{

template <typename T, bool IsQuantized = true>
struct SelectiveQuantizer
{
    static T Quantize(float value, float scale, std::int32_t offset)
    {
        return armnn::Quantize<T>(value, scale, offset);
    }
    static float Dequantize(T value, float scale, std::int32_t offset)
    {
        return armnn::Dequantize(value, scale, offset);
    }
};

template <typename T>
struct SelectiveQuantizer<T, false>
{
    static T Quantize(float value, float /*scale*/, std::int32_t /*offset*/) { return static_cast<T>(value); }
    static float Dequantize(T value, float /*scale*/, std::int32_t /*offset*/) { return static_cast<float>(value); }
};

template <typename T>
T SelectiveQuantize(float value, float scale, std::int32_t offset)
{
    return SelectiveQuantizer<T, armnn::IsQuantizedType<T>()>::Quantize(value, scale, offset);
}

template <typename T>
float SelectiveDequantize(T value, float scale, std::int32_t offset)
{
    return SelectiveQuantizer<T, armnn::IsQuantizedType<T>()>::Dequantize(value, scale, offset);
}

template <typename Iterator>
struct IsFloatingPointIterator : std::is_floating_point<typename std::iterator_traits<Iterator>::value_type>
{};

template <typename T, typename Iterator, typename = std::enable_if_t<IsFloatingPointIterator<Iterator>::value>>
std::vector<T> QuantizedVector(Iterator first, Iterator last, float scale, std::int32_t offset)
{
    std::vector<T> stored;
    std::transform(first, last, std::back_inserter(stored),
                   [=](auto value) { return SelectiveQuantize<T>(static_cast<float>(value), scale, offset); });
    return stored;
}

template <typename T>
std::vector<T> QuantizedVector(const std::vector<float>& values, float scale = 1.0F, std::int32_t offset = 0)
{
    return QuantizedVector<T>(values.begin(), values.end(), scale, offset);
}

template <typename T>
std::vector<T> QuantizedVector(std::initializer_list<float> values, float scale = 1.0F, std::int32_t offset = 0)
{
    return QuantizedVector<T>(values.begin(), values.end(), scale, offset);
}

} // namespace armnnUtils
