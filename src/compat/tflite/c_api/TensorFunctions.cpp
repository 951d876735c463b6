// The C functions that take a TfLiteTensor.
#include "compat/tflite/c_api/TensorSlot.hpp"

#include <cstring>

using namespace ulna::c_api;

namespace
{

template <typename Read>
auto ReadTensor(const TfLiteTensor* tensor, std::invoke_result_t<Read, const TfLiteTensor&> failure, const Read& read)
{
    return Guard({}, failure, [&] { return read(*Require(tensor, "tensor")); });
}

/// Throws unless `size` bytes can be copied between the tensor and the buffer.
void RequireCopyable(const TfLiteTensor* tensor, const void* buffer, std::size_t size)
{
    const char* name = Require(tensor, "tensor")->name ? tensor->name : "";
    if (size != tensor->bytes)
        ulna::Throw<ulna::InvalidArgumentException>("'{}' has {} bytes, but the buffer has {}", name, tensor->bytes,
                                                    size);
    if (size == 0)
        return;
    Require(buffer, "buffer");
    if (!tensor->data.data)
        ulna::Throw<ulna::InvalidArgumentException>(
            "'{}' has no data: only inputs and outputs have any, once the tensors are allocated", name);
}

} // namespace

TfLiteType TfLiteTensorType(const TfLiteTensor* tensor)
{
    return ReadTensor(tensor, kTfLiteNoType, [](const auto& own) { return own.type; });
}

int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor)
{
    return ReadTensor(tensor, -1, [](const auto& own) { return own.dims ? own.dims->size : -1; });
}

int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t axis)
{
    return Guard(TensorSlot::FindReporter(tensor), -1,
                 [&] { return ItemAt(ulna::tflite_abi::View(Require(tensor, "tensor")->dims), axis, "axis"); });
}

size_t TfLiteTensorByteSize(const TfLiteTensor* tensor)
{
    return ReadTensor(tensor, 0, [](const auto& own) { return own.bytes; });
}

void* TfLiteTensorData(const TfLiteTensor* tensor)
{
    return ReadTensor(tensor, nullptr, [](const auto& own) { return own.data.data; });
}

const char* TfLiteTensorName(const TfLiteTensor* tensor)
{
    return ReadTensor(tensor, nullptr, [](const auto& own) { return own.name; });
}

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor)
{
    return ReadTensor(tensor, {}, [](const auto& own) { return own.params; });
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* from, size_t size)
{
    return Guard(TensorSlot::FindReporter(tensor), [&] {
        RequireCopyable(tensor, from, size);
        if (tensor->allocation_type == kTfLiteMmapRo)
            ulna::Throw<ulna::InvalidArgumentException>("'{}' is a constant, and cannot be written",
                                                        tensor->name ? tensor->name : "");
        if (size > 0)
            std::memmove(tensor->data.data, from, size);
    });
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* to, size_t size)
{
    return Guard(TensorSlot::FindReporter(tensor), [&] {
        RequireCopyable(tensor, to, size);
        if (size > 0)
            std::memmove(to, tensor->data.data, size);
    });
}
