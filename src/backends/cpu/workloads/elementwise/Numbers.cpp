#include "backends/cpu/workloads/elementwise/Numbers.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace ulna::cpu
{
namespace
{

/// Calls visit(T{}) with the type's C++ type. False if it is not a number.
template <typename Visit>
bool VisitNumber(DataType type, const Visit& visit)
{
    using enum DataType;
    switch (type)
    {
        case Float32: visit(float{}); break;
        case Float64: visit(double{}); break;
        case Boolean: visit(bool{}); break;
        case Unsigned8: visit(std::uint8_t{}); break;
        case Signed8: visit(std::int8_t{}); break;
        case Unsigned16: visit(std::uint16_t{}); break;
        case Signed16: visit(std::int16_t{}); break;
        case Unsigned32: visit(std::uint32_t{}); break;
        case Signed32: visit(std::int32_t{}); break;
        case Signed64: visit(std::int64_t{}); break;
        default: return false;
    }
    return true;
}

template <typename Wide>
void WidenTo(DataType type, const std::byte* from, Size stride, Size count, Wide* to)
{
    VisitNumber(type, [=]<typename T>(T) {
        for (Size i = 0; i < count; ++i)
        {
            // A caller's Boolean may be any byte.
            std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> stored;
            std::memcpy(&stored, from + i * stride, sizeof stored);
            to[i] = static_cast<Wide>(+static_cast<T>(stored));
        }
    });
}

template <typename T, typename Wide>
T Cast(Wide value)
{
    if constexpr (std::is_floating_point_v<Wide> && std::is_integral_v<T> && !std::is_same_v<T, bool>)
    {
        using Limits = std::numeric_limits<T>;
        if (value >= static_cast<Wide>(Limits::max()))
            return Limits::max();
        return std::isnan(value) ? T{} : static_cast<T>(std::max(value, static_cast<Wide>(Limits::lowest())));
    }
    else
        return static_cast<T>(value);
}

template <typename Wide>
void NarrowFrom(const Wide* from, Size count, DataType type, std::byte* to, Size stride)
{
    VisitNumber(type, [=]<typename T>(T) {
        for (Size i = 0; i < count; ++i)
        {
            const T stored = Cast<T>(from[i]);
            std::memcpy(to + i * stride, &stored, sizeof stored);
        }
    });
}

} // namespace

bool IsNumber(DataType type)
{
    return VisitNumber(type, [](auto) {});
}

bool IsWhole(DataType type) { return IsNumber(type) && !IsFloatType(type); }

void Widen(DataType type, const std::byte* from, Size stride, Size count, double* to)
{
    WidenTo(type, from, stride, count, to);
}

void Widen(DataType type, const std::byte* from, Size stride, Size count, std::int64_t* to)
{
    WidenTo(type, from, stride, count, to);
}

void Narrow(const double* from, Size count, DataType type, std::byte* to, Size stride)
{
    NarrowFrom(from, count, type, to, stride);
}

void Narrow(const std::int64_t* from, Size count, DataType type, std::byte* to, Size stride)
{
    NarrowFrom(from, count, type, to, stride);
}

} // namespace ulna::cpu
