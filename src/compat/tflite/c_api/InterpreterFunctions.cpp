// The C functions that take a TfLiteInterpreter, but for those about signatures.
#include "compat/tflite/c_api/Interpreter.hpp"

#include <tensorflow/lite/c/c_api_experimental.h>

using namespace ulna::c_api;

namespace
{

/// One of the main graph's lists of tensor indices.
struct TensorList
{
    const std::vector<int>& (Subgraph::*get)() const;
    const char* item;

    const std::vector<int>& Of(const TfLiteInterpreter* handle) const { return (Unwrap(handle).GetMain().*get)(); }

    int Count(const TfLiteInterpreter* handle) const
    {
        return Guard({}, 0, [&] { return static_cast<int>(Of(handle).size()); });
    }

    const int* GetIndices(const TfLiteInterpreter* handle) const
    {
        return Guard({}, nullptr, [&] { return Of(handle).data(); });
    }

    int GetIndex(const TfLiteInterpreter* handle, int position) const
    {
        return Guard(FindReporter(handle), -1, [&] { return ItemAt(Of(handle), position, item); });
    }

    TfLiteTensor* GetTensor(const TfLiteInterpreter* handle, int position) const
    {
        const int index = GetIndex(handle, position);
        return index < 0 ? nullptr : TfLiteInterpreterGetTensor(handle, index);
    }
};

constexpr TensorList Inputs = {&Subgraph::GetInputs, "input"};
constexpr TensorList Outputs = {&Subgraph::GetOutputs, "output"};
constexpr TensorList Variables = {&Subgraph::GetVariables, "variable tensor"};

} // namespace

TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model, const TfLiteInterpreterOptions* options)
{
    const TfLiteInterpreterOptions defaults;
    const TfLiteInterpreterOptions& chosen = options ? *options : defaults;
    return Guard(chosen.reporter, nullptr, [&] {
        return new TfLiteInterpreter{std::make_shared<Interpreter>(*Require(model, "model"), chosen)};
    });
}

void TfLiteInterpreterDelete(TfLiteInterpreter* handle) { delete handle; }

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* handle) { return Inputs.Count(handle); }
int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* handle) { return Outputs.Count(handle); }
int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* handle) { return Variables.Count(handle); }
const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* handle) { return Inputs.GetIndices(handle); }
const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* handle) { return Outputs.GetIndices(handle); }

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* handle, int32_t input)
{
    return Inputs.GetIndex(handle, input);
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* handle, int32_t output)
{
    return Outputs.GetIndex(handle, output);
}

TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* handle, int32_t input)
{
    return Inputs.GetTensor(handle, input);
}

const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* handle, int32_t output)
{
    return Outputs.GetTensor(handle, output);
}

TfLiteTensor* TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter* handle, int32_t variable)
{
    return Variables.GetTensor(handle, variable);
}

TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* handle, int index)
{
    return Guard(FindReporter(handle), nullptr, [&] {
        // No function counts the tensors, so a program finds the last by going past it. That is no error.
        Subgraph& graph = Unwrap(handle).GetMain();
        return graph.HasTensor(index) ? &graph.GetSlot(index).GetStruct() : nullptr;
    });
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* handle, int32_t input, const int* sizes,
                                                int32_t rank)
{
    return Guard(FindReporter(handle), [&] {
        Subgraph& graph = Unwrap(handle).GetMain();
        graph.Resize(ItemAt(graph.GetInputs(), input, "input"), sizes, rank, /*isStrict=*/false);
    });
}

TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter* handle, int index,
                                                           const TfLiteCustomAllocation* allocation, int64_t flags)
{
    return Guard(FindReporter(handle), [&] {
        constexpr std::uintptr_t alignment = 64;
        const void* memory = Require(Require(allocation, "custom allocation")->data, "custom allocation's memory");
        if (!(flags & kTfLiteCustomAllocationFlagsSkipAlignCheck) &&
            reinterpret_cast<std::uintptr_t>(memory) % alignment != 0)
            ulna::Throw<ulna::InvalidArgumentException>("a custom allocation must be aligned to {} bytes", alignment);
        Unwrap(handle).GetMain().UseCallersMemory(index, *allocation);
    });
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* handle)
{
    return Guard(FindReporter(handle), [&] { Unwrap(handle).GetMain().Allocate(Unwrap(handle).GetEngine()); });
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* handle)
{
    return Guard(FindReporter(handle), [&] { Unwrap(handle).GetMain().Invoke(Unwrap(handle).GetEngine()); });
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* handle)
{
    return Guard(FindReporter(handle),
                 [&] { Unwrap(handle).GetMain().ResetVariableTensors(Unwrap(handle).GetEngine()); });
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* handle)
{
    return Guard(FindReporter(handle), [&] { Unwrap(handle).Cancel(); });
}

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter* handle, TfLiteDelegate* delegate)
{
    const TfLiteStatus status = Guard(FindReporter(handle), [&] { Unwrap(handle).AddDelegate(delegate); });
    // This status tells the program that the interpreter still works, without the delegate.
    return handle && status != kTfLiteOk ? kTfLiteDelegateError : status;
}

void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter* /*handle*/, bool /*allow*/) {}
