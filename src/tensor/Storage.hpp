#pragma once

#include <ulna/TensorInfo.hpp>

#include <string_view>

namespace ulna
{

/// Whether two tensors store their elements in the same type. A caller's tensor need match only this, because the
/// quantization parameters come from the model.
inline bool HaveSameStorage(const TensorInfo& a, const TensorInfo& b)
{
    return a.GetDataType() == b.GetDataType() ||
           std::string_view(GetStorageName(a.GetDataType())) == GetStorageName(b.GetDataType());
}

} // namespace ulna
