// The forms in which an operator can appear: what its data is, and how its weights are stored.
#pragma once

#include <ulna/Types.hpp>

#include <cstdint>

namespace ulna::tflite
{

/// A set of forms. An operator's form is the type of its main input, unless its weights make it one of the last two.
enum class Takes : std::uint32_t
{
    Float32 = 1U << 0,
    Float16 = 1U << 1,
    BFloat16 = 1U << 2,
    Float64 = 1U << 3,
    Complex64 = 1U << 4,
    Bool = 1U << 5,
    // Integers that stand for themselves.
    Int8 = 1U << 6,
    Int16 = 1U << 7,
    Int32 = 1U << 8,
    Int64 = 1U << 9,
    UInt8 = 1U << 10,
    UInt16 = 1U << 11,
    UInt32 = 1U << 12,
    UInt64 = 1U << 13,
    // Integers with a scale.
    QUInt8 = 1U << 14,
    QInt8 = 1U << 15,
    QInt16 = 1U << 16,
    DynamicRange = 1U << 17, ///< Float32 data, and another input that is quantized.
    Int4Weights = 1U << 18,  ///< Any input is int4.
    /// Not a form: it says that the operator handles tensors whose zero points differ by channel.
    ChannelZeroPoints = 1U << 19,
    /// Nor is this: the operator takes constants that are quantized in blocks, and its lowering gets them as float32.
    BlockWeights = 1U << 20,

    Quantized = QUInt8 | QInt8 | QInt16,
    Integers = Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64,
    AnyType = Float32 | Float16 | BFloat16 | Float64 | Complex64 | Bool | Integers | Quantized,
};

constexpr Takes operator|(Takes a, Takes b)
{
    return static_cast<Takes>(static_cast<std::uint32_t>(a) | static_cast<std::uint32_t>(b));
}

constexpr bool Includes(Takes set, Takes forms) { return (set | forms) == set; }

/// The index of the input whose type decides the form. If an operator has no such input, its first output decides.
enum class MainInput : std::uint8_t
{
};

struct FileOperator;
struct FileSubgraph;
struct FileTensor;

/// The tensor's type, but a quantized one for the plain integers that have a zero point for each channel.
DataType GetQuantizedType(const FileTensor& tensor);

/// Exactly one form.
Takes FindForm(const FileSubgraph& graph, const FileOperator& op, MainInput main);

/// For one form: "int32", "quantized int8", "dynamic-range".
const char* GetFormName(Takes form);

} // namespace ulna::tflite
