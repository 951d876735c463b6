// The shape, data type and quantization of a tensor. Its layout in memory is described by compute::ITensorInfo.
//
//     // Real values are 0.5 * (stored - 128).
//     const ulna::TensorInfo image({1, 224, 224, 3}, ulna::DataType::QAsymmU8, 0.5F, 128);
//     image.GetNumBytes(); // 150528
#pragma once

#include <ulna/Export.hpp>
#include <ulna/OptionalAxis.hpp>
#include <ulna/Types.hpp>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

namespace ulna
{

enum class Dimensionality
{
    NotSpecified, ///< Not even the rank is known.
    Specified,
    Scalar,
};

/// The sizes of a tensor's axes, outermost first. Rank 0 is a scalar, and a size may be 0.
///
///     ulna::TensorShape shape = {2, 3};
///     shape.Append(4);        // [2,3,4]
///     shape.GetNumElements(); // 24
class ULNA_API TensorShape
{
public:
    TensorShape() = default;
    TensorShape(std::initializer_list<unsigned> sizes);
    TensorShape(unsigned numDimensions, const unsigned* sizes);

    // A declared shape may leave its sizes, or its rank, to be inferred. An unspecified size reads as 0. Backends never
    // see one.
    /// As in Arm NN, Dimensionality::Scalar gives the shape [1].
    explicit TensorShape(Dimensionality dimensionality);
    /// Every size is 0 until it is set.
    explicit TensorShape(unsigned numDimensions, bool specified = true);
    TensorShape(unsigned numDimensions, const unsigned* sizes, const bool* specified);
    TensorShape(std::initializer_list<unsigned> sizes, std::initializer_list<bool> specified);
    Dimensionality GetDimensionality() const;
    bool GetDimensionSpecificity(unsigned axis) const { return !(m_OpenAxes >> Checked(axis) & 1U); }
    bool AreAllDimensionsSpecified() const { return !m_IsRankOpen && m_OpenAxes == 0; }
    bool IsAtLeastOneDimensionSpecified() const { return m_OpenAxes != (1U << m_Rank) - 1; }
    void SetNumDimensions(unsigned rank, bool specified = false) { *this = TensorShape(rank, specified); }
    void SetDimensionSize(unsigned axis, unsigned size);

    unsigned GetNumDimensions() const { return m_Rank; }
    /// Throws InvalidArgumentException past 2^56, which leaves room to count bytes and offsets in 64 bits. Of a
    /// declared shape it multiplies the sizes that are specified, and gives 0 if none is.
    std::uint64_t GetNumElements() const;

    unsigned operator[](unsigned axis) const { return m_Sizes[Checked(axis)]; }
    unsigned& operator[](unsigned axis) { return m_Sizes[Checked(axis)]; }
    const unsigned* begin() const { return m_Sizes.data(); }
    const unsigned* end() const { return m_Sizes.data() + m_Rank; }

    /// Adds an innermost dimension. Throws InvalidArgumentException if the rank or the size does not fit.
    void Append(std::int64_t size);

    bool operator==(const TensorShape& other) const { return m_Rank == other.m_Rank && m_Sizes == other.m_Sizes; }
    bool operator!=(const TensorShape& other) const { return !(*this == other); }

private:
    unsigned Checked(unsigned axis) const
    {
        if (axis >= m_Rank)
            ThrowNoSuchAxis(axis);
        return axis;
    }
    [[noreturn]] void ThrowNoSuchAxis(unsigned axis) const;

    std::array<unsigned, MaxNumOfTensorDimensions> m_Sizes{};
    unsigned m_Rank = 0;
    std::uint8_t m_OpenAxes = 0; ///< One bit for each.
    bool m_IsRankOpen = false;
    bool m_IsDeclaredScalar = false;
};

/// The bytes from one element to the next along each axis, outermost first. Entries past the rank are 0.
using ByteStrides = std::array<std::int64_t, MaxNumOfTensorDimensions>;

class ULNA_API TensorInfo
{
public:
    TensorInfo() = default;
    TensorInfo(const TensorShape& shape, DataType type, float scale = 1.0F, std::int32_t offset = 0,
               bool isConstant = false);
    TensorInfo(unsigned numDimensions, const unsigned* sizes, DataType type, float scale = 1.0F,
               std::int32_t offset = 0, bool isConstant = false);
    /// One scale for each index along `quantizationDim`.
    TensorInfo(const TensorShape& shape, DataType type, const std::vector<float>& scales, unsigned quantizationDim,
               bool isConstant = false);
    TensorInfo(unsigned numDimensions, const unsigned* sizes, DataType type, const std::vector<float>& scales,
               unsigned quantizationDim, bool isConstant = false)
        : TensorInfo(TensorShape(numDimensions, sizes), type, scales, quantizationDim, isConstant)
    {}

    const TensorShape& GetShape() const { return m_Shape; }
    TensorShape& GetShape() { return m_Shape; }
    void SetShape(const TensorShape& shape) { m_Shape = shape; }
    unsigned GetNumDimensions() const { return m_Shape.GetNumDimensions(); }
    std::uint64_t GetNumElements() const { return m_Shape.GetNumElements(); }
    std::uint64_t GetNumBytes() const;

    DataType GetDataType() const { return m_Type; }
    void SetDataType(DataType type) { m_Type = type; }

    bool IsQuantized() const { return IsQuantizedType(m_Type); }
    /// The first scale, if there are several.
    float GetQuantizationScale() const { return m_Scale; }
    /// The scale at `index` along the quantization dimension, or the only one.
    float GetQuantizationScale(unsigned index) const { return m_Scales ? m_Scales->at(index) : m_Scale; }
    void SetQuantizationScale(float scale);
    std::vector<float> GetQuantizationScales() const;
    void SetQuantizationScales(const std::vector<float>& scales);
    bool HasMultipleQuantizationScales() const { return m_Scales != nullptr; }
    bool HasPerAxisQuantization() const { return m_Scales || m_QuantizationDim; }
    std::int32_t GetQuantizationOffset() const { return m_Offset; }
    void SetQuantizationOffset(std::int32_t offset) { m_Offset = offset; }
    OptionalAxis GetQuantizationDim() const { return m_QuantizationDim; }
    void SetQuantizationDim(OptionalAxis dim) { m_QuantizationDim = dim; }

    bool IsConstant() const { return m_IsConstant; }
    void SetConstant(bool isConstant = true) { m_IsConstant = isConstant; }

    /// True if equal bytes stand for equal numbers in both: the same type and, if quantized, the same parameters.
    bool IsTypeSpaceMatch(const TensorInfo& other) const;
    bool operator==(const TensorInfo& other) const;
    bool operator!=(const TensorInfo& other) const { return !(*this == other); }

private:
    TensorShape m_Shape;
    DataType m_Type = DataType::Float32;
    float m_Scale = 1.0F;
    std::int32_t m_Offset = 0;
    bool m_IsConstant = false;
    OptionalAxis m_QuantizationDim;
    std::shared_ptr<const std::vector<float>> m_Scales; ///< Shared, since infos are copied often. Null for one scale.
};

/// "[1,224,224,3]"
ULNA_API std::string ToString(const TensorShape& shape);
/// "uint8 [1,224,224,3]"
ULNA_API std::string ToString(const TensorInfo& info);

} // namespace ulna
