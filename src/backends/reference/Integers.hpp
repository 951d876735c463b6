// Handles integers and bools of any width as 64-bit values. Kernels compute in 64 bits and store the low bits, which
// gives the right wrap-around without a template for each type.
#pragma once

#include "backends/reference/Elements.hpp"
#include "backends/reference/Kernels.hpp"

namespace ulna::reference
{

/// Sign-extended if the type is signed. It is unsigned so that overflow is defined.
inline std::uint64_t LoadBits(const ConstTensor& tensor, std::int64_t offset)
{
    return static_cast<std::uint64_t>(LoadInteger(tensor, offset));
}

inline void StoreBits(const Tensor& tensor, std::int64_t offset, std::uint64_t bits)
{
    StoreInteger(tensor, offset, static_cast<std::int64_t>(bits));
}

/// A quantized element minus its zero point.
inline std::int64_t LoadCentered(const ConstTensor& tensor, std::int64_t offset)
{
    return LoadInteger(tensor, offset) - tensor.GetInfo().GetQuantizationOffset();
}

/// The least and the greatest value of an integer type, as LoadBits gives them.
struct IntegerRange
{
    explicit IntegerRange(DataType type)
    {
        VisitStorage(type, [&]<typename T>(T) {
            if constexpr (std::is_integral_v<T>)
            {
                least = static_cast<std::uint64_t>(+std::numeric_limits<T>::min());
                greatest = type == DataType::Boolean ? 1 : static_cast<std::uint64_t>(+std::numeric_limits<T>::max());
            }
        });
    }

    /// Counting up from the least value makes signed and unsigned types order alike.
    bool Less(std::uint64_t a, std::uint64_t b) const { return a - least < b - least; }
    bool IsNegative(std::uint64_t bits) const { return Less(bits, 0); }
    std::uint64_t Min(std::uint64_t a, std::uint64_t b) const { return Less(b, a) ? b : a; }
    std::uint64_t Max(std::uint64_t a, std::uint64_t b) const { return Less(a, b) ? b : a; }

    /// Truncates.
    std::uint64_t Divide(std::uint64_t a, std::uint64_t b) const
    {
        if (b == 0)
            throw RuntimeException("an integer is divided by zero");
        if (least == 0)
            return a / b;
        // The least int64 over -1 would trap.
        const auto divisor = static_cast<std::int64_t>(b);
        return divisor == -1 ? 0 - a : static_cast<std::uint64_t>(static_cast<std::int64_t>(a) / divisor);
    }

    std::uint64_t least = 0;
    std::uint64_t greatest = 0;
};

/// Whether arithmetic on the type is arithmetic on the real numbers that it stands for.
inline bool IsReal(DataType type) { return IsFloatType(type) || IsQuantizedType(type); }

} // namespace ulna::reference
