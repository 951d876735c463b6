// The shape and the info of a tensor whose sizes are Dims. They mirror TensorShape and TensorInfo, and convert from
// those. Converting back pins every size, so code that knows only the concrete types specialises the model, and is
// right.
#pragma once

#include "internal/Dim.hpp"

#include <ulna/TensorInfo.hpp>

#include <algorithm>

namespace ulna::internal
{

class ULNA_API SymShape
{
public:
    SymShape() = default;
    SymShape(std::initializer_list<Dim> sizes) : SymShape(static_cast<unsigned>(sizes.size()), sizes.begin()) {}
    SymShape(unsigned numDimensions, const Dim* sizes);
    SymShape(const TensorShape& shape) : m_Rank(shape.GetNumDimensions()) { std::ranges::copy(shape, m_Sizes.begin()); }

    /// Pins every size.
    operator TensorShape() const;
    /// See Dim::Hint().
    TensorShape Hint() const;
    bool IsConstant() const
    {
        return std::all_of(begin(), end(), [](const Dim& size) { return size.IsConstant(); });
    }

    unsigned GetNumDimensions() const { return m_Rank; }
    /// Throws as TensorShape's does.
    Dim GetNumElements() const;
    /// The same at the hints. See Dim::Hint().
    std::uint64_t CountAtHints() const;
    /// Quicker than comparing GetNumElements() with 0.
    bool IsEmpty() const { return std::find(begin(), end(), 0) != end(); }

    const Dim& operator[](unsigned axis) const { return m_Sizes[Checked(axis)]; }
    Dim& operator[](unsigned axis) { return m_Sizes[Checked(axis)]; }
    const Dim* begin() const { return m_Sizes.data(); }
    const Dim* end() const { return m_Sizes.data() + m_Rank; }

    /// Throws as TensorShape's does.
    void Append(const Dim& size);

    /// Of shapes that differ, it guards only one difference, and none if they differ in a constant.
    bool operator==(const SymShape& other) const;
    bool operator==(const TensorShape& other) const { return *this == SymShape(other); }

private:
    unsigned Checked(unsigned axis) const
    {
        if (axis >= m_Rank)
            ThrowNoSuchAxis(axis);
        return axis;
    }
    [[noreturn]] void ThrowNoSuchAxis(unsigned axis) const;

    unsigned m_Rank = 0;
    std::array<Dim, MaxNumOfTensorDimensions> m_Sizes = {};
};

inline bool Same(const SymShape& a, const SymShape& b)
{
    return std::ranges::equal(a, b, [](const Dim& x, const Dim& y) { return Same(x, y); });
}

class SymInfo
{
public:
    SymInfo() = default;
    SymInfo(const SymShape& shape, DataType type, float scale = 1.0F, std::int32_t offset = 0)
        : m_Scalar(TensorShape(), type, scale, offset), m_Shape(shape)
    {}
    SymInfo(const TensorInfo& info) : m_Scalar(info), m_Shape(info.GetShape()) { m_Scalar.SetShape({}); }

    /// Pins every size.
    operator TensorInfo() const { return WithShape(m_Shape); }
    /// See Dim::Hint().
    TensorInfo Hint() const { return WithShape(m_Shape.Hint()); }
    /// The same type and quantization, with a concrete shape.
    TensorInfo WithShape(const TensorShape& shape) const
    {
        TensorInfo info = m_Scalar;
        info.SetShape(shape);
        return info;
    }

    const SymShape& GetShape() const { return m_Shape; }
    SymShape& GetShape() { return m_Shape; }
    void SetShape(const SymShape& shape) { m_Shape = shape; }
    unsigned GetNumDimensions() const { return m_Shape.GetNumDimensions(); }
    Dim GetNumElements() const { return m_Shape.GetNumElements(); }

    DataType GetDataType() const { return m_Scalar.GetDataType(); }
    void SetDataType(DataType type) { m_Scalar.SetDataType(type); }
    bool IsQuantized() const { return m_Scalar.IsQuantized(); }
    float GetQuantizationScale() const { return m_Scalar.GetQuantizationScale(); }
    float GetQuantizationScale(unsigned index) const { return m_Scalar.GetQuantizationScale(index); }
    void SetQuantizationScale(float scale) { m_Scalar.SetQuantizationScale(scale); }
    std::vector<float> GetQuantizationScales() const { return m_Scalar.GetQuantizationScales(); }
    void SetQuantizationScales(const std::vector<float>& scales) { m_Scalar.SetQuantizationScales(scales); }
    bool HasMultipleQuantizationScales() const { return m_Scalar.HasMultipleQuantizationScales(); }
    bool HasPerAxisQuantization() const { return m_Scalar.HasPerAxisQuantization(); }
    std::int32_t GetQuantizationOffset() const { return m_Scalar.GetQuantizationOffset(); }
    void SetQuantizationOffset(std::int32_t offset) { m_Scalar.SetQuantizationOffset(offset); }
    OptionalAxis GetQuantizationDim() const { return m_Scalar.GetQuantizationDim(); }
    void SetQuantizationDim(OptionalAxis dim) { m_Scalar.SetQuantizationDim(dim); }
    void SetConstant(bool isConstant = true) { m_Scalar.SetConstant(isConstant); }

    bool IsTypeSpaceMatch(const SymInfo& other) const { return m_Scalar.IsTypeSpaceMatch(other.m_Scalar); }
    bool operator==(const SymInfo& other) const { return m_Scalar == other.m_Scalar && m_Shape == other.m_Shape; }
    bool operator==(const TensorInfo& other) const { return *this == SymInfo(other); }
    friend bool Same(const SymInfo& a, const SymInfo& b)
    {
        return a.m_Scalar == b.m_Scalar && Same(a.m_Shape, b.m_Shape);
    }

private:
    TensorInfo m_Scalar; ///< All but the shape.
    SymShape m_Shape;
};

/// In the model's own symbols: "[1,length,384]".
ULNA_API std::string ToFormula(const SymShape& shape);

} // namespace ulna::internal

namespace ulna
{
using internal::SymInfo;
using internal::SymShape;
} // namespace ulna
