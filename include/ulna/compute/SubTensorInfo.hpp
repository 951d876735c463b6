#pragma once

#include <ulna/Export.hpp>

#include "ulna/compute/ITensorInfo.hpp"
#include "ulna/compute/TensorInfo.hpp"

namespace ulna::compute
{

/// A box inside a parent tensor. The parent may itself be a sub-tensor, and must outlive this one.
///
/// It has its own shape, origin, valid region and dimension state. Everything else is read from the parent at each
/// call, and written to the parent, so the view follows later changes to the parent's padding.
///
///     TensorInfo whole(TensorShape(5, 3), 1, DataType::F32);
///     SubTensorInfo part(&whole, TensorShape(2, 2), Coordinates(1, 1)); // strides 4, 20; offset 24
class ULNA_API SubTensorInfo final : public ITensorInfo
{
public:
    /// A placeholder to assign to. It refuses whatever needs a parent.
    SubTensorInfo() = default;
    /// The box must lie inside the parent, unless the parent has no shape yet or `extendParent` is true. In that last
    /// case set_tensor_shape(), though not this constructor, grows the parent to hold it.
    SubTensorInfo(ITensorInfo* parent, const TensorShape& shape, const Coordinates& coords, bool extendParent = false);

    /// The origin, in the direct parent.
    Coordinates coords() const { return m_Coords; }

    /// A TensorInfo for a tensor of its own, with this shape and the parent's padding. To keep the view's strides and
    /// offset instead, use `TensorInfo(view)`.
    std::unique_ptr<ITensorInfo> clone() const override;

    DataType data_type() const override { return Parent().data_type(); }
    ITensorInfo& set_data_type(DataType type) override;
    std::size_t num_channels() const override { return Parent().num_channels(); }
    ITensorInfo& set_num_channels(int numChannels) override;
    Format format() const override { return Parent().format(); }
    ITensorInfo& set_format(Format format) override;
    std::size_t element_size() const override { return Parent().element_size(); }
    const QuantizationInfo& quantization_info() const override { return Parent().quantization_info(); }
    ITensorInfo& set_quantization_info(const QuantizationInfo& quantization) override;
    DataLayout data_layout() const override { return Parent().data_layout(); }
    ITensorInfo& set_data_layout(const DataLayout& layout) override;

    const TensorShape& tensor_shape() const override { return m_Shape; }
    ITensorInfo& set_tensor_shape(const TensorShape& shape) override;
    std::size_t num_dimensions() const override { return m_Shape.num_dimensions(); }
    std::size_t dimension(std::size_t index) const override { return m_Shape[index]; }
    std::size_t dimension(DataLayoutDimension name) const override;
    bool is_resizable() const override { return Parent().is_resizable(); }
    ITensorInfo& set_is_resizable(bool isResizable) override;

    /// The parent's until this view is given one.
    const TensorDimsState& tensor_dims_state() const override;
    ITensorInfo& set_tensor_dims_state(const TensorDimsState& state) override;
    bool is_dynamic() const override;
    bool are_values_constant() const override { return Parent().are_values_constant(); }
    ITensorInfo& set_are_values_constant(bool areConstant) override;

    /// The padding surrounds the parent. Beside a narrower view lie the parent's other elements: do not write there.
    PaddingSize padding() const override { return Parent().padding(); }
    bool has_padding() const override { return Parent().has_padding(); }
    bool extend_padding(const PaddingSize& padding) override { return Parent().extend_padding(padding); }
    bool auto_padding() override { return Parent().auto_padding(); }
    ITensorInfo& reset_padding() override;
    bool lock_paddings() const override { return Parent().lock_paddings(); }
    ITensorInfo& set_lock_paddings(bool isLocked) override;

    const Strides& strides_in_bytes() const override { return Parent().strides_in_bytes(); }
    /// From the start of the outermost parent's allocation. Refuses if the parent no longer holds the box.
    std::uint64_t offset_first_element_in_bytes() const override;
    std::int64_t offset_element_in_bytes(const Coordinates& position) const override;
    /// That of the outermost parent's allocation.
    std::uint64_t total_size() const override { return Parent().total_size(); }

    ValidRegion valid_region() const override { return m_ValidRegion; }
    /// The anchor counts from this view's origin. The region must lie inside the parent's valid region.
    void set_valid_region(const ValidRegion& region) override;

    Id id() const override { return Parent().id(); }
    ITensorInfo& set_id(Id id) override;

private:
    ITensorInfo& Parent() const;
    void CheckFits(const TensorShape& shape) const;
    void GrowParent(const TensorShape& shape);

    ITensorInfo* m_Parent = nullptr;
    TensorShape m_Shape;
    Coordinates m_Coords;
    ValidRegion m_ValidRegion;
    TensorDimsState m_DimsState;
    bool m_ExtendParent = false;
};

} // namespace ulna::compute
