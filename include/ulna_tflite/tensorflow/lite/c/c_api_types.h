// The statuses and element types of TensorFlow Lite's C API, as Ulna implements it.
//
// These headers have the names, numbers and layouts of release 2.17. They include each other by relative paths, so they
// never mix with another copy on the include path. This one and c_api.h, and likewise common.h and xnnpack_delegate.h,
// need no others: Rust's tflitec crate copies only those four.
#pragma once

#include <stdint.h>

#define TFL_CAPI_EXPORT __attribute__((visibility("default")))

typedef enum TfLiteStatus
{
    kTfLiteOk = 0,
    kTfLiteError = 1,
    kTfLiteDelegateError = 2,
    kTfLiteApplicationError = 3,
    kTfLiteDelegateDataNotFound = 4,
    kTfLiteDelegateDataWriteError = 5,
    kTfLiteDelegateDataReadError = 6,
    kTfLiteUnresolvedOps = 7, ///< The model needs a custom operator.
    kTfLiteCancelled = 8
} TfLiteStatus;

typedef enum TfLiteType
{
    kTfLiteNoType = 0,
    kTfLiteFloat32 = 1,
    kTfLiteInt32 = 2,
    kTfLiteUInt8 = 3,
    kTfLiteInt64 = 4,
    kTfLiteString = 5,
    kTfLiteBool = 6,
    kTfLiteInt16 = 7,
    kTfLiteComplex64 = 8,
    kTfLiteInt8 = 9,
    kTfLiteFloat16 = 10,
    kTfLiteFloat64 = 11,
    kTfLiteComplex128 = 12,
    kTfLiteUInt64 = 13,
    kTfLiteResource = 14,
    kTfLiteVariant = 15,
    kTfLiteUInt32 = 16,
    kTfLiteUInt16 = 17,
    kTfLiteInt4 = 18,
    kTfLiteBFloat16 = 19
} TfLiteType;

/// A stored integer stands for scale * (stored - zero_point). Both are 0 unless the tensor has exactly one scale.
typedef struct TfLiteQuantizationParams
{
    float scale;
    int32_t zero_point;
} TfLiteQuantizationParams;

// common.h has the members of these two.
typedef struct TfLiteTensor TfLiteTensor;
typedef struct TfLiteDelegate TfLiteDelegate;

typedef TfLiteDelegate TfLiteOpaqueDelegate;
