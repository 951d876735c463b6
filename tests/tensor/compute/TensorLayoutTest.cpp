// Written against the arm_compute names, so that it also checks those headers.
#include "arm_compute/core/TensorInfo.h"

#include <gtest/gtest.h>

#include <functional>

namespace arm_compute
{
namespace
{

using ulna::InvalidArgumentException;

TensorInfo Floats(const TensorShape& shape) { return {shape, 1, DataType::F32}; }

/// Five RGB pixels in a row of 16 bytes.
TensorInfo Frame()
{
    TensorInfo info;
    info.init(TensorShape(5, 3), Format::RGB888, Strides(3, 16), 2, 49);
    return info;
}

/// The message of a refusal, which must leave the tensor as it was.
std::string Refusal(TensorInfo& info, const std::function<void()>& action)
{
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the call may change it.
    const TensorInfo before = info;
    try
    {
        action();
    }
    catch (const InvalidArgumentException& error)
    {
        return info == before ? error.what() : "";
    }
    return "";
}

#define EXPECT_REFUSED(info, call) EXPECT_NE(Refusal(info, [&] { (info).call; }), "")

TEST(ComputeTensorInfo, StartsUnset)
{
    const TensorInfo info;
    EXPECT_EQ(info.data_type(), DataType::UNKNOWN);
    EXPECT_EQ(info.format(), Format::UNKNOWN);
    EXPECT_EQ(info.data_layout(), DataLayout::NCHW);
    EXPECT_EQ(info.num_channels() + info.element_size() + info.num_dimensions() + info.total_size(), 0U);
    EXPECT_TRUE(info.is_resizable() && info.are_values_constant() && info.quantization_info().empty());
    EXPECT_FALSE(info.is_dynamic() || info.has_padding() || info.lock_paddings() || info.has_valid_id());
}

TEST(ComputeTensorInfo, ConstructorsAgreeWithSetters)
{
    const TensorShape shape(5, 3);
    EXPECT_EQ(TensorInfo(5, 3, Format::RGB888), TensorInfo(shape, Format::RGB888));
    EXPECT_EQ(TensorInfo(TensorInfo(Format::RGB888).set_tensor_shape(shape)), TensorInfo(shape, Format::RGB888));
    EXPECT_EQ(TensorInfo(TensorInfo(1, DataType::F32).set_tensor_shape(shape)), Floats(shape));
    EXPECT_EQ(TensorInfo(TensorInfo().set_tensor_shape(shape).set_data_type(DataType::F32).set_num_channels(1)),
              Floats(shape));
    EXPECT_EQ(TensorInfo(shape, 1, DataType::F32, DataLayout::NHWC).data_layout(), DataLayout::NHWC);
    EXPECT_EQ(TensorInfo(shape, 1, DataType::QASYMM8, QuantizationInfo(2, 3)).quantization_info(),
              QuantizationInfo(2, 3));
    EXPECT_THROW(TensorInfo(shape, 0, DataType::F32), InvalidArgumentException);
    EXPECT_THROW(TensorInfo(shape, Format::NV12), InvalidArgumentException);
}

TEST(ComputeTensorInfo, TypeAndChannelsResetTheFormat)
{
    TensorInfo info(5, 3, Format::RGB888);
    EXPECT_EQ(info.element_size(), 3U);
    EXPECT_EQ(info.set_data_type(DataType::U16).format(), Format::UNKNOWN);
    EXPECT_EQ(info.total_size(), 90U);
    info.init(TensorShape(5, 3), Format::RGB888);
    EXPECT_EQ(info.set_num_channels(4).format(), Format::UNKNOWN);
    EXPECT_EQ(info.strides_in_bytes(), Strides(4, 20));
    EXPECT_REFUSED(info, set_num_channels(0));
    EXPECT_REFUSED(info, set_num_channels(-1));
}

TEST(ComputeTensorInfo, FormatSetsOrMatchesTheType)
{
    TensorInfo info;
    info.set_tensor_shape(TensorShape(2)).set_format(Format::RGBA8888);
    EXPECT_EQ(info, TensorInfo(TensorShape(2), Format::RGBA8888));
    EXPECT_EQ(Refusal(info, [&] { info.set_format(Format::RGB888); }),
              "expected a format of 4 x U8, but found RGB888, which is 3 x U8");
    EXPECT_REFUSED(info, set_format(Format::NV12));
    EXPECT_EQ(info.set_format(Format::UNKNOWN).element_size(), 4U);
    EXPECT_EQ(info.set_format(Format::RGBA8888).format(), Format::RGBA8888);
    TensorInfo floats = Floats(TensorShape(2));
    EXPECT_REFUSED(floats, set_format(Format::S32));
}

TEST(ComputeTensorInfo, NamesDimensions)
{
    TensorInfo info = Floats(TensorShape(2, 3, 4, 5));
    EXPECT_EQ(info.dimension(DataLayoutDimension::CHANNEL), 4U);
    EXPECT_EQ(info.set_data_layout(DataLayout::NHWC).dimension(DataLayoutDimension::CHANNEL), 2U);
    EXPECT_EQ(info.dimension(7), 1U);
    EXPECT_REFUSED(info, dimension(8));
    EXPECT_REFUSED(info, dimension(DataLayoutDimension::DEPTH));
}

TEST(ComputeTensorInfo, HasAStrideForEveryDimension)
{
    const TensorInfo info = Floats(TensorShape(5, 3));
    EXPECT_EQ(info.strides_in_bytes(), Strides(4, 20));
    EXPECT_EQ(info.strides_in_bytes()[2], 60U);
    EXPECT_EQ(info.strides_in_bytes()[7], 60U);
    EXPECT_EQ(Floats(TensorShape(2, 2, 2, 2, 2, 2, 2, 2)).strides_in_bytes(), Strides(4, 8, 16, 32, 64, 128, 256, 512));
    EXPECT_EQ(Floats(TensorShape(1)).total_size(), 4U);
    EXPECT_EQ(Floats(TensorShape(5, 0, 3)).total_size(), 0U);
    EXPECT_EQ(Floats(TensorShape(5, 0, 3)).dimension(2), 3U);
}

TEST(ComputeTensorInfo, SizesAre64BitAndChecked)
{
    TensorInfo info = Floats(TensorShape(1 << 30, 1 << 30));
    EXPECT_EQ(info.total_size(), 1ULL << 62);
    EXPECT_EQ(info.offset_element_in_bytes(Coordinates(1, 1 << 20)), (1LL << 52) + 4);
    EXPECT_REFUSED(info, set_data_type(DataType::F64));
    EXPECT_REFUSED(info, set_tensor_shape(TensorShape(1 << 30, 1 << 30, 1 << 30)));
    EXPECT_REFUSED(info, extend_padding(PaddingSize(~0U)));
    info.set_tensor_shape(TensorShape(1 << 30, 4, 2));
    EXPECT_REFUSED(info, offset_element_in_bytes(Coordinates(0, 0, 1 << 30)));
}

TEST(ComputeTensorInfo, PaddingOnlyGrows)
{
    TensorInfo info = Floats(TensorShape(5, 3, 2));
    EXPECT_TRUE(info.extend_padding(PaddingSize(1, 2, 3, 4)));
    EXPECT_FALSE(info.extend_padding(PaddingSize(1)));
    EXPECT_TRUE(info.has_padding());
    EXPECT_EQ(info.strides_in_bytes(), Strides(4, 44, 308));
    EXPECT_EQ(info.offset_first_element_in_bytes(), 60U);
    EXPECT_EQ(info.total_size(), 616U);
    EXPECT_EQ(info.offset_element_in_bytes(Coordinates(1, 1, 1)), 416);
    EXPECT_EQ(info.offset_element_in_bytes(Coordinates(-4, -1)), 0);
    EXPECT_REFUSED(info, offset_element_in_bytes(Coordinates(0, 0, 0, 1)));
    EXPECT_TRUE(info.extend_padding(PaddingSize(2)));
    EXPECT_EQ(info.set_tensor_shape(TensorShape(2)).padding(), PaddingSize(2, 2, 3, 4));
    EXPECT_EQ(info.total_size(), 8U * 6 * 4);
    info.reset_padding();
    EXPECT_EQ(info, Floats(TensorShape(2)));
}

TEST(ComputeTensorInfo, AutoPadding)
{
    EXPECT_FALSE(TensorInfo(Format::U8).auto_padding());
    TensorInfo row(TensorShape(10), Format::U8);
    EXPECT_TRUE(row.auto_padding());
    EXPECT_FALSE(row.auto_padding());
    EXPECT_EQ(row.padding(), PaddingSize(0, 36, 0, 4));
    TensorInfo cube;
    EXPECT_EQ(cube.init_auto_padding(TensorShape(10, 10, 10), Format::U8), 9000U);
    EXPECT_EQ(cube.format(), Format::U8);
    EXPECT_EQ(cube.strides_in_bytes(), Strides(1, 50, 900));
    EXPECT_EQ(cube.offset_first_element_in_bytes(), 204U);
    EXPECT_EQ(TensorInfo().init_auto_padding(TensorShape(10, 10), 2, DataType::F32), 7200U);
}

TEST(ComputeTensorInfo, AllocationFixesTheLayout)
{
    TensorInfo info = Floats(TensorShape(5, 3));
    info.extend_padding(PaddingSize(1));
    EXPECT_FALSE(info.set_is_resizable(false).is_resizable());
    EXPECT_REFUSED(info, set_tensor_shape(TensorShape(3, 5)));
    EXPECT_REFUSED(info, set_data_type(DataType::F16));
    EXPECT_REFUSED(info, set_num_channels(2));
    EXPECT_REFUSED(info, extend_padding(PaddingSize(2)));
    EXPECT_REFUSED(info, auto_padding());
    EXPECT_REFUSED(info, reset_padding());
    EXPECT_REFUSED(info, init(Format::U8));
    EXPECT_FALSE(info.extend_padding(PaddingSize(1)));
    EXPECT_EQ(info.set_data_type(DataType::S32).set_tensor_shape(TensorShape(5, 3)).total_size(), 140U);
}

TEST(ComputeTensorInfo, LockKeepsPaddingAndExplicitStrides)
{
    TensorInfo info = Floats(TensorShape(5, 3));
    info.extend_padding(PaddingSize(1));
    EXPECT_TRUE(info.set_lock_paddings(true).lock_paddings());
    EXPECT_REFUSED(info, extend_padding(PaddingSize(2)));
    EXPECT_REFUSED(info, auto_padding());
    EXPECT_REFUSED(info, reset_padding());
    EXPECT_EQ(info.set_tensor_shape(TensorShape(2, 2)).total_size(), 64U);

    TensorInfo frame = Frame();
    frame.set_lock_paddings(true);
    EXPECT_REFUSED(frame, reset_padding());
    EXPECT_REFUSED(frame, set_tensor_shape(TensorShape(2, 2)));
    EXPECT_REFUSED(frame, set_num_channels(4));
    EXPECT_EQ(frame.set_data_type(DataType::QASYMM8).strides_in_bytes(), Strides(3, 16));
    EXPECT_EQ(frame.set_lock_paddings(false).reset_padding().strides_in_bytes(), Strides(3, 15));
}

TEST(ComputeTensorInfo, TakesExplicitStrides)
{
    TensorInfo info = Frame();
    EXPECT_FALSE(info.extend_padding(PaddingSize()));
    EXPECT_FALSE(info.has_padding());
    EXPECT_EQ(info.format(), Format::RGB888);
    EXPECT_EQ(info.offset_element_in_bytes(Coordinates(4, 2)), 46);
    EXPECT_EQ(info.strides_in_bytes()[7], 48U);
    EXPECT_EQ(info.total_size(), 49U);
    info.init(TensorShape(2, 3, 9), 1, DataType::F32, Strides(12, 4, 0), 0, 24);
    EXPECT_EQ(info.offset_element_in_bytes(Coordinates(1, 2, 8)), 20);
    info.init(TensorShape(2, 0), 1, DataType::F32, Strides(4, 8), 0, 0);
    EXPECT_EQ(info.total_size(), 0U);
}

TEST(ComputeTensorInfo, ExplicitStridesMustFit)
{
    TensorInfo info = Frame();
    const TensorShape shape(5, 3);
    EXPECT_EQ(
        Refusal(info, [&] { info.init(shape, Format::RGB888, Strides(3, 16), 2, 48); }),
        "expected a total size of at least 49 bytes for shape [5,3] with strides [3,16] at offset 2, but found 48");
    EXPECT_REFUSED(info, init(shape, Format::U8, Strides(1), 0, 99));
    EXPECT_REFUSED(info, init(shape, Format::U8, Strides(1ULL << 62, 5), 0, 99));
    EXPECT_REFUSED(info, init(shape, Format::U8, Strides(1, 5, ~0ULL), 0, 99));
    EXPECT_REFUSED(info, init(shape, Format::U8, Strides(1, 5), ~0ULL, 99));
    EXPECT_REFUSED(info, init(shape, Format::U8, Strides(1, 5), 0, ~0ULL));
}

TEST(ComputeTensorInfo, DimensionStates)
{
    static_assert(ITensorInfo::get_dynamic_state_value() == -1 && ITensorInfo::get_static_state_value() == 0);
    TensorInfo info = Floats(TensorShape(5, 3));
    EXPECT_EQ(info.tensor_dims_state(), (ITensorInfo::TensorDimsState{0, 0}));
    EXPECT_TRUE(info.set_tensor_dims_state({0, -1}).is_dynamic());
    EXPECT_EQ(info.tensor_dims_state()[1], -1);
    EXPECT_REFUSED(info, set_tensor_dims_state({0, 1}));
    EXPECT_REFUSED(info, set_tensor_dims_state(ITensorInfo::TensorDimsState(9)));
    EXPECT_FALSE(info.set_tensor_dims_state({0, 0}).is_dynamic());
    EXPECT_FALSE(info.set_are_values_constant(false).are_values_constant());
}

TEST(ComputeTensorInfo, CopiesAreWholeAndIndependent)
{
    static_assert(ITensorInfo::invalid_tensor_id == 0);
    TensorInfo info = Frame();
    info.set_id(7).set_quantization_info({2, 3}).set_tensor_dims_state({-1, 0}).set_data_layout(DataLayout::NHWC);
    info.set_are_values_constant(false).set_lock_paddings(true).set_is_resizable(false);
    info.set_valid_region({Coordinates(1, 1), TensorShape(2, 2)});
    const std::unique_ptr<ITensorInfo> copy = info.clone();
    EXPECT_EQ(TensorInfo(*copy), info);
    EXPECT_TRUE(copy->has_valid_id());
    copy->set_id(8).set_quantization_info({4, 5});
    EXPECT_NE(TensorInfo(*copy), info);
    EXPECT_EQ(info.id(), 7);
    EXPECT_EQ(info.quantization_info(), QuantizationInfo(2, 3));
}

TEST(ComputeTensorInfo, ANewShapeIsWhollyValid)
{
    TensorInfo info = Floats(TensorShape(5, 3));
    info.set_valid_region({Coordinates(1, 1), TensorShape(2, 2)});
    EXPECT_EQ(info.valid_region().end(0), 3);
    EXPECT_EQ(info.set_tensor_shape(TensorShape(4)).valid_region(), ValidRegion(Coordinates(0), TensorShape(4)));
}

TEST(ComputeTensorInfo, BroadcastIntersectsRegions)
{
    TensorInfo plane = Floats(TensorShape(8, 6));
    TensorInfo row = Floats(TensorShape(8));
    plane.set_valid_region({Coordinates(0, 1), TensorShape(5, 4)});
    row.set_valid_region({Coordinates(2), TensorShape(6)});
    const auto [shape, region] = ITensorInfo::broadcast_shape_and_valid_region(plane, row, TensorInfo());
    EXPECT_EQ(shape, TensorShape(8, 6));
    EXPECT_EQ(region, ValidRegion(Coordinates(2, 1), TensorShape(3, 4)));

    row.set_valid_region({Coordinates(6), TensorShape(2)});
    EXPECT_EQ(ITensorInfo::broadcast_shape_and_valid_region(plane, row).second.shape.total_size(), 0U);
    row.set_valid_region({Coordinates(), TensorShape(8, 0)});
    EXPECT_EQ(ITensorInfo::broadcast_shape_and_valid_region(plane, row).second.shape.total_size(), 0U);

    const auto mismatch = ITensorInfo::broadcast_shape_and_valid_region(plane, Floats(TensorShape(7)));
    EXPECT_EQ(mismatch, std::pair(TensorShape(), ValidRegion()));
}

} // namespace
} // namespace arm_compute
