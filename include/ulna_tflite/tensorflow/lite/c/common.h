// The structs of TensorFlow Lite whose members programs use: tensors, and those through which an interpreter talks to a
// kernel or a delegate. The layouts are a binary interface. TensorFlow Lite only ever appends to them.
#pragma once

#include "c_api_types.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Returns from the calling function unless `call` gives kTfLiteOk.
#define TF_LITE_ENSURE_STATUS(call)                                                                                    \
    do                                                                                                                 \
    {                                                                                                                  \
        const TfLiteStatus tflite_status_ = (call);                                                                    \
        if (tflite_status_ != kTfLiteOk)                                                                               \
            return tflite_status_;                                                                                     \
    } while (0)

/// "FLOAT32"
TFL_CAPI_EXPORT const char* TfLiteTypeGetName(TfLiteType type);

// Arrays, each in one block from malloc(). `__extension__` lets strict C++ accept a flexible array member.

__extension__ typedef struct TfLiteIntArray
{
    int size;
    int data[];
} TfLiteIntArray;

__extension__ typedef struct TfLiteFloatArray
{
    int size;
    float data[];
} TfLiteFloatArray;

TFL_CAPI_EXPORT size_t TfLiteIntArrayGetSizeInBytes(int size);
/// The elements are not initialised.
TFL_CAPI_EXPORT TfLiteIntArray* TfLiteIntArrayCreate(int size);
TFL_CAPI_EXPORT TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* array);
TFL_CAPI_EXPORT int TfLiteIntArrayEqual(const TfLiteIntArray* a, const TfLiteIntArray* b);
TFL_CAPI_EXPORT int TfLiteIntArrayEqualsArray(const TfLiteIntArray* array, int size, const int* elements);
TFL_CAPI_EXPORT void TfLiteIntArrayFree(TfLiteIntArray* array);

TFL_CAPI_EXPORT int TfLiteFloatArrayGetSizeInBytes(int size);
TFL_CAPI_EXPORT TfLiteFloatArray* TfLiteFloatArrayCreate(int size);
TFL_CAPI_EXPORT TfLiteFloatArray* TfLiteFloatArrayCopy(const TfLiteFloatArray* array);
TFL_CAPI_EXPORT void TfLiteFloatArrayFree(TfLiteFloatArray* array);

// Tensors.

typedef struct TfLiteComplex64
{
    float re, im;
} TfLiteComplex64;

typedef struct TfLiteComplex128
{
    double re, im;
} TfLiteComplex128;

typedef struct TfLiteFloat16
{
    uint16_t data;
} TfLiteFloat16;

typedef struct TfLiteBFloat16
{
    uint16_t data;
} TfLiteBFloat16;

/// One pointer, under each type that the elements may have.
typedef union TfLitePtrUnion {
    int32_t* i32;
    uint32_t* u32;
    int64_t* i64;
    uint64_t* u64;
    float* f;
    TfLiteFloat16* f16;
    TfLiteBFloat16* bf16;
    double* f64;
    char* raw;
    const char* raw_const;
    uint8_t* uint8;
    bool* b;
    int16_t* i16;
    uint16_t* ui16;
    TfLiteComplex64* c64;
    TfLiteComplex128* c128;
    int8_t* int8;
    void* data;
} TfLitePtrUnion;

typedef enum TfLiteQuantizationType
{
    kTfLiteNoQuantization = 0,
    kTfLiteAffineQuantization = 1,
    kTfLiteBlockwiseQuantization = 2
} TfLiteQuantizationType;

typedef struct TfLiteQuantization
{
    TfLiteQuantizationType type;
    void* params; ///< A TfLiteAffineQuantization, if the type says so.
} TfLiteQuantization;

/// One scale and zero point, or one for each index along an axis.
typedef struct TfLiteAffineQuantization
{
    TfLiteFloatArray* scale;
    TfLiteIntArray* zero_point;
    int32_t quantized_dimension;
} TfLiteAffineQuantization;

typedef enum TfLiteDimensionType
{
    kTfLiteDimDense = 0,
    kTfLiteDimSparseCSR = 1
} TfLiteDimensionType;

typedef struct TfLiteDimensionMetadata
{
    TfLiteDimensionType format;
    int dense_size;
    TfLiteIntArray* array_segments;
    TfLiteIntArray* array_indices;
} TfLiteDimensionMetadata;

typedef struct TfLiteSparsity
{
    TfLiteIntArray* traversal_order;
    TfLiteIntArray* block_map;
    TfLiteDimensionMetadata* dim_metadata;
    int dim_metadata_size;
} TfLiteSparsity;

typedef enum TfLiteAllocationType
{
    kTfLiteMemNone = 0,
    kTfLiteMmapRo = 1,            ///< A constant of the model.
    kTfLiteArenaRw = 2,           ///< Its size is known once the tensors are allocated.
    kTfLiteArenaRwPersistent = 3, ///< A variable tensor.
    kTfLiteDynamic = 4,           ///< Only a run can tell its size.
    kTfLitePersistentRo = 5,
    kTfLiteCustom = 6, ///< In memory that the program has given.
    kTfLiteVariantObject = 7,
    kTfLiteNonCpu = 8
} TfLiteAllocationType;

typedef struct TfLiteCustomAllocation
{
    void* data;
    size_t bytes;
} TfLiteCustomAllocation;

typedef enum TfLiteCustomAllocationFlags
{
    kTfLiteCustomAllocationFlagsNone = 0,
    kTfLiteCustomAllocationFlagsSkipAlignCheck = 1
} TfLiteCustomAllocationFlags;

typedef int TfLiteBufferHandle;
enum
{
    kTfLiteNullBufferHandle = -1
};

struct TfLiteTensor
{
    TfLiteType type;
    TfLitePtrUnion data;
    TfLiteIntArray* dims;
    TfLiteQuantizationParams params;
    TfLiteAllocationType allocation_type;
    size_t bytes;
    const void* allocation; ///< Private to the interpreter.
    const char* name;
    TfLiteDelegate* delegate;
    TfLiteBufferHandle buffer_handle;
    bool data_is_stale;
    bool is_variable;
    TfLiteQuantization quantization;
    TfLiteSparsity* sparsity;
    /// The declared shape, with -1 for each size that the model leaves open. It may be empty or NULL if none is.
    const TfLiteIntArray* dims_signature;
};

// Kernels and delegates. Bindings name these types, and Ulna's own delegate is written against them, but an interpreter
// of Ulna's never makes or calls one.

/// In place of a tensor's index, an input that is left out.
#define kTfLiteOptionalTensor (-1)

typedef struct TfLiteContext TfLiteContext;

typedef struct TfLiteNode
{
    TfLiteIntArray* inputs;
    TfLiteIntArray* outputs;
    TfLiteIntArray* intermediates;
    TfLiteIntArray* temporaries;
    void* user_data; ///< What the kernel's `init` returned.
    void* builtin_data;
    const void* custom_initial_data;
    int custom_initial_data_size;
    TfLiteDelegate* delegate;
    bool might_have_side_effect;
} TfLiteNode;

/// The kernel of an operator.
typedef struct TfLiteRegistration
{
    void* (*init)(TfLiteContext* context, const char* buffer, size_t size);
    void (*free)(TfLiteContext* context, void* user_data);
    TfLiteStatus (*prepare)(TfLiteContext* context, TfLiteNode* node);
    TfLiteStatus (*invoke)(TfLiteContext* context, TfLiteNode* node);
    const char* (*profiling_string)(const TfLiteContext* context, const TfLiteNode* node);
    int32_t builtin_code;
    const char* custom_name;
    int version;
    struct TfLiteOperator* registration_external;
    struct TfLiteAsyncKernel* (*async_kernel)(TfLiteContext* context, TfLiteNode* node);
    uint64_t inplace_operator;
} TfLiteRegistration;

/// One partition of the nodes that a delegate takes. The `init` of its kernel gets this as the buffer.
typedef struct TfLiteDelegateParams
{
    TfLiteDelegate* delegate;
    TfLiteIntArray* nodes_to_replace;
    TfLiteIntArray* input_tensors;
    TfLiteIntArray* output_tensors;
} TfLiteDelegateParams;

typedef enum TfLiteExternalContextType
{
    kTfLiteEigenContext = 0,
    kTfLiteGemmLowpContext = 1,
    kTfLiteEdgeTpuContext = 2,
    kTfLiteCpuBackendContext = 3,
    kTfLiteMaxExternalContexts = 4
} TfLiteExternalContextType;

typedef struct TfLiteExternalContext
{
    TfLiteExternalContextType type;
    TfLiteStatus (*Refresh)(TfLiteContext* context);
} TfLiteExternalContext;

/// One subgraph of an interpreter. Only an interpreter allocates one, so this ends with the members of release 2.5.
struct TfLiteContext
{
    size_t tensors_size;
    TfLiteStatus (*GetExecutionPlan)(TfLiteContext* context, TfLiteIntArray** nodes);
    TfLiteTensor* tensors;
    void* impl_;
    /// It takes over `sizes`. It also allocates a dynamic tensor, with malloc().
    TfLiteStatus (*ResizeTensor)(TfLiteContext* context, TfLiteTensor* tensor, TfLiteIntArray* sizes);
    void (*ReportError)(TfLiteContext* context, const char* format, ...);
    TfLiteStatus (*AddTensors)(TfLiteContext* context, int count, int* first_index);
    TfLiteStatus (*GetNodeAndRegistration)(TfLiteContext* context, int index, TfLiteNode** node,
                                           TfLiteRegistration** kernel);
    TfLiteStatus (*ReplaceNodeSubsetsWithDelegateKernels)(TfLiteContext* context, TfLiteRegistration kernel,
                                                          const TfLiteIntArray* nodes, TfLiteDelegate* delegate);
    int recommended_num_threads;
    TfLiteExternalContext* (*GetExternalContext)(TfLiteContext* context, TfLiteExternalContextType type);
    void (*SetExternalContext)(TfLiteContext* context, TfLiteExternalContextType type, TfLiteExternalContext* external);
    bool allow_fp32_relax_to_fp16;
    void* profiler;
    void* (*AllocatePersistentBuffer)(TfLiteContext* context, size_t bytes);
    TfLiteStatus (*AllocateBufferForEval)(TfLiteContext* context, size_t bytes, void** buffer);
    TfLiteStatus (*RequestScratchBufferInArena)(TfLiteContext* context, size_t bytes, int* index);
    void* (*GetScratchBuffer)(TfLiteContext* context, int index);
    TfLiteStatus (*ResizeTensorExplicit)(TfLiteContext* context, TfLiteTensor* tensor, int rank, const int* sizes);
    /// The result is valid until the next call.
    TfLiteStatus (*PreviewDelegatePartitioning)(TfLiteContext* context, const TfLiteIntArray* nodes,
                                                TfLiteDelegateParams** partitions, int* count);
    TfLiteTensor* (*GetTensor)(const TfLiteContext* context, int index);
    struct TfLiteEvalTensor* (*GetEvalTensor)(const TfLiteContext* context, int index);
};

typedef enum TfLiteDelegateFlags
{
    kTfLiteDelegateFlagsNone = 0,
    kTfLiteDelegateFlagsAllowDynamicTensors = 1,
    kTfLiteDelegateFlagsRequirePropagatedShapes = 2,
    kTfLiteDelegateFlagsPerOperatorProfiling = 4
} TfLiteDelegateFlags;

struct TfLiteDelegate
{
    void* data_;
    TfLiteStatus (*Prepare)(TfLiteContext* context, TfLiteDelegate* delegate);
    TfLiteStatus (*CopyFromBufferHandle)(TfLiteContext* context, TfLiteDelegate* delegate, TfLiteBufferHandle handle,
                                         TfLiteTensor* tensor);
    TfLiteStatus (*CopyToBufferHandle)(TfLiteContext* context, TfLiteDelegate* delegate, TfLiteBufferHandle handle,
                                       TfLiteTensor* tensor);
    void (*FreeBufferHandle)(TfLiteContext* context, TfLiteDelegate* delegate, TfLiteBufferHandle* handle);
    int64_t flags;
    struct TfLiteOpaqueDelegateBuilder* opaque_delegate_builder;
};

/// A delegate whose members are all zero.
TFL_CAPI_EXPORT TfLiteDelegate TfLiteDelegateCreate(void);

#ifdef __cplusplus
}
#endif
