#include <ulna/compute/Types.hpp>

#include "base/Format.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace ulna::compute
{
namespace
{

struct TypeFacts
{
    DataType key;
    const char* name;
    std::size_t size;
};

constexpr auto typeFacts = std::to_array<TypeFacts>({
    {DataType::UNKNOWN, "UNKNOWN", 0},
    {DataType::U8, "U8", 1},
    {DataType::S8, "S8", 1},
    {DataType::QSYMM8, "QSYMM8", 1},
    {DataType::QASYMM8, "QASYMM8", 1},
    {DataType::QASYMM8_SIGNED, "QASYMM8_SIGNED", 1},
    {DataType::QSYMM8_PER_CHANNEL, "QSYMM8_PER_CHANNEL", 1},
    {DataType::U16, "U16", 2},
    {DataType::S16, "S16", 2},
    {DataType::QSYMM16, "QSYMM16", 2},
    {DataType::QASYMM16, "QASYMM16", 2},
    {DataType::U32, "U32", 4},
    {DataType::S32, "S32", 4},
    {DataType::U64, "U64", 8},
    {DataType::S64, "S64", 8},
    {DataType::BFLOAT16, "BFLOAT16", 2},
    {DataType::F16, "F16", 2},
    {DataType::F32, "F32", 4},
    {DataType::F64, "F64", 8},
    {DataType::SIZET, "SIZET", sizeof(std::size_t)},
});

struct FormatFacts
{
    Format key;
    const char* name;
    DataType type;
    std::size_t channels;
};

constexpr auto formatFacts = std::to_array<FormatFacts>({
    {Format::UNKNOWN, "UNKNOWN", DataType::UNKNOWN, 0},
    {Format::U8, "U8", DataType::U8, 1},
    {Format::S16, "S16", DataType::S16, 1},
    {Format::U16, "U16", DataType::U16, 1},
    {Format::S32, "S32", DataType::S32, 1},
    {Format::U32, "U32", DataType::U32, 1},
    {Format::S64, "S64", DataType::S64, 1},
    {Format::U64, "U64", DataType::U64, 1},
    {Format::BFLOAT16, "BFLOAT16", DataType::BFLOAT16, 1},
    {Format::F16, "F16", DataType::F16, 1},
    {Format::F32, "F32", DataType::F32, 1},
    {Format::UV88, "UV88", DataType::U8, 2},
    {Format::RGB888, "RGB888", DataType::U8, 3},
    {Format::RGBA8888, "RGBA8888", DataType::U8, 4},
    {Format::YUV444, "YUV444", DataType::UNKNOWN, 0},
    {Format::YUYV422, "YUYV422", DataType::U8, 2},
    {Format::NV12, "NV12", DataType::UNKNOWN, 0},
    {Format::NV21, "NV21", DataType::UNKNOWN, 0},
    {Format::IYUV, "IYUV", DataType::UNKNOWN, 0},
    {Format::UYVY422, "UYVY422", DataType::U8, 2},
});

struct LayoutFacts
{
    DataLayout key;
    const char* name;
    std::string_view innermostFirst;
};

constexpr auto layoutFacts = std::to_array<LayoutFacts>({
    {DataLayout::UNKNOWN, "UNKNOWN", ""},
    {DataLayout::NCHW, "NCHW", "WHCN"},
    {DataLayout::NHWC, "NHWC", "CWHN"},
    {DataLayout::NCDHW, "NCDHW", "WHDCN"},
    {DataLayout::NDHWC, "NDHWC", "CWHDN"},
});

struct DimensionFacts
{
    DataLayoutDimension key;
    const char* name;
    char letter;
};

constexpr auto dimensionFacts = std::to_array<DimensionFacts>({
    {DataLayoutDimension::CHANNEL, "CHANNEL", 'C'},
    {DataLayoutDimension::HEIGHT, "HEIGHT", 'H'},
    {DataLayoutDimension::WIDTH, "WIDTH", 'W'},
    {DataLayoutDimension::DEPTH, "DEPTH", 'D'},
    {DataLayoutDimension::BATCHES, "BATCHES", 'N'},
});

template <typename Facts, std::size_t count>
const Facts& Find(const std::array<Facts, count>& table, decltype(Facts::key) key)
{
    const auto found = std::find_if(table.begin(), table.end(), [key](const Facts& row) { return row.key == key; });
    if (found == table.end())
    {
        Throw<InvalidArgumentException>("expected an enumerator from {} to {}, but found the number {}",
                                        table.front().name, table.back().name, static_cast<int>(key));
    }
    return *found;
}

} // namespace

std::size_t data_size_from_type(DataType type) { return Find(typeFacts, type).size; }

DataType data_type_from_format(Format format)
{
    const FormatFacts& facts = Find(formatFacts, format);
    if (facts.type == DataType::UNKNOWN)
        Throw<InvalidArgumentException>("expected a format with one plane, but found {}", facts.name);
    return facts.type;
}

std::size_t num_channels_from_format(Format format) { return Find(formatFacts, format).channels; }

std::size_t get_data_layout_dimension_index(DataLayout layout, DataLayoutDimension dimension)
{
    const LayoutFacts& facts = Find(layoutFacts, layout);
    const DimensionFacts& wanted = Find(dimensionFacts, dimension);
    const std::size_t index = facts.innermostFirst.find(wanted.letter);
    if (index == std::string_view::npos)
    {
        Throw<InvalidArgumentException>("expected a data layout with a {} dimension, but found {}", wanted.name,
                                        facts.name);
    }
    return index;
}

std::string string_from_data_type(DataType type) { return Find(typeFacts, type).name; }
std::string string_from_format(Format format) { return Find(formatFacts, format).name; }
std::string string_from_data_layout(DataLayout layout) { return Find(layoutFacts, layout).name; }

UniformQuantizationInfo QuantizationInfo::uniform() const
{
    return {m_Scales.empty() ? 0.0F : m_Scales.front(), m_Offsets.empty() ? 0 : m_Offsets.front()};
}

BorderSize BorderSize::operator*(float scale) const
{
    const auto scaled = [scale](unsigned side) { return detail::Narrow<unsigned>(static_cast<float>(side) * scale); };
    return {scaled(top), scaled(right), scaled(bottom), scaled(left)};
}

void BorderSize::limit(const BorderSize& most)
{
    *this = {std::min(top, most.top), std::min(right, most.right), std::min(bottom, most.bottom),
             std::min(left, most.left)};
}

ValidRegion::ValidRegion(const Coordinates& itsAnchor, const TensorShape& itsShape)
    : ValidRegion(itsAnchor, itsShape, std::max(itsAnchor.num_dimensions(), itsShape.num_dimensions()))
{}

ValidRegion::ValidRegion(const Coordinates& itsAnchor, const TensorShape& itsShape, std::size_t numDimensions)
    : anchor(itsAnchor), shape(itsShape)
{
    if (numDimensions < anchor.num_dimensions() || numDimensions < shape.num_dimensions())
    {
        Throw<InvalidArgumentException>("expected a region of at most {} dimensions, but found {} at {}", numDimensions,
                                        detail::Describe(shape), detail::Describe(anchor));
    }
    anchor.set_num_dimensions(numDimensions);
}

int ValidRegion::end(unsigned dimension) const
{
    int result = 0;
    if (__builtin_add_overflow(anchor[dimension], shape[dimension], &result))
    {
        Throw<InvalidArgumentException>("expected a region whose end fits in an int, but found {} at {}",
                                        detail::Describe(shape), detail::Describe(anchor));
    }
    return result;
}

ValidRegion& ValidRegion::set(std::size_t dimension, int first, std::size_t size)
{
    anchor.set(dimension, first);
    shape.set(dimension, size);
    return *this;
}

} // namespace ulna::compute
