#include <ulna/TensorInfo.hpp>

#include "base/Format.hpp"

#include <algorithm>
#include <limits>

namespace ulna
{

TensorShape::TensorShape(std::initializer_list<unsigned> sizes)
    : TensorShape(static_cast<unsigned>(sizes.size()), sizes.begin())
{}

TensorShape::TensorShape(unsigned numDimensions, const unsigned* sizes)
{
    if (numDimensions > 0 && !sizes)
        Throw<InvalidArgumentException>("a shape of rank {} needs its sizes, but got a null pointer", numDimensions);
    for (unsigned axis = 0; axis < numDimensions; ++axis)
        Append(sizes[axis]);
}

TensorShape::TensorShape(Dimensionality dimensionality)
    : m_IsRankOpen(dimensionality == Dimensionality::NotSpecified),
      m_IsDeclaredScalar(dimensionality == Dimensionality::Scalar)
{
    if (m_IsDeclaredScalar)
        Append(1);
}

TensorShape::TensorShape(unsigned numDimensions, bool specified)
{
    for (unsigned axis = 0; axis < numDimensions; ++axis)
        Append(0);
    m_OpenAxes = specified ? 0 : static_cast<std::uint8_t>((1U << m_Rank) - 1);
}

TensorShape::TensorShape(unsigned numDimensions, const unsigned* sizes, const bool* specified)
    : TensorShape(numDimensions, false)
{
    if (numDimensions > 0 && (!sizes || !specified))
        Throw<InvalidArgumentException>("a shape of rank {} needs as many sizes and flags", numDimensions);
    for (unsigned axis = 0; axis < numDimensions; ++axis)
    {
        if (specified[axis])
            SetDimensionSize(axis, sizes[axis]);
    }
}

TensorShape::TensorShape(std::initializer_list<unsigned> sizes, std::initializer_list<bool> specified)
    : TensorShape(static_cast<unsigned>(sizes.size()), sizes.begin(),
                  sizes.size() == specified.size() ? specified.begin() : nullptr)
{}

Dimensionality TensorShape::GetDimensionality() const
{
    if (m_IsDeclaredScalar && m_Rank == 1 && m_Sizes[0] == 1)
        return Dimensionality::Scalar;
    if (m_Rank > 0)
        return Dimensionality::Specified;
    return m_IsRankOpen ? Dimensionality::NotSpecified : Dimensionality::Scalar;
}

void TensorShape::SetDimensionSize(unsigned axis, unsigned size)
{
    (*this)[axis] = size;
    m_OpenAxes &= static_cast<std::uint8_t>(~(1U << axis));
}

void TensorShape::Append(std::int64_t size)
{
    if (m_Rank == MaxNumOfTensorDimensions)
        Throw<InvalidArgumentException>("a tensor has at most {} dimensions", MaxNumOfTensorDimensions);
    if (size < 0 || size > std::numeric_limits<unsigned>::max())
        Throw<InvalidArgumentException>("a dimension's size must be from 0 to 2^32 - 1, not {}", size);
    m_Sizes[m_Rank++] = static_cast<unsigned>(size);
}

std::uint64_t TensorShape::GetNumElements() const
{
    // Zero sizes count as 1 for the limit, so that the strides of an empty tensor cannot overflow either.
    constexpr std::uint64_t limit = std::uint64_t{1} << 56;
    std::uint64_t count = 1;
    bool empty = m_IsRankOpen || (m_Rank > 0 && !IsAtLeastOneDimensionSpecified());
    for (unsigned axis = 0; axis < m_Rank; ++axis)
    {
        const unsigned size = m_Sizes[axis];
        empty |= size == 0 && (m_OpenAxes >> axis & 1U) == 0;
        if (__builtin_mul_overflow(count, std::max(size, 1U), &count) || count > limit)
            Throw<InvalidArgumentException>("a tensor of shape {} is too large: the limit is 2^56 elements", *this);
    }
    return empty ? 0 : count;
}

void TensorShape::ThrowNoSuchAxis(unsigned axis) const
{
    Throw<InvalidArgumentException>("shape {} has no axis {}", *this, axis);
}

TensorInfo::TensorInfo(const TensorShape& shape, DataType type, float scale, std::int32_t offset, bool isConstant)
    : m_Shape(shape), m_Type(type), m_Scale(scale), m_Offset(offset), m_IsConstant(isConstant)
{}

TensorInfo::TensorInfo(unsigned numDimensions, const unsigned* sizes, DataType type, float scale, std::int32_t offset,
                       bool isConstant)
    : TensorInfo(TensorShape(numDimensions, sizes), type, scale, offset, isConstant)
{}

TensorInfo::TensorInfo(const TensorShape& shape, DataType type, const std::vector<float>& scales,
                       unsigned quantizationDim, bool isConstant)
    : m_Shape(shape), m_Type(type), m_IsConstant(isConstant), m_QuantizationDim(quantizationDim)
{
    SetQuantizationScales(scales);
}

std::uint64_t TensorInfo::GetNumBytes() const
{
    return m_Type == DataType::QSymmS4 ? (GetNumElements() + 1) / 2 : GetNumElements() * GetDataTypeSize(m_Type);
}

void TensorInfo::SetQuantizationScale(float scale)
{
    m_Scale = scale;
    m_Scales = nullptr;
}

std::vector<float> TensorInfo::GetQuantizationScales() const { return m_Scales ? *m_Scales : std::vector{m_Scale}; }

void TensorInfo::SetQuantizationScales(const std::vector<float>& scales)
{
    SetQuantizationScale(scales.empty() ? 1.0F : scales.front());
    if (scales.size() > 1)
        m_Scales = std::make_shared<const std::vector<float>>(scales);
}

bool TensorInfo::IsTypeSpaceMatch(const TensorInfo& other) const
{
    if (m_Type != other.m_Type || !IsQuantized())
        return m_Type == other.m_Type;
    if (m_Scales && other.m_Scales)
        return m_Offset == other.m_Offset && *m_Scales == *other.m_Scales;
    return m_Offset == other.m_Offset && m_Scale == other.m_Scale && m_Scales == other.m_Scales;
}

bool TensorInfo::operator==(const TensorInfo& other) const
{
    return m_Shape == other.m_Shape && IsTypeSpaceMatch(other) && m_QuantizationDim == other.m_QuantizationDim &&
           m_IsConstant == other.m_IsConstant;
}

std::string ToString(const TensorShape& shape) { return "[" + Join(shape, ",") + "]"; }
std::string ToString(const TensorInfo& info) { return Format("{} {}", info.GetDataType(), info.GetShape()); }

} // namespace ulna
