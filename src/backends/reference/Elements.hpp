// Single elements of dense tensors, whatever their type.
#pragma once

#include "base/Format.hpp"

#include <ulna/Tensor.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace ulna::reference
{

/// Calls visit(T{}) with the C++ type in which one element is stored: std::uint8_t for Boolean, and the bits as
/// std::uint16_t for Float16 and BFloat16. Throws UnimplementedException for Complex64 and QSymmS4.
template <typename Visit>
decltype(auto) VisitStorage(DataType type, const Visit& visit)
{
    using enum DataType;
    switch (type)
    {
        case Float32: return visit(float{});
        case Float64: return visit(double{});
        case Boolean:
        case QAsymmU8:
        case Unsigned8: return visit(std::uint8_t{});
        case QAsymmS8:
        case QSymmS8:
        case Signed8: return visit(std::int8_t{});
        case QSymmS16:
        case Signed16: return visit(std::int16_t{});
        case Float16:
        case BFloat16:
        case Unsigned16: return visit(std::uint16_t{});
        case Signed32: return visit(std::int32_t{});
        case Unsigned32: return visit(std::uint32_t{});
        case Signed64: return visit(std::int64_t{});
        case Unsigned64: return visit(std::uint64_t{});
        default: Throw<UnimplementedException>("it is not supported on {}", type);
    }
}

/// The stored number of an integer, Boolean or quantized element, with no offset taken off. A uint64 keeps its bits.
std::int64_t LoadInteger(const TensorInfo& info, const void* data, std::uint64_t offset);
/// Keeps the low bits of a plain integer, saturates a quantized one, and stores a Boolean as 0 or 1.
void StoreInteger(const Tensor& tensor, std::uint64_t offset, std::int64_t stored);

/// The number that an element of any type but Complex64 stands for.
double LoadReal(const TensorInfo& info, const void* data, std::uint64_t offset);
/// Rounds to nearest, ties to even, and saturates. NaN becomes 0 in a type that has none.
void StoreReal(const Tensor& tensor, std::uint64_t offset, double value);

template <typename AnyTensor>
std::int64_t LoadInteger(const AnyTensor& tensor, std::uint64_t offset)
{
    return LoadInteger(tensor.GetInfo(), tensor.GetMemoryArea(), offset);
}

template <typename AnyTensor>
double LoadReal(const AnyTensor& tensor, std::uint64_t offset)
{
    return LoadReal(tensor.GetInfo(), tensor.GetMemoryArea(), offset);
}

/// Quantizes `scaled`, a real value that has already been divided by the scale: it rounds to nearest even, adds the
/// zero point and saturates.
void StoreQuantized(const Tensor& tensor, std::uint64_t offset, double scaled);

/// The scale of a quantized element, which may depend on its place.
float ScaleAt(const TensorInfo& info, std::uint64_t offset);

/// The nearest value of an integer type to a whole number. NaN gives 0.
template <typename T>
T Saturate(double whole)
{
    using Numeric = std::numeric_limits<T>;
    if (whole >= static_cast<double>(Numeric::max()))
        return Numeric::max();
    return std::isnan(whole) ? T{} : static_cast<T>(std::max(whole, static_cast<double>(Numeric::lowest())));
}

} // namespace ulna::reference
