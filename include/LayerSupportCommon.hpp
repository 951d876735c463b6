// Arm NN keeps this header in its source tree, but backends and tools include it by name.
#pragma once

#include <armnn/Descriptors.hpp>
#include <armnn/Optional.hpp>
#include <armnn/utility/IgnoreUnused.hpp>

namespace armnn
{

template <typename T, typename Value>
void SetValueChecked(Optional<T&> target, Value&& value)
{
    if (target)
        target.value() = std::forward<Value>(value);
}

/// Calls the one of five functions that is for the type, with the reason and the further arguments.
template <typename Float16, typename Float32, typename Uint8, typename Int32, typename Boolean, typename... Args>
bool IsSupportedForDataTypeGeneric(Optional<std::string&> reason, DataType type, Float16 float16, Float32 float32,
                                   Uint8 uint8, Int32 int32, Boolean boolean, Args&&... args)
{
    return (type == DataType::Float16 && float16(reason, args...)) ||
           (type == DataType::Float32 && float32(reason, args...)) ||
           (type == DataType::QAsymmU8 && uint8(reason, args...)) ||
           (type == DataType::Signed32 && int32(reason, args...)) ||
           (type == DataType::Boolean && boolean(reason, args...));
}

// Functions to pass to that.

template <typename... Args>
bool TrueFunc(Optional<std::string&> /*reason*/, Args&&... /*args*/)
{
    return true;
}

template <typename... Args>
bool FalseFunc(Optional<std::string&> /*reason*/, Args&&... /*args*/)
{
    return false;
}

#define ARMNN_REFUSAL(Name, what)                                                                                      \
    template <typename... Args>                                                                                        \
    bool Name(Optional<std::string&> reason, Args&&...)                                                                \
    {                                                                                                                  \
        SetValueChecked(reason, "the backend does not support this layer with " what);                                 \
        return false;                                                                                                  \
    }
ARMNN_REFUSAL(FalseFuncF16, "float16")
ARMNN_REFUSAL(FalseFuncF32, "float32")
ARMNN_REFUSAL(FalseFuncU8, "8-bit data")
ARMNN_REFUSAL(FalseFuncI32, "int32")
ARMNN_REFUSAL(FalseInputFuncF16, "a float16 input")
ARMNN_REFUSAL(FalseInputFuncF32, "a float32 input")
ARMNN_REFUSAL(FalseOutputFuncF16, "a float16 output")
ARMNN_REFUSAL(FalseOutputFuncF32, "a float32 output")
#undef ARMNN_REFUSAL

} // namespace armnn
