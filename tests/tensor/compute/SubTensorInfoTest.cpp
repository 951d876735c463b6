#include "arm_compute/core/SubTensorInfo.h"

#include <gtest/gtest.h>

namespace arm_compute
{
namespace
{

using ulna::InvalidArgumentException;

struct ComputeSubTensorInfo : testing::Test
{
    TensorInfo parent{TensorShape(5, 3), 1, DataType::F32};
    SubTensorInfo part{&parent, TensorShape(2, 2), Coordinates(1, 1)};
};

TEST_F(ComputeSubTensorInfo, HasItsOwnShapeAndItsParentsBytes)
{
    EXPECT_EQ(part.coords(), Coordinates(1, 1));
    EXPECT_EQ(part.tensor_shape(), TensorShape(2, 2));
    EXPECT_EQ(part.num_dimensions(), 2U);
    EXPECT_EQ(part.dimension(0), 2U);
    EXPECT_EQ(part.dimension(DataLayoutDimension::HEIGHT), 2U);
    EXPECT_EQ(part.strides_in_bytes(), Strides(4, 20));
    EXPECT_EQ(part.offset_first_element_in_bytes(), 24U);
    EXPECT_EQ(part.offset_element_in_bytes(Coordinates(1, 1)), 48);
    EXPECT_THROW(part.offset_element_in_bytes(Coordinates(0, 0, 1)), InvalidArgumentException);
    EXPECT_EQ(part.total_size(), 60U);
}

TEST_F(ComputeSubTensorInfo, NestedViewsFollowLaterPadding)
{
    SubTensorInfo row(&part, TensorShape(2), Coordinates(0, 1));
    const SubTensorInfo element(&row, TensorShape(1), Coordinates(1));
    EXPECT_EQ(element.offset_first_element_in_bytes(), 48U);
    parent.extend_padding(PaddingSize(1));
    EXPECT_EQ(part.offset_first_element_in_bytes(), 64U);
    EXPECT_EQ(element.offset_first_element_in_bytes(), 96U);
    EXPECT_EQ(element.strides_in_bytes(), Strides(4, 28));
}

TEST_F(ComputeSubTensorInfo, ForwardsPadding)
{
    EXPECT_TRUE(part.extend_padding(PaddingSize(1)));
    EXPECT_EQ(parent.padding(), PaddingSize(1));
    EXPECT_TRUE(part.auto_padding());
    EXPECT_EQ(part.padding(), PaddingSize(4, 36, 4, 4));
    EXPECT_TRUE(part.has_padding());
    EXPECT_TRUE(part.reset_padding().set_lock_paddings(true).lock_paddings());
    EXPECT_TRUE(parent.lock_paddings());
    EXPECT_THROW(part.extend_padding(PaddingSize(1)), InvalidArgumentException);
    EXPECT_FALSE(parent.has_padding());
}

TEST_F(ComputeSubTensorInfo, ForwardsOtherProperties)
{
    ITensorInfo& result = part.set_data_type(DataType::U8).set_num_channels(3).set_format(Format::RGB888);
    EXPECT_EQ(&result, &part);
    part.set_quantization_info({2, 3}).set_data_layout(DataLayout::NHWC).set_are_values_constant(false);
    part.set_id(7).set_is_resizable(false);
    for (const ITensorInfo* info : std::initializer_list<ITensorInfo*>{&parent, &part})
    {
        EXPECT_EQ(info->data_type(), DataType::U8);
        EXPECT_EQ(info->num_channels(), 3U);
        EXPECT_EQ(info->element_size(), 3U);
        EXPECT_EQ(info->format(), Format::RGB888);
        EXPECT_EQ(info->quantization_info(), QuantizationInfo(2, 3));
        EXPECT_EQ(info->data_layout(), DataLayout::NHWC);
        EXPECT_EQ(info->id(), 7);
        EXPECT_FALSE(info->are_values_constant() || info->is_resizable());
    }
}

TEST_F(ComputeSubTensorInfo, MustLieInsideItsParent)
{
    EXPECT_THROW(SubTensorInfo(&parent, TensorShape(5), Coordinates(1)), InvalidArgumentException);
    EXPECT_THROW(SubTensorInfo(&parent, TensorShape(1), Coordinates(-1)), InvalidArgumentException);
    EXPECT_THROW(SubTensorInfo(&parent, TensorShape(1), Coordinates(0, 0, 1)), InvalidArgumentException);
    EXPECT_THROW(SubTensorInfo(&part, TensorShape(3), Coordinates()), InvalidArgumentException);
    EXPECT_EQ(SubTensorInfo(&parent, TensorShape(5, 3, 0), Coordinates(0, 0, 1)).offset_first_element_in_bytes(), 60U);
    parent.set_tensor_shape(TensorShape(2, 2));
    EXPECT_THROW(part.offset_first_element_in_bytes(), InvalidArgumentException);
}

TEST_F(ComputeSubTensorInfo, NeedsAParent)
{
    EXPECT_THROW(SubTensorInfo(nullptr, TensorShape(1), Coordinates()), InvalidArgumentException);
    EXPECT_THROW(SubTensorInfo().data_type(), InvalidArgumentException);
}

TEST_F(ComputeSubTensorInfo, ChangesShapeWithinItsParentUntilAllocation)
{
    EXPECT_EQ(part.set_tensor_shape(TensorShape(4, 2)).valid_region(), ValidRegion(Coordinates(), TensorShape(4, 2)));
    EXPECT_THROW(part.set_tensor_shape(TensorShape(5, 2)), InvalidArgumentException);
    parent.set_is_resizable(false);
    EXPECT_THROW(part.set_tensor_shape(TensorShape(1)), InvalidArgumentException);
    EXPECT_EQ(part.tensor_shape(), TensorShape(4, 2));
    EXPECT_NO_THROW(SubTensorInfo(&parent, TensorShape(1), Coordinates()));
}

TEST_F(ComputeSubTensorInfo, CanGrowItsParent)
{
    TensorInfo whole;
    SubTensorInfo first(&whole, TensorShape(), Coordinates(), true);
    SubTensorInfo second(&whole, TensorShape(), Coordinates(0, 0, 2), true);
    EXPECT_THROW(first.set_tensor_shape(TensorShape(4, 3, 2)), InvalidArgumentException);
    whole.init(1, DataType::U8);
    second.set_tensor_shape(TensorShape(4, 3, 5));
    first.set_tensor_shape(TensorShape(4, 3, 2));
    EXPECT_THROW(second.set_tensor_shape(TensorShape(1, 1, ~std::size_t{0})), InvalidArgumentException);
    EXPECT_EQ(whole, TensorInfo(TensorShape(4, 3, 7), 1, DataType::U8));
    EXPECT_EQ(second.offset_first_element_in_bytes(), 24U);
}

TEST_F(ComputeSubTensorInfo, InheritsDimensionStatesUntilGivenItsOwn)
{
    EXPECT_TRUE(part.set_tensor_dims_state({-1, 0}).is_dynamic());
    EXPECT_FALSE(parent.is_dynamic());
    EXPECT_THROW(part.set_tensor_dims_state({2}), InvalidArgumentException);
    parent.set_tensor_dims_state({0, -1});
    EXPECT_EQ(part.tensor_dims_state()[0], -1);
    EXPECT_TRUE(part.set_tensor_dims_state({}).is_dynamic());
    EXPECT_EQ(part.tensor_dims_state(), parent.tensor_dims_state());
}

TEST_F(ComputeSubTensorInfo, IsValidOnlyWhereItsParentIs)
{
    parent.set_valid_region({Coordinates(2, 0), TensorShape(3, 3)});
    const ValidRegion region(Coordinates(1, 0), TensorShape(1, 2));
    part.set_valid_region(region);
    EXPECT_THROW(part.set_valid_region({Coordinates(), TensorShape(2, 2)}), InvalidArgumentException);
    EXPECT_EQ(part.valid_region(), region);
}

TEST_F(ComputeSubTensorInfo, CloneStandsAloneButConversionKeepsTheBytes)
{
    parent.extend_padding(PaddingSize(1));
    parent.set_lock_paddings(true).set_is_resizable(false);
    const std::unique_ptr<ITensorInfo> copy = part.clone();
    EXPECT_EQ(copy->tensor_shape(), TensorShape(2, 2));
    EXPECT_EQ(copy->strides_in_bytes(), Strides(4, 16));
    EXPECT_TRUE(copy->lock_paddings() && !copy->is_resizable());
    copy->set_id(3);
    EXPECT_FALSE(parent.has_valid_id());
    const TensorInfo same(part);
    EXPECT_EQ(same.strides_in_bytes(), Strides(4, 28));
    EXPECT_EQ(same.offset_first_element_in_bytes(), 64U);
}

} // namespace
} // namespace arm_compute
