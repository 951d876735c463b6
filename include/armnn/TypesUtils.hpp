// Names for the enumerators, and arithmetic on quantized numbers.
#pragma once

#include <armnn/Tensor.hpp>
#include <armnn/Types.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>
#include <type_traits>

namespace ulna
{
inline std::ostream& operator<<(std::ostream& stream, const TensorShape& shape) { return stream << ToString(shape); }
} // namespace ulna

namespace armnn
{

namespace detail
{
template <typename Enum>
constexpr const char* NameOf(Enum value, std::initializer_list<const char*> names)
{
    const auto index = static_cast<std::size_t>(value);
    return index < names.size() ? names.begin()[index] : "Unknown";
}
} // namespace detail

constexpr const char* GetStatusAsCString(Status value)
{
    return detail::NameOf(value, {"Status::Success", "Status::Failure"});
}
constexpr const char* GetActivationFunctionAsCString(ActivationFunction value)
{
    return detail::NameOf(value, {"Sigmoid", "TanH", "Linear", "ReLu", "BoundedReLu", "SoftReLu", "LeakyReLu", "Abs",
                                  "Sqrt", "Square", "Elu", "HardSwish", "Gelu"});
}
constexpr const char* GetArgMinMaxFunctionAsCString(ArgMinMaxFunction value)
{
    return detail::NameOf(value, {"Min", "Max"});
}
constexpr const char* GetComparisonOperationAsCString(ComparisonOperation value)
{
    return detail::NameOf(value, {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "NotEqual"});
}
constexpr const char* GetLogicalBinaryOperationAsCString(LogicalBinaryOperation value)
{
    return detail::NameOf(value, {"LogicalAnd", "LogicalOr"});
}
constexpr const char* GetUnaryOperationAsCString(UnaryOperation value)
{
    return detail::NameOf(value, {"Abs", "Exp", "Sqrt", "Rsqrt", "Neg", "LogicalNot", "Log", "Sin", "Ceil"});
}
constexpr const char* GetBinaryOperationAsCString(BinaryOperation value)
{
    return detail::NameOf(value, {"Add", "Div", "Maximum", "Minimum", "Mul", "Sub", "SqDiff", "Power", "FloorDiv"});
}
constexpr const char* GetPoolingAlgorithmAsCString(PoolingAlgorithm value)
{
    return detail::NameOf(value, {"Max", "Average", "L2"});
}
constexpr const char* GetReduceOperationAsCString(ReduceOperation value)
{
    return detail::NameOf(value, {"Sum", "Max", "Mean", "Min", "Prod"});
}
constexpr const char* GetResizeMethodAsCString(ResizeMethod value)
{
    return detail::NameOf(value, {"Bilinear", "NearestNeighbour"});
}
constexpr const char* GetPaddingMethodAsCString(PaddingMethod value)
{
    return detail::NameOf(value, {"IgnoreValue", "Exclude"});
}
constexpr const char* GetPaddingModeAsCString(PaddingMode value)
{
    return detail::NameOf(value, {"Constant", "Reflect", "Symmetric"});
}
constexpr const char* GetNormalizationAlgorithmChannelAsCString(NormalizationAlgorithmChannel value)
{
    return detail::NameOf(value, {"Across", "Within"});
}
constexpr const char* GetNormalizationAlgorithmMethodAsCString(NormalizationAlgorithmMethod value)
{
    return detail::NameOf(value, {"LocalBrightness", "LocalContrast"});
}
constexpr const char* GetOutputShapeRoundingAsCString(OutputShapeRounding value)
{
    return detail::NameOf(value, {"Floor", "Ceiling"});
}
constexpr const char* GetFusedTypeAsCString(FusedKernelType value) { return detail::NameOf(value, {"AddMulAdd"}); }
constexpr const char* GetDataLayoutName(DataLayout value)
{
    return detail::NameOf(value, {"Unknown", "NCHW", "NHWC", "NDHWC", "NCDHW"});
}

inline std::ostream& operator<<(std::ostream& stream, Status status) { return stream << GetStatusAsCString(status); }

constexpr const char* GetMemBlockStrategyTypeName(MemBlockStrategyType value)
{
    return detail::NameOf(value, {"SingleAxisPacking", "MultiAxisPacking"});
}

constexpr bool StrEqual(const char* a, const char* b)
{
    for (; *a != '\0' && *a == *b; ++a)
        ++b;
    return *a == *b;
}

/// Undefined for any other text.
constexpr Compute ParseComputeDevice(const char* text)
{
    if (StrEqual(text, "CpuAcc"))
        return Compute::CpuAcc;
    if (StrEqual(text, "CpuRef"))
        return Compute::CpuRef;
    if (StrEqual(text, "TosaRef"))
        return Compute::TosaRef;
    return StrEqual(text, "GpuAcc") ? Compute::GpuAcc : Compute::Undefined;
}

using ulna::GetDataTypeName;
using ulna::GetDataTypeSize;
using ulna::IsQuantizedType;

template <typename T>
constexpr bool IsQuantizedType()
{
    return std::is_integral<T>::value;
}

constexpr bool IsQuantized8BitType(DataType type)
{
    return type == DataType::QAsymmU8 || type == DataType::QAsymmS8 || type == DataType::QSymmS8;
}

/// Rounds ties away from zero, and saturates.
template <typename Stored>
Stored Quantize(float value, float scale, std::int32_t offset)
{
    ConditionalThrow<InvalidArgumentException>(scale != 0 && !std::isnan(value), "cannot quantize NaN, or to scale 0");
    using Limits = std::numeric_limits<Stored>;
    const double level = static_cast<double>(std::round(value / scale)) + offset;
    return static_cast<Stored>(std::min<double>(std::max<double>(level, Limits::min()), Limits::max()));
}

template <typename Stored>
float Dequantize(Stored value, float scale, std::int32_t offset)
{
    return static_cast<float>(static_cast<std::int64_t>(value) - offset) * scale;
}

inline void VerifyTensorInfoDataType(const TensorInfo& info, DataType type)
{
    if (info.GetDataType() != type)
        throw Exception(std::string("expected ") + GetDataTypeName(type) + ", but got " + ToString(info));
}

} // namespace armnn

// For calls without a namespace, whose arguments have types that are Ulna's own.
namespace ulna
{
using armnn::GetDataLayoutName;
using armnn::VerifyTensorInfoDataType;
} // namespace ulna
