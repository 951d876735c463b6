#include <ulna/compute/TensorInfo.hpp>

#include "base/Format.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

namespace ulna::compute
{
namespace
{

using detail::Describe;

/// Signed, so that any size is also a valid offset or pointer difference.
constexpr std::uint64_t maxBytes = std::numeric_limits<std::int64_t>::max();

/// a * b + c, or a value above maxBytes if that overflows. Sums built from it thus need one check, at the end.
std::uint64_t MultiplyAdd(std::uint64_t a, std::uint64_t b, std::uint64_t c = 0)
{
    std::uint64_t result = 0;
    const bool overflows = __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result);
    return overflows ? std::numeric_limits<std::uint64_t>::max() : result;
}

std::string Describe(const PaddingSize& padding)
{
    return ulna::Format("(top {}, right {}, bottom {}, left {})", padding.top, padding.right, padding.bottom,
                        padding.left);
}

void CheckChannels(auto numChannels)
{
    // The bound keeps the element size of the widest type within 32 bits.
    constexpr int maxChannels = 1 << 28;
    if (std::cmp_less(numChannels, 1) || std::cmp_greater(numChannels, maxChannels))
        Throw<InvalidArgumentException>("expected 1 to {} channels, but found {}", maxChannels, numChannels);
}

std::size_t ElementSize(std::size_t numChannels, DataType type)
{
    CheckChannels(numChannels);
    return numChannels * data_size_from_type(type);
}

PaddingSize Larger(const PaddingSize& a, const PaddingSize& b)
{
    return {std::max(a.top, b.top), std::max(a.right, b.right), std::max(a.bottom, b.bottom), std::max(a.left, b.left)};
}

PaddingSize AutoPadding(const TensorShape& shape)
{
    constexpr unsigned border = 4;
    constexpr unsigned vectorOverrun = 32;
    if (shape.num_dimensions() == 0)
        return {};
    const unsigned rows = shape.num_dimensions() > 1 ? border : 0;
    return {rows, border + vectorOverrun, rows, border};
}

/// Gives each dimension of size 1 that has no stride one that steps over all the dimensions below it.
Strides CompleteStrides(const TensorShape& shape, std::size_t elementSize, const Strides& given)
{
    Strides strides = given;
    std::uint64_t span = elementSize;
    for (std::size_t d = 0; d < MAX_DIMS; ++d)
    {
        if (d >= given.num_dimensions() && given[d] == 0)
        {
            if (shape[d] > 1)
            {
                Throw<InvalidArgumentException>("expected a stride for each dimension of {}, but found {}",
                                                Describe(shape), Describe(given));
            }
            strides[d] = std::min(span, maxBytes);
        }
        if (strides[d] > maxBytes)
            Throw<InvalidArgumentException>("expected strides of at most {} bytes, but found {}", maxBytes, strides[d]);
        span = std::max(span, MultiplyAdd(strides[d], shape[d]));
    }
    strides.set_num_dimensions(std::max(given.num_dimensions(), shape.num_dimensions()));
    return strides;
}

/// One past the last byte of the farthest element.
std::uint64_t EndOfElements(const TensorShape& shape, std::size_t elementSize, const Strides& strides,
                            std::uint64_t offset)
{
    if (std::find(shape.begin(), shape.end(), 0) != shape.end())
        return offset;
    std::uint64_t end = MultiplyAdd(1, elementSize, offset);
    for (std::size_t d = 0; d < MAX_DIMS; ++d)
        end = MultiplyAdd(shape[d] - 1, strides[d], end);
    return end;
}

} // namespace

TensorInfo::TensorInfo(const ITensorInfo& info)
    : m_Layout{info.tensor_shape(), info.padding(), info.strides_in_bytes(), info.offset_first_element_in_bytes(),
               info.total_size()},
      m_ValidRegion(info.valid_region()), m_Quantization(info.quantization_info()),
      m_DimsState(info.is_dynamic() ? info.tensor_dims_state() : TensorDimsState()), m_NumChannels(info.num_channels()),
      m_DataType(info.data_type()), m_Format(info.format()), m_DataLayout(info.data_layout()), m_Id(info.id()),
      m_IsResizable(info.is_resizable()), m_IsLocked(info.lock_paddings()),
      m_AreValuesConstant(info.are_values_constant())
{}

TensorInfo::TensorInfo(Format format) { init(format); }
TensorInfo::TensorInfo(unsigned width, unsigned height, Format format) { init(TensorShape(width, height), format); }
TensorInfo::TensorInfo(const TensorShape& shape, Format format) { init(shape, format); }
TensorInfo::TensorInfo(std::size_t numChannels, DataType type) { init(numChannels, type); }
TensorInfo::TensorInfo(const TensorShape& shape, std::size_t numChannels, DataType type)
{
    init(shape, numChannels, type);
}

TensorInfo::TensorInfo(const TensorShape& shape, std::size_t numChannels, DataType type, DataLayout layout)
    : m_DataLayout(layout)
{
    init(shape, numChannels, type);
}

TensorInfo::TensorInfo(const TensorShape& shape, std::size_t numChannels, DataType type, QuantizationInfo quantization)
    : m_Quantization(std::move(quantization))
{
    init(shape, numChannels, type);
}

void TensorInfo::init(Format format) { init(TensorShape(), format); }

void TensorInfo::init(const TensorShape& shape, Format format)
{
    init(shape, num_channels_from_format(format), data_type_from_format(format));
    m_Format = format;
}

void TensorInfo::init(std::size_t numChannels, DataType type) { init(TensorShape(), numChannels, type); }

void TensorInfo::init(const TensorShape& shape, std::size_t numChannels, DataType type)
{
    Init(Pack(shape, ElementSize(numChannels, type), m_Layout.padding), numChannels, type);
}

void TensorInfo::init(const TensorShape& shape, Format format, const Strides& strides, std::uint64_t offsetFirstElement,
                      std::uint64_t totalSize)
{
    init(shape, num_channels_from_format(format), data_type_from_format(format), strides, offsetFirstElement,
         totalSize);
    m_Format = format;
}

void TensorInfo::init(const TensorShape& shape, std::size_t numChannels, DataType type, const Strides& strides,
                      std::uint64_t offsetFirstElement, std::uint64_t totalSize)
{
    const std::size_t elementSize = ElementSize(numChannels, type);
    const Strides complete = CompleteStrides(shape, elementSize, strides);
    if (totalSize > maxBytes)
        Throw<InvalidArgumentException>("expected a total size of at most {} bytes, but found {}", maxBytes, totalSize);
    if (const std::uint64_t end = EndOfElements(shape, elementSize, complete, offsetFirstElement); end > totalSize)
    {
        Throw<InvalidArgumentException>(
            "expected a total size of at least {} bytes for shape {} with strides {} at offset {}, but "
            "found {}",
            end, Describe(shape), Describe(strides), offsetFirstElement, totalSize);
    }
    Init({shape, PaddingSize(), complete, offsetFirstElement, totalSize}, numChannels, type);
}

std::uint64_t TensorInfo::init_auto_padding(const TensorShape& shape, Format format)
{
    init_auto_padding(shape, num_channels_from_format(format), data_type_from_format(format));
    m_Format = format;
    return total_size();
}

std::uint64_t TensorInfo::init_auto_padding(const TensorShape& shape, std::size_t numChannels, DataType type)
{
    Init(Pack(shape, ElementSize(numChannels, type), Larger(m_Layout.padding, AutoPadding(shape))), numChannels, type);
    return total_size();
}

std::unique_ptr<ITensorInfo> TensorInfo::clone() const { return std::make_unique<TensorInfo>(*this); }

ITensorInfo& TensorInfo::set_data_type(DataType type)
{
    SetElement(m_NumChannels, type);
    return *this;
}

ITensorInfo& TensorInfo::set_num_channels(int numChannels)
{
    CheckChannels(numChannels);
    SetElement(static_cast<std::size_t>(numChannels), m_DataType);
    return *this;
}

ITensorInfo& TensorInfo::set_format(Format format)
{
    if (format != Format::UNKNOWN)
    {
        const DataType type = data_type_from_format(format);
        const std::size_t numChannels = num_channels_from_format(format);
        if (m_DataType != DataType::UNKNOWN && (type != m_DataType || numChannels != m_NumChannels))
        {
            Throw<InvalidArgumentException>("expected a format of {} x {}, but found {}, which is {} x {}",
                                            m_NumChannels, string_from_data_type(m_DataType),
                                            string_from_format(format), numChannels, string_from_data_type(type));
        }
        SetElement(numChannels, type);
    }
    m_Format = format;
    return *this;
}

ITensorInfo& TensorInfo::set_quantization_info(const QuantizationInfo& quantization)
{
    m_Quantization = quantization;
    return *this;
}

ITensorInfo& TensorInfo::set_data_layout(const DataLayout& layout)
{
    m_DataLayout = layout;
    return *this;
}

ITensorInfo& TensorInfo::set_tensor_shape(const TensorShape& shape)
{
    Adopt(Pack(shape, element_size(), m_Layout.padding));
    m_ValidRegion = ValidRegion(Coordinates(), m_Layout.shape);
    return *this;
}

std::size_t TensorInfo::dimension(DataLayoutDimension name) const
{
    return dimension(get_data_layout_dimension_index(m_DataLayout, name));
}

ITensorInfo& TensorInfo::set_is_resizable(bool isResizable)
{
    m_IsResizable = isResizable;
    return *this;
}

const ITensorInfo::TensorDimsState& TensorInfo::tensor_dims_state() const
{
    if (!m_DimsState.empty())
        return m_DimsState;
    // These are shared between tensors, so that creating a tensor allocates nothing.
    static const auto allStatic = [] {
        std::array<TensorDimsState, MAX_DIMS + 1> byRank;
        for (std::size_t rank = 0; rank < byRank.size(); ++rank)
            byRank[rank].assign(rank, get_static_state_value());
        return byRank;
    }();
    return allStatic[num_dimensions()];
}

ITensorInfo& TensorInfo::set_tensor_dims_state(const TensorDimsState& state)
{
    CheckDimsState(state);
    m_DimsState = state;
    return *this;
}

ITensorInfo& TensorInfo::set_are_values_constant(bool areConstant)
{
    m_AreValuesConstant = areConstant;
    return *this;
}

bool TensorInfo::extend_padding(const PaddingSize& padding)
{
    const PaddingSize grown = Larger(m_Layout.padding, padding);
    if (grown == m_Layout.padding)
        return false;
    Adopt(Pack(m_Layout.shape, element_size(), grown));
    return true;
}

bool TensorInfo::auto_padding() { return extend_padding(AutoPadding(m_Layout.shape)); }

ITensorInfo& TensorInfo::reset_padding()
{
    Adopt(Pack(m_Layout.shape, element_size(), PaddingSize()));
    return *this;
}

ITensorInfo& TensorInfo::set_lock_paddings(bool isLocked)
{
    m_IsLocked = isLocked;
    return *this;
}

std::int64_t TensorInfo::offset_element_in_bytes(const Coordinates& position) const
{
    return OffsetOfElement(position);
}

ITensorInfo& TensorInfo::set_id(Id id)
{
    m_Id = id;
    return *this;
}

std::optional<TensorInfo::Layout> TensorInfo::TryPack(const TensorShape& shape, std::size_t elementSize,
                                                      const PaddingSize& padding)
{
    Layout layout{shape, padding, Strides(), 0, 0};
    if (!shape.is_set())
        return layout;
    const std::array<std::uint64_t, MAX_DIMS> margins{std::uint64_t{padding.left} + padding.right,
                                                      std::uint64_t{padding.top} + padding.bottom};
    layout.size = elementSize;
    for (std::size_t d = 0; d < MAX_DIMS; ++d)
    {
        layout.strides[d] = layout.size;
        layout.size = MultiplyAdd(layout.size, shape[d], MultiplyAdd(layout.size, margins[d]));
        if (layout.size > maxBytes)
            return std::nullopt;
    }
    // Even a single row has a pitch, since it can have padding above it.
    layout.strides.set_num_dimensions(std::max(shape.num_dimensions(), 2U));
    layout.offset = padding.top * layout.strides[1] + padding.left * layout.strides[0];
    return layout.offset > maxBytes ? std::nullopt : std::optional(layout);
}

TensorInfo::Layout TensorInfo::Pack(const TensorShape& shape, std::size_t elementSize, const PaddingSize& padding)
{
    if (const std::optional<Layout> layout = TryPack(shape, elementSize, padding))
        return *layout;
    Throw<InvalidArgumentException>(
        "expected a tensor of at most {} bytes, but found shape {} of {}-byte elements with padding {}", maxBytes,
        Describe(shape), elementSize, Describe(padding));
}

bool TensorInfo::Same(const Layout& left, const Layout& right)
{
    return left.shape == right.shape && left.padding == right.padding && left.offset == right.offset &&
           left.size == right.size && std::equal(left.strides.begin(), left.strides.end(), right.strides.begin());
}

void TensorInfo::Adopt(const Layout& layout)
{
    const auto refuse = [&](const char* reason) {
        const auto describe = [](const Layout& it) {
            return ulna::Format("shape {} with strides {} and padding {}", Describe(it.shape), Describe(it.strides),
                                Describe(it.padding));
        };
        Throw<InvalidArgumentException>("{}: expected it to keep {}, but found a change to {}", reason,
                                        describe(m_Layout), describe(layout));
    };
    if (!m_IsResizable && !Same(layout, m_Layout))
        refuse("the tensor is not resizable");
    if (m_IsLocked && !Same(layout, m_Layout))
    {
        const std::optional<Layout> packed = TryPack(m_Layout.shape, element_size(), m_Layout.padding);
        const bool hasExplicitStrides = !packed || !Same(*packed, m_Layout);
        if (hasExplicitStrides || layout.padding != m_Layout.padding)
            refuse("the tensor's padding is locked");
    }
    m_Layout = layout;
}

void TensorInfo::Init(const Layout& layout, std::size_t numChannels, DataType type)
{
    Adopt(layout);
    m_ValidRegion = ValidRegion(Coordinates(), m_Layout.shape);
    m_NumChannels = numChannels;
    m_DataType = type;
    m_Format = Format::UNKNOWN;
}

void TensorInfo::SetElement(std::size_t numChannels, DataType type)
{
    if (const std::size_t elementSize = numChannels * data_size_from_type(type); elementSize != element_size())
        Adopt(Pack(m_Layout.shape, elementSize, m_Layout.padding));
    m_NumChannels = numChannels;
    m_DataType = type;
    m_Format = Format::UNKNOWN;
}

bool operator==(const TensorInfo& left, const TensorInfo& right)
{
    return left.data_type() == right.data_type() && left.num_channels() == right.num_channels() &&
           left.format() == right.format() && left.quantization_info() == right.quantization_info() &&
           left.data_layout() == right.data_layout() && left.tensor_shape() == right.tensor_shape() &&
           left.is_resizable() == right.is_resizable() && left.is_dynamic() == right.is_dynamic() &&
           (!left.is_dynamic() || left.tensor_dims_state() == right.tensor_dims_state()) &&
           left.are_values_constant() == right.are_values_constant() && left.padding() == right.padding() &&
           left.lock_paddings() == right.lock_paddings() && left.strides_in_bytes() == right.strides_in_bytes() &&
           left.offset_first_element_in_bytes() == right.offset_first_element_in_bytes() &&
           left.total_size() == right.total_size() && left.valid_region() == right.valid_region() &&
           left.id() == right.id();
}

} // namespace ulna::compute
