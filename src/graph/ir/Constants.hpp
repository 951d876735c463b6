// The kinds of constant: a range of a model's file, a copy of some bytes, the output of a generator function, and a
// lazy operation on other constants.
#pragma once

#include "base/File.hpp"

#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>
#include <ulna/backends/Constant.hpp>
#include <ulna/backends/Operation.hpp>

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace ulna
{

/// Computes a primitive on dense tensors. It is passed in, so that this folder does not depend on a backend.
using ConstantFolder = void (*)(const Operation& operation, Span<ConstTensor> inputs, Span<Tensor> outputs);

/// A constant of up to this size, such as a scalar or a shape, holds its own bytes, and its identity comes from them.
/// Exporters repeat such constants in every block, and layers that read equal ones can then be merged.
constexpr std::uint64_t TinyBytes = 64;

/// The tensor at `offset`, which the caller has checked to lie within the bytes. It need not be aligned.
/// Unless it is tiny, its identity comes from `file`, the offset and the type. `file` is the name by which the model
/// refers to an external file, and is empty for the model's own bytes.
ConstantPtr MakeModelConstant(const TensorInfo& info, const platform::Bytes& model, std::uint64_t offset,
                              std::string_view file = {});

/// A range of one of the model's files.
struct FilePlace
{
    std::shared_ptr<platform::File> file;
    platform::ByteRange range;

    bool operator==(const FilePlace& other) const { return file == other.file && range.offset == other.range.offset; }
};

/// Where the constant's own bytes lie, if each reading copies them from a file. It looks through reshapes and changes
/// of type that keep the bytes. See PartialReads.hpp.
std::optional<FilePlace> FindInFile(const Constant& constant);
/// The same for the constant that this one is computed from, by way of the first operand of each lazy operation.
std::optional<FilePlace> FindSourceInFile(const Constant& constant);

/// The same bytes under another type or shape, with no copy.
ConstantPtr ViewAs(const ConstantPtr& constant, const TensorInfo& info);

/// Copies the bytes. Its identity comes from them.
ConstantPtr MakeConstant(const TensorInfo& info, const void* bytes);

/// Each read calls `fill` on uninitialised memory. `identity` must distinguish its contents from those of every other
/// constant.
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

/// Returns one constant for each output. Small results are computed immediately, and so is the end of a long chain of
/// lazy operations. A dequantization stays lazy however small it is, so that the compiler can find its integers.
std::vector<ConstantPtr> MakeLazyConstants(LazyOp lazyOp);
/// The same, for an operation with one input and one output.
ConstantPtr MakeLazyConstant(const Operation& operation, ConstantPtr operand, ConstantFolder folder);

/// Returns the operation that computes a lazy constant, or null for any other constant.
const LazyOp* GetLazyOp(const Constant& constant);
/// The constant from which lazy reshapes have made this one, or else this one.
const ConstantPtr& SkipReshapes(const ConstantPtr& constant);
/// The matrix that this constant is the lazy transpose of, or null.
ConstantPtr FindTransposedMatrix(const Constant& constant);
/// Whether each element of the layer's result is an element of its only input.
bool PicksFromOneInput(LayerKind kind);
/// The float16 constant that this one was widened from, rearranged in the same way. Null if there is none.
ConstantPtr FindStoredFloat16(const Constant& constant);

} // namespace ulna
