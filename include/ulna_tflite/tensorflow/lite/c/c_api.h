// TensorFlow Lite's C API, as Ulna implements it in libtensorflowlite_c.so. It runs TFLite and ONNX models.
//
//     TfLiteModel* model = TfLiteModelCreateFromFile("model.tflite");
//     TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, NULL);
//     TfLiteModelDelete(model);
//     TfLiteInterpreterAllocateTensors(interpreter);
//     TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(interpreter, 0), pixels, sizeof pixels);
//     TfLiteInterpreterInvoke(interpreter);
//     TfLiteTensorCopyToBuffer(TfLiteInterpreterGetOutputTensor(interpreter, 0), scores, sizeof scores);
//     TfLiteInterpreterDelete(interpreter);
//
// A call that fails returns an error status, or else NULL, -1 or 0. It gives the reason to the error reporter, or to
// standard error if there is none. A function that deletes something accepts NULL.
//
// Threads may share a model. An interpreter and its signature runners are for one thread at a time, but for cancelling.
#pragma once

#include "c_api_types.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TfLiteModel TfLiteModel;
typedef struct TfLiteInterpreterOptions TfLiteInterpreterOptions;
typedef struct TfLiteInterpreter TfLiteInterpreter;
typedef struct TfLiteSignatureRunner TfLiteSignatureRunner;

/// "2.17.1+ulna": the release whose API this is, and a mark that tells the two libraries apart.
TFL_CAPI_EXPORT const char* TfLiteVersion(void);
TFL_CAPI_EXPORT const char* TfLiteExtensionApisVersion(void);
/// The version of the .tflite format.
TFL_CAPI_EXPORT int TfLiteSchemaVersion(void);

// Models. The format is known from the content. A reporter here is only told why the model does not load.

/// Copies the bytes.
TFL_CAPI_EXPORT TfLiteModel* TfLiteModelCreate(const void* bytes, size_t size);
TFL_CAPI_EXPORT TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* bytes, size_t size,
                                                                void (*reporter)(void* user_data, const char* format,
                                                                                 va_list args),
                                                                void* user_data);
/// Nothing may write to the file while the model or one of its interpreters lives.
TFL_CAPI_EXPORT TfLiteModel* TfLiteModelCreateFromFile(const char* path);
TFL_CAPI_EXPORT TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(
    const char* path, void (*reporter)(void* user_data, const char* format, va_list args), void* user_data);
TFL_CAPI_EXPORT void TfLiteModelDelete(TfLiteModel* model);

// Options.

TFL_CAPI_EXPORT TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate(void);
TFL_CAPI_EXPORT TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions* options);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options);
/// The caller's thread counts as one. The default of -1, and 0, both mean one thread.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options, int32_t threads);
/// Ulna runs the whole model itself. It takes the settings of an XNNPACK delegate, and warns of any other delegate.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options,
                                                         TfLiteOpaqueDelegate* delegate);
/// The reporter is called on the thread whose call fails. Pass `format` and `args` to vfprintf() or the like.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options,
                                                              void (*reporter)(void* user_data, const char* format,
                                                                               va_list args),
                                                              void* user_data);
/// Without this, TfLiteInterpreterCancel() and TfLiteSignatureRunnerCancel() fail.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options, bool enable);

// Interpreters. Their tensors belong to them, and each TfLiteTensor keeps its address until the interpreter is deleted.

/// `options` may be NULL. The model and the options may be deleted as soon as this returns.
TFL_CAPI_EXPORT TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model,
                                                           const TfLiteInterpreterOptions* options);
TFL_CAPI_EXPORT void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter);

TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter, int32_t input);
/// If an output's shape depends on data, each run sets it. Its memory moves only when it has to grow.
TFL_CAPI_EXPORT const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter,
                                                                     int32_t output);
/// For each input, or each output, the index that TfLiteInterpreterGetTensor() takes.
TFL_CAPI_EXPORT const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* interpreter);
/// Any tensor of the main graph, or NULL past the last. Only inputs, outputs and constants have data.
TFL_CAPI_EXPORT TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int index);

/// Unless the input already has these sizes, it loses its data, and the tensors must be allocated again.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t input,
                                                                const int* sizes, int32_t rank);
/// Compiles the model for the inputs' sizes, and gives memory to the inputs and outputs. It does nothing if no size has
/// changed since the last call, and otherwise also resets the variable tensors.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter);
/// Makes the run that is in progress return kTfLiteCancelled. Any thread may call it, and later runs are not affected.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter);

// Signatures: the model's functions, whose inputs and outputs go by name. They share the interpreter's variables. An
// ONNX model has one, "serving_default".

TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter, int32_t index);
/// The caller deletes the result. Runners for the same key share their tensors.
TFL_CAPI_EXPORT TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter* interpreter,
                                                                           const char* key);
TFL_CAPI_EXPORT void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* runner);

TFL_CAPI_EXPORT size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* runner);
TFL_CAPI_EXPORT size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* runner);
/// The names are in alphabetical order.
TFL_CAPI_EXPORT const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* runner, int32_t input);
TFL_CAPI_EXPORT const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* runner, int32_t output);
TFL_CAPI_EXPORT TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* runner, const char* name);
TFL_CAPI_EXPORT const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner* runner,
                                                                         const char* name);

/// Unlike an interpreter, a runner may change only the sizes that the model leaves open.
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* runner, const char* name,
                                                                    const int* sizes, int32_t rank);
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* runner);
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* runner);

// Tensors.

TFL_CAPI_EXPORT TfLiteType TfLiteTensorType(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t axis);
TFL_CAPI_EXPORT size_t TfLiteTensorByteSize(const TfLiteTensor* tensor);
/// NULL until the tensors are allocated. A run reads and writes this memory in place.
TFL_CAPI_EXPORT void* TfLiteTensorData(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT const char* TfLiteTensorName(const TfLiteTensor* tensor);
TFL_CAPI_EXPORT TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor);
/// In both, `size` must be exactly the tensor's.
TFL_CAPI_EXPORT TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* from, size_t size);
TFL_CAPI_EXPORT TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* to, size_t size);

#ifdef __cplusplus
}
#endif
