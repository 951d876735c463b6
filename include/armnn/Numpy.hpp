// Reading and writing NumPy's .npy files, in the steps that Arm NN's programs take:
//
//     armnnNumpy::CreateHeaderInfo(file, info);
//     armnnNumpy::CreateHeader(file, info, header);
//     std::vector<float> elements(armnnNumpy::getNumElements(header));
//     armnnNumpy::ReadData(file, elements.data(), elements.size());
//
// The elements come out row-major, in this machine's byte order, and float64 as float32, whatever the file has. The
// stream must be seekable, and hold nothing but the file. A damaged file throws ParseException.
#pragma once

#include <armnn/Tensor.hpp>
#include <armnnUtils/CompatibleTypes.hpp>
#include <ulna/Export.hpp>

#include <fstream>
#include <iostream>
#include <string>
#include <vector>

namespace armnnNumpy
{

struct HeaderInfo
{
    char m_MajorVersion = 0;
    char m_MinorVersion = 0;
    std::uint32_t m_HeaderLen = 0;
};

/// It describes what ReadData() gives.
struct Header
{
    std::string m_HeaderString;
    std::string m_DescrString; ///< "'<f4'"
    bool m_FortranOrder = false;
    std::vector<std::uint32_t> m_Shape;
};

ULNA_API void CreateHeaderInfo(std::istream& file, HeaderInfo& info);
ULNA_API void CreateHeader(std::istream& file, const HeaderInfo& info, Header& header);
ULNA_API unsigned getNumElements(const Header& header);

/// These two throw InvalidArgumentException for a type that the other side lacks.
ULNA_API armnn::DataType getArmNNDataType(const std::string& descr);
ULNA_API std::string getNumpyDescr(armnn::DataType type);

template <typename T>
bool compareCTypes(const std::string& descr)
{
    return armnnUtils::CompatibleTypes<T>(getArmNNDataType(descr));
}

namespace detail
{
ULNA_API void ReadElements(std::istream& file, void* to, std::size_t elementSize, std::size_t count);
ULNA_API void WriteElements(const std::string& path, const armnn::ConstTensor& tensor, std::size_t bytes);
} // namespace detail

/// The array's first elements. Throws ParseException if it has fewer, or they are of another size.
template <typename T>
void ReadData(std::istream& file, T* to, std::size_t count)
{
    detail::ReadElements(file, to, sizeof(T), count);
}

/// Throws InvalidArgumentException unless the elements fill the shape, and RuntimeException if the write fails.
template <typename T>
void WriteToNumpyFile(const std::string& path, const T* elements, std::size_t count, armnn::DataType type,
                      const armnn::TensorShape& shape)
{
    detail::WriteElements(path, {{shape, type}, elements}, count * sizeof(T));
}

} // namespace armnnNumpy
