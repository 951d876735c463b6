// armnnUtils, and the small helpers of Arm NN's other headers.
#include "support/Expect.hpp"

#include <armnn/BackendHelper.hpp>
#include <armnn/Numpy.hpp>
#include <armnn/backends/WorkloadData.hpp>
#include <armnn/utility/StringUtils.hpp>
#include <armnnUtils/DataLayoutIndexed.hpp>
#include <armnnUtils/Filesystem.hpp>
#include <armnnUtils/FloatingPointConverter.hpp>
#include <armnnUtils/Permute.hpp>
#include <armnnUtils/QuantizeHelper.hpp>
#include <armnnUtils/TensorUtils.hpp>
#include <armnnUtils/Transpose.hpp>

#include <unistd.h>

#include <fstream>

namespace armnn
{
namespace
{

TEST(ArmnnUtils, PermuteSaysWhereAnAxisGoesAndTransposeWhereItComesFrom)
{
    const TensorShape shape = {1, 2, 3};
    const PermutationVector mapping = {1, 2, 0};
    const std::vector<short> from = {0, 1, 2, 3, 4, 5};
    std::vector<short> to(from.size());
    EXPECT_EQ(armnnUtils::Permuted(shape, mapping), TensorShape({3, 1, 2}));
    armnnUtils::Permute({3, 1, 2}, mapping, from.data(), to.data(), sizeof(short));
    EXPECT_EQ(to, std::vector<short>({0, 3, 1, 4, 2, 5}));
    EXPECT_EQ(armnnUtils::TransposeTensorShape(shape, mapping), TensorShape({2, 3, 1}));
    armnnUtils::Transpose(shape, mapping, from.data(), to.data(), sizeof(short));
    EXPECT_EQ(to, from);
    EXPECT_THROW(armnnUtils::Permuted(TensorShape({2, 2}), mapping), InvalidArgumentException);
}

TEST(ArmnnUtils, Shapes)
{
    EXPECT_EQ(armnnUtils::GetTensorShape(2, 3, 4, 5, DataLayout::NHWC), TensorShape({2, 4, 5, 3}));
    EXPECT_EQ(armnnUtils::ReduceDims(TensorShape({1, 4, 1, 2}), 3), TensorShape({4, 1, 2}));
    EXPECT_EQ(armnnUtils::ExpandDims({2, 3}, -1), TensorShape({2, 3, 1}));
    EXPECT_EQ(armnnUtils::GetNumElementsBetween({2, 3, 4, 5}, 1, 3), 12);
    EXPECT_THROW(armnnUtils::GetUnsignedAxis(2, -3), InvalidArgumentException);
    EXPECT_EQ(armnnUtils::DataLayoutIndexed(DataLayout::NDHWC).GetChannelsIndex(), 4);
    EXPECT_EQ(armnnUtils::DataLayoutIndexed(DataLayout::NCHW).GetIndex({2, 3, 4, 5}, 1, 2, 3, 4), 119);
    EXPECT_EQ(TensorShape(Dimensionality::Scalar).GetNumDimensions(), 1);
    EXPECT_EQ(TensorShape(Dimensionality::Scalar)[0], 1);
}

TEST(ArmnnUtils, Numbers)
{
    const float wide[] = {1, -2.5, 65520};
    std::uint16_t narrow[3] = {};
    armnnUtils::FloatingPointConverter::ConvertFloat32To16(wide, 3, narrow);
    EXPECT_EQ(std::vector(narrow, narrow + 3), std::vector<std::uint16_t>({0x3C00, 0xC100, 0x7C00}));
    EXPECT_EQ(armnnUtils::QuantizedVector<std::uint8_t>({1, -9, 500}, 0.5, 3), std::vector<std::uint8_t>({5, 0, 255}));
    const TensorInfo perRow({2, 2}, DataType::QSymmS8, std::vector<float>({0.5, 2}), 0);
    const std::unique_ptr<float[]> real = armnnUtils::ToFloatArray(std::vector<std::int8_t>({2, -4, 3, -1}), perRow);
    EXPECT_EQ(std::vector(&real[0], &real[4]), std::vector<float>({1, -2, 6, -2}));
}

TEST(ArmnnUtils, Strings)
{
    using Words = std::vector<std::string>;
    EXPECT_EQ(stringUtils::StringTokenizer("a,,b:c", ",:"), Words({"a", "b", "c"}));
    EXPECT_EQ(stringUtils::StringTokenizer("a,,b", ",", false), Words({"a", "", "b"}));
    EXPECT_EQ(stringUtils::StringTrimCopy(" a b\r\n"), "a b");
    EXPECT_TRUE(stringUtils::StringToBool("TRUE"));
    EXPECT_THROW(stringUtils::StringToBool("yes"), InvalidArgumentException);
}

TEST(ArmnnUtils, AnArrayIsReadBackFromAFolderOfItsOwn)
{
    const std::string folder = armnnUtils::Filesystem::CreateDirectory("/ulna-utils-" + std::to_string(getpid()));
    const std::vector<std::int32_t> written = {1, -2, 3, -4, 5, -6};
    armnnNumpy::WriteToNumpyFile(folder + "a.npy", written.data(), written.size(), DataType::Signed32, {2, 3});

    std::ifstream file(folder + "a.npy", std::ios::binary);
    armnnNumpy::HeaderInfo info;
    armnnNumpy::Header header;
    armnnNumpy::CreateHeaderInfo(file, info);
    armnnNumpy::CreateHeader(file, info, header);
    EXPECT_EQ(header.m_Shape, std::vector<std::uint32_t>({2, 3}));
    EXPECT_EQ(armnnNumpy::getArmNNDataType(header.m_DescrString), DataType::Signed32);
    std::vector<std::int32_t> read(armnnNumpy::getNumElements(header));
    armnnNumpy::ReadData(file, read.data(), read.size());
    EXPECT_EQ(read, written);

    armnnUtils::Filesystem::RemoveDirectoryAndContents(folder);
    EXPECT_FALSE(fs::exists(folder));
}

} // namespace
} // namespace armnn

TEST(ArmnnNames, AreFoundByTheirArgumentsOutsideTheNamespace)
{
    const armnn::TensorInfo info({2, 3}, armnn::DataType::QAsymmU8);
    IgnoreUnused(info);
    VerifyTensorInfoDataType(info, armnn::DataType::QAsymmU8);
    EXPECT_EQ(GetUnpaddedTensorStrides(info), armnn::TensorShape({3, 1}));
    EXPECT_EQ(GetBiasDataType(info.GetDataType()), armnn::DataType::Signed32);
    EXPECT_STREQ(GetDataLayoutName(armnn::DataLayout::NCHW), "NCHW");
    EXPECT_TRUE(GetILayerSupportByBackendId(armnn::Compute::CpuRef).IsBackendRegistered());
}
