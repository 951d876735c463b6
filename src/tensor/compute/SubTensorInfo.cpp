#include <ulna/compute/SubTensorInfo.hpp>

#include "base/Format.hpp"

#include <algorithm>

namespace ulna::compute
{
namespace
{

using detail::Describe;

/// Whether `size` positions from `start` lie in [0, limit), with no sum that could overflow.
bool Within(std::int64_t start, std::size_t size, std::size_t limit)
{
    return start >= 0 && size <= limit && static_cast<std::uint64_t>(start) <= limit - size;
}

} // namespace

SubTensorInfo::SubTensorInfo(ITensorInfo* parent, const TensorShape& shape, const Coordinates& coords,
                             bool extendParent)
    : m_Parent(parent), m_Shape(shape), m_Coords(coords), m_ValidRegion(Coordinates(), shape),
      m_ExtendParent(extendParent)
{
    if (std::any_of(coords.begin(), coords.end(), [](int entry) { return entry < 0; }))
    {
        Throw<InvalidArgumentException>("expected a sub-tensor's origin to be 0 or more, but found {}",
                                        Describe(coords));
    }
    CheckFits(shape);
}

std::unique_ptr<ITensorInfo> SubTensorInfo::clone() const
{
    auto copy = std::make_unique<TensorInfo>(*this);
    copy->set_is_resizable(true).set_lock_paddings(false).set_tensor_shape(m_Shape);
    copy->set_is_resizable(is_resizable()).set_lock_paddings(lock_paddings()).set_valid_region(m_ValidRegion);
    return copy;
}

ITensorInfo& SubTensorInfo::set_tensor_shape(const TensorShape& shape)
{
    if (!is_resizable() && shape != m_Shape)
    {
        Throw<InvalidArgumentException>(
            "the sub-tensor is not resizable: expected it to keep shape {}, but found a change to {}",
            Describe(m_Shape), Describe(shape));
    }
    CheckFits(shape);
    if (m_ExtendParent && shape.is_set())
        GrowParent(shape);
    m_Shape = shape;
    m_ValidRegion = ValidRegion(Coordinates(), m_Shape);
    return *this;
}

std::size_t SubTensorInfo::dimension(DataLayoutDimension name) const
{
    return dimension(get_data_layout_dimension_index(data_layout(), name));
}

const ITensorInfo::TensorDimsState& SubTensorInfo::tensor_dims_state() const
{
    return m_DimsState.empty() ? Parent().tensor_dims_state() : m_DimsState;
}

ITensorInfo& SubTensorInfo::set_tensor_dims_state(const TensorDimsState& state)
{
    CheckDimsState(state);
    m_DimsState = state;
    return *this;
}

bool SubTensorInfo::is_dynamic() const
{
    return m_DimsState.empty() ? Parent().is_dynamic() : HasDynamicDimension(m_DimsState);
}

std::uint64_t SubTensorInfo::offset_first_element_in_bytes() const
{
    CheckFits(m_Shape);
    return static_cast<std::uint64_t>(OffsetIn(Parent(), m_Coords));
}

std::int64_t SubTensorInfo::offset_element_in_bytes(const Coordinates& position) const
{
    return OffsetOfElement(position);
}

void SubTensorInfo::set_valid_region(const ValidRegion& region)
{
    const ValidRegion outer = Parent().valid_region();
    const bool isEmpty = std::find(region.shape.begin(), region.shape.end(), 0) != region.shape.end();
    for (std::size_t d = 0; d < MAX_DIMS && !isEmpty && Parent().tensor_shape().is_set(); ++d)
    {
        if (!Within(std::int64_t{m_Coords[d]} + region.anchor[d] - outer.anchor[d], region.shape[d], outer.shape[d]))
        {
            Throw<InvalidArgumentException>(
                "expected a valid region inside the parent's, {} at {}, but found {} at {} of the sub-tensor at {}",
                Describe(outer.shape), Describe(outer.anchor), Describe(region.shape), Describe(region.anchor),
                Describe(m_Coords));
        }
    }
    m_ValidRegion = region;
}

ITensorInfo& SubTensorInfo::set_data_type(DataType type)
{
    Parent().set_data_type(type);
    return *this;
}

ITensorInfo& SubTensorInfo::set_num_channels(int numChannels)
{
    Parent().set_num_channels(numChannels);
    return *this;
}

ITensorInfo& SubTensorInfo::set_format(Format format)
{
    Parent().set_format(format);
    return *this;
}

ITensorInfo& SubTensorInfo::set_quantization_info(const QuantizationInfo& quantization)
{
    Parent().set_quantization_info(quantization);
    return *this;
}

ITensorInfo& SubTensorInfo::set_data_layout(const DataLayout& layout)
{
    Parent().set_data_layout(layout);
    return *this;
}

ITensorInfo& SubTensorInfo::set_is_resizable(bool isResizable)
{
    Parent().set_is_resizable(isResizable);
    return *this;
}

ITensorInfo& SubTensorInfo::set_are_values_constant(bool areConstant)
{
    Parent().set_are_values_constant(areConstant);
    return *this;
}

ITensorInfo& SubTensorInfo::reset_padding()
{
    Parent().reset_padding();
    return *this;
}

ITensorInfo& SubTensorInfo::set_lock_paddings(bool isLocked)
{
    Parent().set_lock_paddings(isLocked);
    return *this;
}

ITensorInfo& SubTensorInfo::set_id(Id id)
{
    Parent().set_id(id);
    return *this;
}

ITensorInfo& SubTensorInfo::Parent() const
{
    if (m_Parent == nullptr)
        throw InvalidArgumentException("expected a sub-tensor to have a parent, but found null");
    return *m_Parent;
}

void SubTensorInfo::CheckFits(const TensorShape& shape) const
{
    const TensorShape& outer = Parent().tensor_shape();
    if (m_ExtendParent || !outer.is_set())
        return;
    for (std::size_t d = 0; d < MAX_DIMS; ++d)
    {
        if (!Within(m_Coords[d], shape[d], outer[d]))
        {
            Throw<InvalidArgumentException>("expected a sub-tensor inside shape {}, but found {} at {}",
                                            Describe(outer), Describe(shape), Describe(m_Coords));
        }
    }
}

void SubTensorInfo::GrowParent(const TensorShape& shape)
{
    if (data_type() == DataType::UNKNOWN)
        throw InvalidArgumentException("expected the parent to have a data type before it grows, but found UNKNOWN");
    const TensorShape outer = Parent().tensor_shape();
    TensorShape grown = outer;
    for (std::size_t d = 0; d < MAX_DIMS; ++d)
    {
        std::size_t end = 0;
        if (__builtin_add_overflow(m_Coords[d], shape[d], &end))
        {
            Throw<InvalidArgumentException>("expected a sub-tensor whose end is a valid size, but found {} at {}",
                                            Describe(shape), Describe(m_Coords));
        }
        if (end > outer[d] || !outer.is_set())
            grown.set(d, end);
    }
    if (grown != outer)
        Parent().set_tensor_shape(grown);
}

} // namespace ulna::compute
