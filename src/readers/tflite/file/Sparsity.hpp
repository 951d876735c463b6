#pragma once

#include "base/Platform.hpp"
#include "readers/flatbuffer/Table.hpp"

#include <ulna/backends/Constant.hpp>

namespace ulna::tflite
{

/// The dense tensor that a SparsityParameters table and the `size` bytes of elements at `offset` stand for. It is
/// expanded only when it is read, but every index is checked here. Throws ParseException.
ConstantPtr MakeSparseConstant(const TensorInfo& info, const flatbuffer::Table& sparsity, const platform::Bytes& model,
                               std::uint64_t offset, std::uint64_t size);

} // namespace ulna::tflite
