// The functions of armnnUtils/Filesystem.hpp and armnn/Numpy.hpp.
#include <armnn/Numpy.hpp>
#include <armnnUtils/Filesystem.hpp>

#include "base/Format.hpp"

#include <armnn/TypesUtils.hpp>
#include <ulna/Npy.hpp>
#include <ulna/backends/Reference.hpp>

#include <filesystem>

namespace
{

std::string ReadRest(std::istream& stream)
{
    std::ostringstream content;
    content << stream.rdbuf();
    return std::move(content).str();
}

} // namespace

namespace armnnUtils::Filesystem
{

std::string CreateDirectory(const std::string& path)
{
    try
    {
        const std::filesystem::path within = std::filesystem::path(path).relative_path().lexically_normal();
        if (within.empty() || *within.begin() == "." || *within.begin() == "..")
            ulna::Throw<armnn::RuntimeException>("'{}' is not a place within the temporary folder", path);
        const std::filesystem::path folder = std::filesystem::temp_directory_path() / within;
        std::filesystem::remove_all(folder);
        std::filesystem::create_directory(folder);
        return folder / "";
    }
    catch (const std::filesystem::filesystem_error& error)
    {
        throw armnn::RuntimeException(error.what());
    }
}

FileContents ReadFileContentsIntoString(const std::string& path)
{
    std::ifstream file(path, std::ios::binary);
    return ReadRest(file);
}

void RemoveDirectoryAndContents(const std::string& path)
{
    std::error_code error;
    if (std::filesystem::remove_all(path, error); error)
        ulna::Throw<armnn::RuntimeException>("cannot remove {}: {}", path, error.message());
}

} // namespace armnnUtils::Filesystem

namespace armnnNumpy
{
namespace
{

using armnn::DataType;

/// Of the types that share a name, the first is the one that a file stands for.
constexpr auto TypeNames = std::to_array<std::pair<DataType, std::string_view>>({
    {DataType::Float32, "f4"},
    {DataType::Float32, "f8"},
    {DataType::Float16, "f2"},
    {DataType::Signed64, "i8"},
    {DataType::Signed32, "i4"},
    {DataType::QSymmS16, "i2"},
    {DataType::QSymmS8, "i1"},
    {DataType::QAsymmS8, "i1"},
    {DataType::QAsymmU8, "u1"},
    {DataType::Boolean, "b1"},
});

std::string ReadWhole(std::istream& file)
{
    file.clear();
    return ReadRest(file.seekg(0));
}

ulna::OwnedTensor Decode(std::istream& file)
{
    ulna::OwnedTensor array = ulna::DecodeNpy(ReadWhole(file));
    if (array.GetDataType() != DataType::Float64)
        return array;
    ulna::OwnedTensor narrow({array.GetShape(), DataType::Float32});
    ulna::ComputeReference(ulna::ConvertDescriptor{DataType::Float32}, {array}, {narrow});
    return narrow;
}

} // namespace

void CreateHeaderInfo(std::istream& file, HeaderInfo& info)
{
    // After six bytes of magic come the version, and the header's length in two bytes or, since version 2, in four.
    const std::string bytes = ReadWhole(file);
    ulna::DecodeNpy(bytes);
    info = {bytes[6], bytes[7]};
    for (unsigned k = 0; k < (info.m_MajorVersion == 1 ? 2 : 4); ++k)
        info.m_HeaderLen |= std::uint32_t{static_cast<unsigned char>(bytes[8 + k])} << 8 * k;
}

void CreateHeader(std::istream& file, const HeaderInfo& /*info*/, Header& header)
{
    const armnn::TensorInfo array = Decode(file).GetInfo();
    const std::string text = ulna::EncodeNpyHeader(array);
    const std::size_t quote = text.find('\'', text.find(':'));
    header = {text.substr(text.find('{')),
              text.substr(quote, text.find('\'', quote + 1) + 1 - quote),
              false,
              {array.GetShape().begin(), array.GetShape().end()}};
}

unsigned getNumElements(const Header& header)
{
    return static_cast<unsigned>(
        armnn::TensorShape(static_cast<unsigned>(header.m_Shape.size()), header.m_Shape.data()).GetNumElements());
}

DataType getArmNNDataType(const std::string& descr)
{
    for (const auto& [type, name] : TypeNames)
    {
        if (descr.find(name) != std::string::npos)
            return type;
    }
    ulna::Throw<armnn::InvalidArgumentException>("Arm NN has no type for NumPy's {}", descr);
}

std::string getNumpyDescr(DataType type)
{
    const auto found = std::ranges::find(TypeNames, type, &std::pair<DataType, std::string_view>::first);
    if (found == TypeNames.end())
        ulna::Throw<armnn::InvalidArgumentException>("NumPy has no type for {}", armnn::GetDataTypeName(type));
    return std::string(found->second);
}

void detail::ReadElements(std::istream& file, void* to, std::size_t elementSize, std::size_t count)
{
    const ulna::OwnedTensor array = Decode(file);
    if (GetDataTypeSize(array.GetDataType()) != elementSize || array.GetNumElements() < count)
        ulna::Throw<armnn::ParseException>("the array is {}, and cannot give {} elements of {} bytes", array.GetInfo(),
                                           count, elementSize);
    std::copy_n(static_cast<const char*>(array.GetMemoryArea()), count * elementSize, static_cast<char*>(to));
}

void detail::WriteElements(const std::string& path, const armnn::ConstTensor& tensor, std::size_t bytes)
{
    if (bytes != tensor.GetNumBytes())
        ulna::Throw<armnn::InvalidArgumentException>("{} bytes do not make {}", bytes, tensor.GetInfo());
    const std::string header = ulna::EncodeNpyHeader(tensor.GetInfo());
    std::ofstream file(path, std::ios::binary);
    if (!(file << header)
             .write(static_cast<const char*>(tensor.GetMemoryArea()), static_cast<std::streamsize>(bytes))
             .flush())
        ulna::Throw<armnn::RuntimeException>("cannot write {}", path);
}

} // namespace armnnNumpy
