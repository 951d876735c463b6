#pragma once

#include <armnn/Types.hpp>

#include <type_traits>

namespace armnnUtils
{

/// Whether a tensor of that type may be read through a `T*`. Any may be read through a `void*`.
template <typename T>
bool CompatibleTypes(armnn::DataType type)
{
    using armnn::DataType;
    switch (type)
    {
        case DataType::Float32: return std::is_same<T, float>::value;
        case DataType::Float16:
        case DataType::BFloat16: return std::is_class<T>::value && sizeof(T) == 2;
        case DataType::Boolean:
        case DataType::QAsymmU8: return std::is_same<T, std::uint8_t>::value;
        case DataType::QAsymmS8:
        case DataType::QSymmS8: return std::is_same<T, std::int8_t>::value;
        case DataType::QSymmS16: return std::is_same<T, std::int16_t>::value;
        case DataType::Signed32: return std::is_same<T, std::int32_t>::value;
        case DataType::Signed64: return std::is_same<T, std::int64_t>::value;
        default: return false;
    }
}

template <>
inline bool CompatibleTypes<void>(armnn::DataType /*type*/)
{
    return true;
}

} // namespace armnnUtils
