#include "ulna/compute/Types.hpp"

#include <gtest/gtest.h>

namespace ulna::compute
{
namespace
{

TEST(ComputeTypes, KnowTheirSizes)
{
    using enum DataType;
    const std::vector<std::pair<std::size_t, std::vector<DataType>>> bySize{
        {0, {UNKNOWN}},
        {1, {U8, S8, QSYMM8, QASYMM8, QASYMM8_SIGNED, QSYMM8_PER_CHANNEL}},
        {2, {U16, S16, QSYMM16, QASYMM16, BFLOAT16, F16}},
        {4, {U32, S32, F32}},
        {8, {U64, S64, F64}},
        {sizeof(std::size_t), {SIZET}}};
    for (const auto& [size, types] : bySize)
    {
        for (const DataType type : types)
        {
            EXPECT_EQ(data_size_from_type(type), size) << string_from_data_type(type);
        }
    }
    EXPECT_THROW(data_size_from_type(static_cast<DataType>(99)), InvalidArgumentException);
}

TEST(ComputeTypes, FormatsGiveTypeAndChannels)
{
    using enum Format;
    for (const Format format : {U8, S16, U16, S32, U32, S64, U64, BFLOAT16, F16, F32})
    {
        EXPECT_EQ(string_from_data_type(data_type_from_format(format)), string_from_format(format));
        EXPECT_EQ(num_channels_from_format(format), 1U);
    }
    for (const auto& [format, channels] :
         {std::pair{UV88, 2U}, {YUYV422, 2U}, {UYVY422, 2U}, {RGB888, 3U}, {RGBA8888, 4U}})
    {
        EXPECT_EQ(data_type_from_format(format), DataType::U8);
        EXPECT_EQ(num_channels_from_format(format), channels);
    }
    for (const Format format : {UNKNOWN, YUV444, NV12, NV21, IYUV})
    {
        EXPECT_THROW(data_type_from_format(format), InvalidArgumentException);
        EXPECT_EQ(num_channels_from_format(format), 0U);
    }
}

TEST(ComputeTypes, LayoutsAreSpeltOutermostFirst)
{
    using enum DataLayoutDimension;
    for (const DataLayout layout : {DataLayout::NCHW, DataLayout::NHWC, DataLayout::NCDHW, DataLayout::NDHWC})
    {
        const std::string name = string_from_data_layout(layout);
        for (const auto& [dimension, letter] :
             {std::pair{BATCHES, 'N'}, {CHANNEL, 'C'}, {DEPTH, 'D'}, {HEIGHT, 'H'}, {WIDTH, 'W'}})
        {
            if (const std::size_t at = name.find(letter); at != std::string::npos)
            {
                EXPECT_EQ(get_data_layout_dimension_index(layout, dimension), name.size() - 1 - at) << name << letter;
            }
        }
    }
    EXPECT_THROW(get_data_layout_dimension_index(DataLayout::NHWC, DEPTH), InvalidArgumentException);
    EXPECT_THROW(get_data_layout_dimension_index(DataLayout::UNKNOWN, WIDTH), InvalidArgumentException);
}

TEST(ComputeTypes, Quantization)
{
    EXPECT_TRUE(QuantizationInfo().empty());
    EXPECT_TRUE(QuantizationInfo().uniform().empty());
    EXPECT_TRUE(QuantizationInfo(0.5F).offset().empty());
    EXPECT_EQ(QuantizationInfo(0.5F, 3).uniform(), UniformQuantizationInfo(0.5F, 3));
    EXPECT_NE(QuantizationInfo(0.5F).uniform(), UniformQuantizationInfo(0.5F, 3));
    EXPECT_NE(QuantizationInfo(0.5F, 3), QuantizationInfo(0.5F, 4));
    EXPECT_EQ(QuantizationInfo(0.5F, 3), QuantizationInfo(0.5F, 3, true));
    EXPECT_FALSE(QuantizationInfo(0.5F, 3).is_dynamic());
    const std::vector<float> scales{1, 2};
    EXPECT_EQ(QuantizationInfo(scales).scale(), scales);
    const QuantizationInfo perChannel(scales, {3, 4}, true);
    EXPECT_EQ(perChannel.offset()[1], 4);
    EXPECT_TRUE(perChannel.is_dynamic());
    EXPECT_FALSE(perChannel.empty());
}

TEST(ComputeTypes, Border)
{
    EXPECT_TRUE(BorderSize().empty());
    EXPECT_FALSE(BorderSize(2).empty());
    EXPECT_TRUE(BorderSize(2).uniform());
    EXPECT_FALSE(BorderSize(1, 2).uniform());
    EXPECT_EQ(BorderSize(1, 2), BorderSize(1, 2, 1, 2));
    BorderSize border(1, 2, 3, 4);
    EXPECT_EQ(border * 2, BorderSize(2, 4, 6, 8));
    border *= 1.5F;
    border.limit(BorderSize(5));
    EXPECT_THROW(border *= -1, InvalidArgumentException);
    EXPECT_EQ(border, BorderSize(1, 3, 4, 5));
}

TEST(ComputeTypes, Region)
{
    ValidRegion region(Coordinates(1), TensorShape(4, 3));
    EXPECT_EQ(region.anchor, Coordinates(1, 0));
    region.set(1, 2, 5);
    EXPECT_EQ(region.start(1), 2);
    EXPECT_EQ(region.end(1), 7);
    EXPECT_NE(region, ValidRegion());
    EXPECT_EQ(ValidRegion(Coordinates(), TensorShape(4), 3).anchor, Coordinates(0, 0, 0));
    EXPECT_THROW(ValidRegion(Coordinates(), TensorShape(4, 3), 1), InvalidArgumentException);
    EXPECT_THROW(ValidRegion(Coordinates(), TensorShape(1U << 31)).end(0), InvalidArgumentException);
}

} // namespace
} // namespace ulna::compute
