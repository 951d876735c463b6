#include <ulna/Types.hpp>

#include "base/Format.hpp"

#include <array>

namespace ulna
{
namespace
{

enum class Family
{
    Float,
    Quantized,
    Other,
};

struct TypeFacts
{
    const char* name;
    const char* storage;
    unsigned size;
    Family family;
};

const TypeFacts& FactsOf(DataType type)
{
    static constexpr auto facts = std::to_array<TypeFacts>({
        {"Float16", "float16", 2, Family::Float},    {"Float32", "float32", 4, Family::Float},
        {"QAsymmU8", "uint8", 1, Family::Quantized}, {"Signed32", "int32", 4, Family::Other},
        {"Boolean", "bool", 1, Family::Other},       {"QSymmS16", "int16", 2, Family::Quantized},
        {"QSymmS8", "int8", 1, Family::Quantized},   {"QAsymmS8", "int8", 1, Family::Quantized},
        {"BFloat16", "bfloat16", 2, Family::Float},  {"Signed64", "int64", 8, Family::Other},
        {"Signed8", "int8", 1, Family::Other},       {"Unsigned8", "uint8", 1, Family::Other},
        {"Signed16", "int16", 2, Family::Other},     {"Unsigned16", "uint16", 2, Family::Other},
        {"Unsigned32", "uint32", 4, Family::Other},  {"Unsigned64", "uint64", 8, Family::Other},
        {"Float64", "float64", 8, Family::Float},    {"Complex64", "complex64", 8, Family::Other},
        {"QSymmS4", "int4", 1, Family::Quantized},
    });
    const auto index = static_cast<std::size_t>(type);
    if (index >= facts.size())
        Throw<InvalidArgumentException>("{} is not a DataType", static_cast<int>(type));
    return facts[index];
}

} // namespace

unsigned GetDataTypeSize(DataType type) { return FactsOf(type).size; }
const char* GetDataTypeName(DataType type) { return FactsOf(type).name; }
const char* GetStorageName(DataType type) { return FactsOf(type).storage; }
bool IsQuantizedType(DataType type) { return FactsOf(type).family == Family::Quantized; }
bool IsFloatType(DataType type) { return FactsOf(type).family == Family::Float; }

const char* GetComputeDeviceAsCString(Compute compute)
{
    switch (compute)
    {
        case Compute::CpuRef: return "CpuRef";
        case Compute::CpuAcc: return "CpuAcc";
        case Compute::GpuAcc: return "GpuAcc";
        default: return "Unknown";
    }
}

} // namespace ulna
