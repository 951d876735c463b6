// The element types, formats, quantization and padding of a layout. The names are Arm Compute Library's.
#pragma once

#include <ulna/Export.hpp>

#include "ulna/compute/Dimensions.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace ulna::compute
{

enum class DataType
{
    UNKNOWN,
    U8,
    S8,
    QSYMM8,
    QASYMM8,
    QASYMM8_SIGNED,
    QSYMM8_PER_CHANNEL,
    U16,
    S16,
    QSYMM16,
    QASYMM16,
    U32,
    S32,
    U64,
    S64,
    BFLOAT16,
    F16,
    F32,
    F64,
    SIZET
};

/// Pixel formats. YUV444, NV12, NV21 and IYUV have several planes, so no single tensor can take them.
enum class Format
{
    UNKNOWN,
    U8,
    S16,
    U16,
    S32,
    U32,
    S64,
    U64,
    BFLOAT16,
    F16,
    F32,
    UV88,
    RGB888,
    RGBA8888,
    YUV444,
    YUYV422,
    NV12,
    NV21,
    IYUV,
    UYVY422
};

/// The letters are outermost first, so the last letter is dimension 0.
enum class DataLayout
{
    UNKNOWN,
    NCHW,
    NHWC,
    NCDHW,
    NDHWC
};

enum class DataLayoutDimension
{
    CHANNEL,
    HEIGHT,
    WIDTH,
    DEPTH,
    BATCHES
};

/// Bytes in one channel of one element; 0 for UNKNOWN.
ULNA_API std::size_t data_size_from_type(DataType type);
/// Refuses UNKNOWN and formats with several planes.
ULNA_API DataType data_type_from_format(Format format);
/// 0 for UNKNOWN and formats with several planes.
ULNA_API std::size_t num_channels_from_format(Format format);
/// Refuses a dimension that the layout lacks.
ULNA_API std::size_t get_data_layout_dimension_index(DataLayout layout, DataLayoutDimension dimension);

ULNA_API std::string string_from_data_type(DataType type);
ULNA_API std::string string_from_format(Format format);
ULNA_API std::string string_from_data_layout(DataLayout layout);

/// real = scale * (quantized - offset), for a whole tensor.
struct UniformQuantizationInfo
{
    UniformQuantizationInfo() = default;
    UniformQuantizationInfo(float itsScale, std::int32_t itsOffset) : scale(itsScale), offset(itsOffset) {}

    bool empty() const { return scale == 0 && offset == 0; }

    friend bool operator==(UniformQuantizationInfo left, UniformQuantizationInfo right)
    {
        return left.scale == right.scale && left.offset == right.offset;
    }
    friend bool operator!=(UniformQuantizationInfo left, UniformQuantizationInfo right) { return !(left == right); }

    float scale = 0;
    std::int32_t offset = 0;
};

/// One scale and offset for the tensor, or one for each channel. Symmetric quantization has no offsets.
class ULNA_API QuantizationInfo
{
public:
    QuantizationInfo() = default;
    QuantizationInfo(float scale) : m_Scales{scale} {}
    QuantizationInfo(float scale, int offset, bool isDynamic = false)
        : m_Scales{scale}, m_Offsets{offset}, m_IsDynamic(isDynamic)
    {}
    QuantizationInfo(std::vector<float> scales) : m_Scales(std::move(scales)) {}
    QuantizationInfo(std::vector<float> scales, std::vector<std::int32_t> offsets, bool isDynamic = false)
        : m_Scales(std::move(scales)), m_Offsets(std::move(offsets)), m_IsDynamic(isDynamic)
    {}

    const std::vector<float>& scale() const { return m_Scales; }
    const std::vector<std::int32_t>& offset() const { return m_Offsets; }
    /// Whether the values may change after a workload is configured. Equality ignores it.
    bool is_dynamic() const { return m_IsDynamic; }
    bool empty() const { return m_Scales.empty() && m_Offsets.empty(); }
    /// The first scale and offset, with 0 for one that is missing.
    UniformQuantizationInfo uniform() const;

    friend bool operator==(const QuantizationInfo& left, const QuantizationInfo& right)
    {
        return left.m_Scales == right.m_Scales && left.m_Offsets == right.m_Offsets;
    }
    friend bool operator!=(const QuantizationInfo& left, const QuantizationInfo& right) { return !(left == right); }

private:
    std::vector<float> m_Scales;
    std::vector<std::int32_t> m_Offsets;
    bool m_IsDynamic = false;
};

/// Elements around a plane: left and right along dimension 0, top and bottom along dimension 1.
struct ULNA_API BorderSize
{
    constexpr BorderSize() = default;
    explicit constexpr BorderSize(unsigned all) : BorderSize(all, all) {}
    constexpr BorderSize(unsigned topBottom, unsigned leftRight)
        : BorderSize(topBottom, leftRight, topBottom, leftRight)
    {}
    constexpr BorderSize(unsigned atTop, unsigned atRight, unsigned atBottom, unsigned atLeft)
        : top(atTop), right(atRight), bottom(atBottom), left(atLeft)
    {}

    constexpr bool empty() const { return uniform() && top == 0; }
    constexpr bool uniform() const { return top == bottom && left == right && top == left; }

    /// Scales each side, rounding down.
    BorderSize& operator*=(float scale) { return *this = *this * scale; }
    BorderSize operator*(float scale) const;
    /// Shrinks each side to at most that of `most`.
    void limit(const BorderSize& most);

    friend constexpr bool operator==(const BorderSize& a, const BorderSize& b)
    {
        return a.top == b.top && a.right == b.right && a.bottom == b.bottom && a.left == b.left;
    }
    friend constexpr bool operator!=(const BorderSize& a, const BorderSize& b) { return !(a == b); }

    unsigned top = 0;
    unsigned right = 0;
    unsigned bottom = 0;
    unsigned left = 0;
};

using PaddingSize = BorderSize;

/// The box within which a tensor's values are defined.
struct ULNA_API ValidRegion
{
    ValidRegion() = default;
    /// The anchor is given at least as many dimensions as the shape has.
    ValidRegion(const Coordinates& itsAnchor, const TensorShape& itsShape);
    /// The anchor is given `numDimensions`, which may not be fewer than it or the shape has.
    ValidRegion(const Coordinates& itsAnchor, const TensorShape& itsShape, std::size_t numDimensions);

    int start(unsigned dimension) const { return anchor[dimension]; }
    /// One past the last valid position.
    int end(unsigned dimension) const;
    ValidRegion& set(std::size_t dimension, int first, std::size_t size);

    friend bool operator==(const ValidRegion& left, const ValidRegion& right)
    {
        return left.anchor == right.anchor && left.shape == right.shape;
    }
    friend bool operator!=(const ValidRegion& left, const ValidRegion& right) { return !(left == right); }

    Coordinates anchor;
    TensorShape shape;
};

} // namespace ulna::compute
