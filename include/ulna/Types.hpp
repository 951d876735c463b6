// The small value types that programs and backends share. Their names and numbers are Arm NN's.
#pragma once

#include <ulna/Export.hpp>

#include <cstdint>
#include <string>
#include <utility>

namespace ulna
{

constexpr unsigned MaxNumOfTensorDimensions = 8;

/// Append-only. A `Q` type stands for `scale * (stored - offset)`; the other integers stand for themselves.
enum class DataType
{
    Float16,
    Float32,
    QAsymmU8,
    Signed32,
    Boolean,
    QSymmS16,
    QSymmS8,
    QAsymmS8,
    BFloat16,
    Signed64,
    Signed8,
    Unsigned8,
    Signed16,
    Unsigned16,
    Unsigned32,
    Unsigned64,
    Float64,
    Complex64,
    QSymmS4, ///< Weights only: two to a byte, the first in the low half.

    // Arm NN's older names.
    QuantisedAsymm8 = QAsymmU8,
    QuantisedSymm16 = QSymmS16,
    QuantizedSymm8PerAxis = QSymmS8,
};

/// Bytes per element, rounded up for QSymmS4.
ULNA_API unsigned GetDataTypeSize(DataType type);
/// The enumerator's name: "QAsymmU8".
ULNA_API const char* GetDataTypeName(DataType type);
/// How the elements are stored, in NumPy's words: "uint8".
ULNA_API const char* GetStorageName(DataType type);
ULNA_API bool IsQuantizedType(DataType type);
ULNA_API bool IsFloatType(DataType type);

enum class DataLayout
{
    NCHW = 1,
    NHWC = 2,
    NDHWC = 3,
    NCDHW = 4,
};

/// Where a caller's buffer comes from. For DmaBuf, the `memory` argument of any call points to the `int` file
/// descriptor.
enum class MemorySource : std::uint32_t
{
    Undefined = 0,
    Malloc = 1,
    DmaBuf = 2,
    DmaBufProtected = 4,
    Gralloc = 8,
};

using MemorySourceFlags = unsigned;

constexpr MemorySourceFlags Combine() { return 0; }

template <typename Source, typename... Others>
constexpr MemorySourceFlags Combine(Source source, Others... others)
{
    return static_cast<MemorySourceFlags>(source) | Combine(others...);
}

constexpr bool CheckFlag(MemorySourceFlags flags, MemorySource source) { return (flags & Combine(source)) != 0; }

enum class Compute
{
    Undefined,
    CpuRef,
    CpuAcc,
    GpuAcc,
    TosaRef,
};

ULNA_API const char* GetComputeDeviceAsCString(Compute compute);

class BackendId
{
public:
    BackendId() : BackendId(Compute::Undefined) {}
    BackendId(std::string id) : m_Id(std::move(id)) {}
    BackendId(const char* id) : m_Id(id) {}
    BackendId(Compute compute) : m_Id(GetComputeDeviceAsCString(compute)) {}

    const std::string& Get() const { return m_Id; }
    operator std::string() const { return m_Id; }

    bool IsCpuRef() const { return *this == Compute::CpuRef; }
    bool IsCpuAcc() const { return *this == Compute::CpuAcc; }
    bool IsGpuAcc() const { return *this == Compute::GpuAcc; }
    bool IsUndefined() const { return *this == Compute::Undefined; }
    bool IsEmpty() const { return m_Id.empty(); }

    friend bool operator==(const BackendId& a, const BackendId& b) { return a.m_Id == b.m_Id; }
    friend bool operator!=(const BackendId& a, const BackendId& b) { return a.m_Id != b.m_Id; }
    friend bool operator<(const BackendId& a, const BackendId& b) { return a.m_Id < b.m_Id; }

private:
    std::string m_Id;
};

/// Identifies one workload, uniquely within the process.
using LayerGuid = std::uint64_t;

} // namespace ulna
