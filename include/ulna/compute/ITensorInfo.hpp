#pragma once

#include <ulna/Export.hpp>

#include "ulna/compute/Types.hpp"

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

namespace ulna::compute
{

/// How a tensor is laid out in memory. Dimension 0 is the innermost, which is the reverse of ulna::TensorShape.
/// TensorInfo and SubTensorInfo implement it, and have examples.
///
/// A call that is refused throws InvalidArgumentException and changes nothing. Every stride, offset and size fits in
/// int64_t.
class ULNA_API ITensorInfo
{
public:
    /// One entry for each dimension: get_static_state_value() or get_dynamic_state_value().
    using TensorDimsState = std::vector<int>;
    /// Identifies a tensor within a workload.
    using Id = std::int32_t;

    static constexpr Id invalid_tensor_id = 0;
    static constexpr std::int32_t get_dynamic_state_value() { return -1; }
    static constexpr std::int32_t get_static_state_value() { return 0; }

    virtual ~ITensorInfo() = default;
    /// A copy that shares nothing with this one.
    virtual std::unique_ptr<ITensorInfo> clone() const = 0;

    virtual DataType data_type() const = 0;
    /// Resets the format. The strides are recomputed only if the element size changes.
    virtual ITensorInfo& set_data_type(DataType type) = 0;
    virtual std::size_t num_channels() const = 0;
    /// Resets the format. The strides are recomputed only if the element size changes.
    virtual ITensorInfo& set_num_channels(int numChannels) = 0;
    virtual Format format() const = 0;
    /// Sets the type and channels if the type is unknown, and must match them otherwise. UNKNOWN clears the format.
    virtual ITensorInfo& set_format(Format format) = 0;
    /// The type's size times the channels.
    virtual std::size_t element_size() const = 0;
    virtual const QuantizationInfo& quantization_info() const = 0;
    virtual ITensorInfo& set_quantization_info(const QuantizationInfo& quantization) = 0;
    virtual DataLayout data_layout() const = 0;
    /// Names the dimensions; it does not reorder them.
    virtual ITensorInfo& set_data_layout(const DataLayout& layout) = 0;

    virtual const TensorShape& tensor_shape() const = 0;
    /// Recomputes the strides around the same padding, and makes the whole shape valid.
    virtual ITensorInfo& set_tensor_shape(const TensorShape& shape) = 0;
    virtual std::size_t num_dimensions() const = 0;
    virtual std::size_t dimension(std::size_t index) const = 0;
    virtual std::size_t dimension(DataLayoutDimension name) const = 0;
    /// False once memory is allocated. Whatever would change the shape, padding or strides is then refused.
    virtual bool is_resizable() const = 0;
    virtual ITensorInfo& set_is_resizable(bool isResizable) = 0;

    /// Every dimension is static until a state is set.
    virtual const TensorDimsState& tensor_dims_state() const = 0;
    virtual ITensorInfo& set_tensor_dims_state(const TensorDimsState& state) = 0;
    /// Whether any dimension is dynamic.
    virtual bool is_dynamic() const = 0;
    virtual bool are_values_constant() const = 0;
    virtual ITensorInfo& set_are_values_constant(bool areConstant) = 0;

    virtual PaddingSize padding() const = 0;
    /// Gaps between explicit strides are not padding: compare the strides to learn whether a tensor is dense.
    virtual bool has_padding() const = 0;
    /// Grows each side to at least that of `padding`. Returns whether the layout changed.
    virtual bool extend_padding(const PaddingSize& padding) = 0;
    /// Extends to 4 elements on each side and 32 more on the right, so that a vector loop may overrun its row.
    /// A tensor of one dimension gets none above or below. Returns whether the layout changed.
    virtual bool auto_padding() = 0;
    /// Makes the tensor dense.
    virtual ITensorInfo& reset_padding() = 0;
    /// While true, whatever would change the padding or discard explicit strides is refused.
    virtual bool lock_paddings() const = 0;
    virtual ITensorInfo& set_lock_paddings(bool isLocked) = 0;

    /// All MAX_DIMS entries are valid. Beyond the last dimension, each one steps over the whole tensor.
    virtual const Strides& strides_in_bytes() const = 0;
    virtual std::uint64_t offset_first_element_in_bytes() const = 0;
    /// From the start of the allocation. The position may lie outside the shape, so that it can address padding,
    /// but must be 0 past the last dimension.
    virtual std::int64_t offset_element_in_bytes(const Coordinates& position) const = 0;
    /// Bytes in the allocation, padding included.
    virtual std::uint64_t total_size() const = 0;

    virtual ValidRegion valid_region() const = 0;
    virtual void set_valid_region(const ValidRegion& region) = 0;

    /// The broadcast shape, and the intersection of the valid regions, in which a dimension of size 1 counts as valid
    /// all along if its one element is. Both are unset if the shapes do not broadcast.
    template <typename... Infos>
    static std::pair<TensorShape, ValidRegion> broadcast_shape_and_valid_region(const Infos&... infos)
    {
        const TensorShape shape = TensorShape::broadcast_shape(infos.tensor_shape()...);
        return {shape, IntersectValidRegions(shape, {&infos...})};
    }

    virtual Id id() const = 0;
    virtual ITensorInfo& set_id(Id id) = 0;
    bool has_valid_id() const { return id() != invalid_tensor_id; }

protected:
    ITensorInfo() = default;
    ITensorInfo(const ITensorInfo&) = default;
    ITensorInfo& operator=(const ITensorInfo&) = default;

    /// offset_element_in_bytes() for any implementation.
    std::int64_t OffsetOfElement(const Coordinates& position) const;
    /// The same for a position that may be anywhere, as the origin of an empty view can be.
    static std::int64_t OffsetIn(const ITensorInfo& info, const Coordinates& position);
    static void CheckDimsState(const TensorDimsState& state);
    static bool HasDynamicDimension(const TensorDimsState& state);

private:
    static ValidRegion IntersectValidRegions(const TensorShape& shape, std::initializer_list<const ITensorInfo*> infos);
};

} // namespace ulna::compute
