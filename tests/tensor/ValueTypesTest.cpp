#include "support/Expect.hpp"

#include <ulna/Ulna.hpp>
#include <ulna/compute/TensorInfo.hpp>

namespace ulna::test
{
namespace
{

TEST(TensorShape, HasARankFromZeroToEight)
{
    EXPECT_EQ(TensorShape().GetNumDimensions(), 0U);
    EXPECT_EQ(TensorShape().GetNumElements(), 1U);
    const unsigned sizes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    TensorShape shape(8, sizes);
    EXPECT_EQ(shape.GetNumElements(), 40320U);
    EXPECT_EQ(shape[7], 8U);
    EXPECT_REFUSAL(InvalidArgumentException, "no axis 8", shape[8] = 1);
    EXPECT_REFUSAL(InvalidArgumentException, "at most 8", shape.Append(1));
    EXPECT_REFUSAL(InvalidArgumentException, "at most 8", TensorShape(9, sizes));
    EXPECT_REFUSAL(InvalidArgumentException, "null", TensorShape(1, nullptr));
    EXPECT_NE(TensorShape({2}), TensorShape({2, 0}));
    EXPECT_EQ(ToString(TensorShape{1, 224, 3}), "[1,224,3]");
}

TEST(TensorShape, CountsIn64BitsAndRefusesOverflow)
{
    EXPECT_EQ(TensorInfo({1U << 20, 1U << 20}, DataType::Float32).GetNumBytes(), std::uint64_t{1} << 42);
    EXPECT_EQ(TensorShape({3, 0, 2}).GetNumElements(), 0U);
    EXPECT_REFUSAL(InvalidArgumentException, "too large", TensorShape({1U << 31, 1U << 31, 4}).GetNumElements());
    EXPECT_REFUSAL(InvalidArgumentException, "not -1", TensorShape().Append(-1));
    EXPECT_REFUSAL(InvalidArgumentException, "not 4294967296", TensorShape().Append(std::int64_t{1} << 32));
}

TEST(DataType, BeginsWithArmNNsTen)
{
    std::string names;
    std::string sizes;
    for (int k = 0; k <= static_cast<int>(DataType::QSymmS4); ++k)
    {
        names += std::string(GetDataTypeName(static_cast<DataType>(k))) + " ";
        sizes += std::to_string(GetDataTypeSize(static_cast<DataType>(k)));
    }
    EXPECT_EQ(names, "Float16 Float32 QAsymmU8 Signed32 Boolean QSymmS16 QSymmS8 QAsymmS8 BFloat16 Signed64 Signed8 "
                     "Unsigned8 Signed16 Unsigned16 Unsigned32 Unsigned64 Float64 Complex64 QSymmS4 ");
    EXPECT_EQ(sizes, "2414121128112248881");
    EXPECT_TRUE(IsQuantizedType(DataType::QAsymmS8) && !IsQuantizedType(DataType::Signed8));
    EXPECT_TRUE(IsFloatType(DataType::BFloat16) && !IsFloatType(DataType::Signed32));
    EXPECT_EQ(TensorInfo({5}, DataType::QSymmS4).GetNumBytes(), 3U);
    EXPECT_REFUSAL(InvalidArgumentException, "99 is not a DataType", GetDataTypeSize(static_cast<DataType>(99)));
}

TEST(TensorInfo, ComparesQuantizationOnlyForQuantizedTypes)
{
    const TensorInfo info({2, 3}, DataType::QAsymmU8, 0.5F, 7);
    EXPECT_EQ(ToString(info), "uint8 [2,3]");
    EXPECT_TRUE(info.IsTypeSpaceMatch({{6}, DataType::QAsymmU8, 0.5F, 7}));
    EXPECT_FALSE(info.IsTypeSpaceMatch({{2, 3}, DataType::QAsymmU8, 0.5F, 8}));
    EXPECT_FALSE(info.IsTypeSpaceMatch({{2, 3}, DataType::QAsymmU8, 0.25F, 7}));
    EXPECT_EQ(TensorInfo({2}, DataType::Float32, 2, 1), TensorInfo({2}, DataType::Float32));
    TensorInfo constant = info;
    constant.SetConstant();
    EXPECT_NE(constant, info);
}

TEST(TensorInfo, HoldsAScaleForEachChannel)
{
    const TensorInfo info({2, 3}, DataType::QSymmS8, std::vector{1.0F, 2.0F}, 0);
    EXPECT_TRUE(info.HasPerAxisQuantization());
    EXPECT_EQ(info.GetQuantizationDim(), 0U);
    EXPECT_EQ(info.GetQuantizationScale(1), 2);
    EXPECT_EQ(info, TensorInfo({2, 3}, DataType::QSymmS8, std::vector{1.0F, 2.0F}, 0));
    TensorInfo copy = info;
    copy.SetQuantizationScale(1);
    EXPECT_EQ(copy.GetQuantizationScales(), std::vector{1.0F});
    EXPECT_FALSE(copy.IsTypeSpaceMatch(info));
    EXPECT_TRUE(info.HasMultipleQuantizationScales());
}

TEST(Tensor, KeepsItsSourceAndLayoutAsAConstTensor)
{
    int descriptor = 0;
    const compute::TensorInfo layout;
    Tensor tensor({{2}, DataType::Float32}, &descriptor);
    EXPECT_EQ(tensor.GetMemorySource(), MemorySource::Malloc);
    tensor.SetMemorySource(MemorySource::DmaBuf);
    tensor.SetLayout(&layout);
    const ConstTensor view = tensor;
    EXPECT_EQ(view.GetMemoryArea(), &descriptor);
    EXPECT_EQ(view.GetMemorySource(), MemorySource::DmaBuf);
    EXPECT_EQ(view.GetLayout(), &layout);
    EXPECT_REFUSAL(InvalidArgumentException, "takes 8 bytes, but the vector holds 12",
                   ConstTensor(tensor.GetInfo(), std::vector<float>(3)));
}

TEST(Tensor, OwnedMemoryIsAlignedAndSharedByCopies)
{
    const OwnedTensor tensor({{3}, DataType::Unsigned8});
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(tensor.GetMemoryArea()) % 64, 0U);
    EXPECT_EQ(OwnedTensor(tensor).GetMemoryArea(), tensor.GetMemoryArea());
    EXPECT_NE(OwnedTensor({{0}, DataType::Float32}).GetMemoryArea(), nullptr);
}

TEST(MemorySource, IsABitSet)
{
    EXPECT_EQ(Combine(MemorySource::Undefined), 0U);
    EXPECT_EQ(Combine(MemorySource::Malloc, MemorySource::DmaBufProtected), 5U);
    EXPECT_EQ(Combine(MemorySource::DmaBuf, MemorySource::Gralloc), 10U);
    EXPECT_TRUE(CheckFlag(3, MemorySource::DmaBuf));
    EXPECT_FALSE(CheckFlag(3, MemorySource::Gralloc) || CheckFlag(15, MemorySource::Undefined));
}

TEST(BackendId, ComesFromTextOrCompute)
{
    EXPECT_EQ(BackendId(Compute::GpuAcc), "GpuAcc");
    EXPECT_EQ(BackendId().Get(), "Unknown");
    EXPECT_LT(BackendId(Compute::CpuAcc), BackendId(std::string("CpuRef")));
}

TEST(Exception, TakesContextBeforeItsMessage)
{
    LayerValidationException error("wrong");
    error.AddContext("layer");
    error.AddContext("model");
    EXPECT_REFUSAL(InvalidArgumentException, "model: layer: wrong", throw error);
}

} // namespace
} // namespace ulna::test
