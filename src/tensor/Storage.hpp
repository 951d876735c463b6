#pragma once

#include <ulna/TensorInfo.hpp>

#include <string_view>

namespace ulna
{

/// Whether their elements are stored alike. That is all that a caller must match: the model has the quantization.
inline bool HaveSameStorage(const TensorInfo& a, const TensorInfo& b)
{
    return a.GetDataType() == b.GetDataType() ||
           std::string_view(GetStorageName(a.GetDataType())) == GetStorageName(b.GetDataType());
}

} // namespace ulna
