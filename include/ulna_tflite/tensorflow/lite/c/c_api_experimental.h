// The part of the C API that TensorFlow Lite calls experimental. Errors are reported as c_api.h describes.
#pragma once

#include "../builtin_ops.h"
#include "c_api.h"
#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Resets the tensors that the file marks as variable, such as an LSTM's state. A model that has only resource
/// variables keeps their values, as it does in TensorFlow Lite: create a new interpreter to start it again.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter);
/// It has a name, a type and a shape, but no data, since the engine keeps the state.
TFL_CAPI_EXPORT TfLiteTensor* TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter* interpreter,
                                                                 int32_t variable);

/// The index that TfLiteInterpreterGetTensor() takes.
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter, int32_t input);
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter, int32_t output);

/// Puts an input or an output in the caller's memory, which must outlive the interpreter. It must be aligned to 64
/// bytes, unless `flags` has kTfLiteCustomAllocationFlagsSkipAlignCheck. Allocating the tensors checks that it is large
/// enough.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter* interpreter, int index,
                                                                           const TfLiteCustomAllocation* allocation,
                                                                           int64_t flags);

/// As TfLiteInterpreterCancel().
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* runner);

// Kernels. Ulna runs only its own, and never calls a TfLiteRegistration.

/// TfLiteInterpreterCreate() refuses options that replace a builtin operator.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions* options, TfLiteBuiltinOperator op,
                                                          const TfLiteRegistration* kernel, int32_t min_version,
                                                          int32_t max_version);
/// TfLiteInterpreterCreate() warns that the kernel is not used. If the model needs an operator that Ulna lacks,
/// allocating its tensors gives kTfLiteUnresolvedOps.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options, const char* name,
                                                         const TfLiteRegistration* kernel, int32_t min_version,
                                                         int32_t max_version);

// Delegates.

/// As TfLiteInterpreterOptionsAddDelegate(), for an interpreter that exists. It keeps its tensors and its state.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter* interpreter,
                                                                      TfLiteDelegate* delegate);
/// These three have no effect: there is no NNAPI on Linux, no delegate runs, and every output is in ordinary memory.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* options, bool enable);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions* options, bool enable);
TFL_CAPI_EXPORT void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter* interpreter, bool allow);

#ifdef __cplusplus
}
#endif
