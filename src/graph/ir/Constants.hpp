// The kinds of constant: a stretch of a model, bytes of its own, a function's work, and a lazy constant.
#pragma once

#include "base/Platform.hpp"

#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>
#include <ulna/backends/Constant.hpp>
#include <ulna/backends/Operation.hpp>

#include <functional>
#include <string_view>
#include <vector>

namespace ulna
{

/// Computes a primitive on dense tensors. It is handed in, so that this folder includes no backend.
using ConstantFolder = void (*)(const Operation& operation, Span<ConstTensor> inputs, Span<Tensor> outputs);

/// The tensor at `offset`, which the caller has checked to lie within the bytes. It need not be aligned.
/// Its identity comes from `file`, the offset and the type. `file` is the name by which the model refers to an external
/// file, and is empty for the model's own bytes.
ConstantPtr MakeModelConstant(const TensorInfo& info, const platform::Bytes& model, std::uint64_t offset,
                              std::string_view file = {});

/// Whether its bytes lie in the model's file, so that each reading copies them from there.
bool IsInFile(const Constant& constant);
/// For such a constant, a new image of its bytes, with none loaded yet. See PartialReads.hpp.
std::shared_ptr<platform::FileImage> OpenImage(const Constant& constant);

/// Copies the bytes. Its identity comes from them.
ConstantPtr MakeConstant(const TensorInfo& info, const void* bytes);

/// Each reading calls `fill` on uninitialised memory. `identity` must tell what it writes from all other constants.
ConstantPtr MakeGeneratedConstant(const TensorInfo& info, const ConstantId& identity, std::function<void(void*)> fill);

/// A result up to this size is computed at once. Shape arithmetic is this small, and is read many times over.
constexpr std::uint64_t EagerBytes = 256;

struct LazyOp
{
    Operation operation;
    std::vector<ConstantPtr> operands;
    std::vector<TensorInfo> outputs;
    ConstantFolder folder;
};

/// One constant for each output. Small results are computed at once, as is the end of a long chain of lazy constants.
/// A dequantized one stays a lazy constant however small, for the compiler to find its integers.
std::vector<ConstantPtr> MakeLazyConstants(LazyOp lazyOp);
/// The same, for an operation with one input and one output.
ConstantPtr MakeLazyConstant(const Operation& operation, ConstantPtr operand, ConstantFolder folder);

/// Null for a constant that is not, or is no longer, a lazy constant.
const LazyOp* GetLazyOp(const Constant& constant);
/// The constant from which lazy reshapes have made this one, or else this one.
const ConstantPtr& SkipReshapes(const ConstantPtr& constant);

} // namespace ulna
