#pragma once

#include <ulna/Export.hpp>

#include "ulna/compute/ITensorInfo.hpp"

#include <optional>

namespace ulna::compute
{

/// The layout of a tensor that has its own allocation. Only quantization and a dimension state use the heap.
///
///     TensorInfo info(TensorShape(5, 3), 1, DataType::F32); // strides 4, 20; 60 bytes
///     info.extend_padding(PaddingSize(1));                  // strides 4, 28; offset 32; 140 bytes
class ULNA_API TensorInfo final : public ITensorInfo
{
public:
    /// No shape, type or channels; NCHW, resizable, with constant values.
    TensorInfo() = default;
    /// Takes everything as it stands. Made from a sub-tensor, it describes the same bytes of the parent's allocation.
    TensorInfo(const ITensorInfo& info);
    TensorInfo(Format format);
    TensorInfo(unsigned width, unsigned height, Format format);
    TensorInfo(const TensorShape& shape, Format format);
    TensorInfo(std::size_t numChannels, DataType type);
    TensorInfo(const TensorShape& shape, std::size_t numChannels, DataType type);
    TensorInfo(const TensorShape& shape, std::size_t numChannels, DataType type, DataLayout layout);
    TensorInfo(const TensorShape& shape, std::size_t numChannels, DataType type, QuantizationInfo quantization);

    /// Each init() replaces the shape, element type and valid region. These four keep the padding.
    void init(Format format);
    void init(const TensorShape& shape, Format format);
    void init(std::size_t numChannels, DataType type);
    void init(const TensorShape& shape, std::size_t numChannels, DataType type);

    /// Describes memory that someone else laid out, and clears the padding. Strides may be in any order, overlap or be
    /// 0, but each dimension larger than 1 needs one, and every element must end within `totalSize`.
    /// A new shape, element size or padding discards them; set_lock_paddings(true) prevents that.
    void init(const TensorShape& shape, Format format, const Strides& strides, std::uint64_t offsetFirstElement,
              std::uint64_t totalSize);
    void init(const TensorShape& shape, std::size_t numChannels, DataType type, const Strides& strides,
              std::uint64_t offsetFirstElement, std::uint64_t totalSize);

    /// init(), then auto_padding(). Returns total_size().
    std::uint64_t init_auto_padding(const TensorShape& shape, Format format);
    std::uint64_t init_auto_padding(const TensorShape& shape, std::size_t numChannels, DataType type);

    std::unique_ptr<ITensorInfo> clone() const override;

    DataType data_type() const override { return m_DataType; }
    ITensorInfo& set_data_type(DataType type) override;
    std::size_t num_channels() const override { return m_NumChannels; }
    ITensorInfo& set_num_channels(int numChannels) override;
    Format format() const override { return m_Format; }
    ITensorInfo& set_format(Format format) override;
    std::size_t element_size() const override { return data_size_from_type(m_DataType) * m_NumChannels; }
    const QuantizationInfo& quantization_info() const override { return m_Quantization; }
    ITensorInfo& set_quantization_info(const QuantizationInfo& quantization) override;
    DataLayout data_layout() const override { return m_DataLayout; }
    ITensorInfo& set_data_layout(const DataLayout& layout) override;

    const TensorShape& tensor_shape() const override { return m_Layout.shape; }
    ITensorInfo& set_tensor_shape(const TensorShape& shape) override;
    std::size_t num_dimensions() const override { return m_Layout.shape.num_dimensions(); }
    std::size_t dimension(std::size_t index) const override { return m_Layout.shape[index]; }
    std::size_t dimension(DataLayoutDimension name) const override;
    bool is_resizable() const override { return m_IsResizable; }
    ITensorInfo& set_is_resizable(bool isResizable) override;

    const TensorDimsState& tensor_dims_state() const override;
    ITensorInfo& set_tensor_dims_state(const TensorDimsState& state) override;
    bool is_dynamic() const override { return HasDynamicDimension(m_DimsState); }
    bool are_values_constant() const override { return m_AreValuesConstant; }
    ITensorInfo& set_are_values_constant(bool areConstant) override;

    PaddingSize padding() const override { return m_Layout.padding; }
    bool has_padding() const override { return !m_Layout.padding.empty(); }
    bool extend_padding(const PaddingSize& padding) override;
    bool auto_padding() override;
    ITensorInfo& reset_padding() override;
    bool lock_paddings() const override { return m_IsLocked; }
    ITensorInfo& set_lock_paddings(bool isLocked) override;

    const Strides& strides_in_bytes() const override { return m_Layout.strides; }
    std::uint64_t offset_first_element_in_bytes() const override { return m_Layout.offset; }
    std::int64_t offset_element_in_bytes(const Coordinates& position) const override;
    std::uint64_t total_size() const override { return m_Layout.size; }

    ValidRegion valid_region() const override { return m_ValidRegion; }
    void set_valid_region(const ValidRegion& region) override { m_ValidRegion = region; }

    Id id() const override { return m_Id; }
    ITensorInfo& set_id(Id id) override;

private:
    /// Everything that determines where an element's bytes are. A new layout is built separately and then adopted, so a
    /// refused call changes nothing.
    struct Layout
    {
        TensorShape shape;
        PaddingSize padding;
        Strides strides;
        std::uint64_t offset = 0;
        std::uint64_t size = 0;
    };

    /// Nothing if the size overflows.
    static std::optional<Layout> TryPack(const TensorShape& shape, std::size_t elementSize, const PaddingSize& padding);
    static Layout Pack(const TensorShape& shape, std::size_t elementSize, const PaddingSize& padding);
    static bool Same(const Layout& left, const Layout& right);

    /// The one place where a layout changes, and so where allocation and the lock are enforced.
    void Adopt(const Layout& layout);
    void Init(const Layout& layout, std::size_t numChannels, DataType type);
    void SetElement(std::size_t numChannels, DataType type);

    Layout m_Layout;
    ValidRegion m_ValidRegion;
    QuantizationInfo m_Quantization;
    TensorDimsState m_DimsState;
    std::size_t m_NumChannels = 0;
    DataType m_DataType = DataType::UNKNOWN;
    Format m_Format = Format::UNKNOWN;
    DataLayout m_DataLayout = DataLayout::NCHW;
    Id m_Id = invalid_tensor_id;
    bool m_IsResizable = true;
    bool m_IsLocked = false;
    bool m_AreValuesConstant = true;
};

ULNA_API bool operator==(const TensorInfo& left, const TensorInfo& right);
inline bool operator!=(const TensorInfo& left, const TensorInfo& right) { return !(left == right); }

} // namespace ulna::compute
