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
        {.name = "Float16", .storage = "float16", .size = 2, .family = Family::Float},
        {.name = "Float32", .storage = "float32", .size = 4, .family = Family::Float},
        {.name = "QAsymmU8", .storage = "uint8", .size = 1, .family = Family::Quantized},
        {.name = "Signed32", .storage = "int32", .size = 4, .family = Family::Other},
        {.name = "Boolean", .storage = "bool", .size = 1, .family = Family::Other},
        {.name = "QSymmS16", .storage = "int16", .size = 2, .family = Family::Quantized},
        {.name = "QSymmS8", .storage = "int8", .size = 1, .family = Family::Quantized},
        {.name = "QAsymmS8", .storage = "int8", .size = 1, .family = Family::Quantized},
        {.name = "BFloat16", .storage = "bfloat16", .size = 2, .family = Family::Float},
        {.name = "Signed64", .storage = "int64", .size = 8, .family = Family::Other},
        {.name = "Signed8", .storage = "int8", .size = 1, .family = Family::Other},
        {.name = "Unsigned8", .storage = "uint8", .size = 1, .family = Family::Other},
        {.name = "Signed16", .storage = "int16", .size = 2, .family = Family::Other},
        {.name = "Unsigned16", .storage = "uint16", .size = 2, .family = Family::Other},
        {.name = "Unsigned32", .storage = "uint32", .size = 4, .family = Family::Other},
        {.name = "Unsigned64", .storage = "uint64", .size = 8, .family = Family::Other},
        {.name = "Float64", .storage = "float64", .size = 8, .family = Family::Float},
        {.name = "Complex64", .storage = "complex64", .size = 8, .family = Family::Other},
        {.name = "QSymmS4", .storage = "int4", .size = 1, .family = Family::Quantized},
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
        case Compute::TosaRef: return "TosaRef";
        default: return "Unknown";
    }
}

} // namespace ulna
