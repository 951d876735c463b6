// The C structs through which a TFLite interpreter talks to a delegate. The layouts are TFLite's, as they have been
// since release 2.5, and the names are ours. A struct that only the interpreter allocates ends with the last member
// that we use. The interpreter may be older or newer than these, since TFLite only appends members.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

struct TfLiteDelegate;

namespace armnnDelegate::abi
{

enum class Status : int
{
    Ok,
    Error,
};

/// Its elements follow it. The interpreter frees one with free().
template <typename Element>
struct Array
{
    int size;
};
using IntArray = Array<int>;

/// Empty for null.
template <typename Element>
std::span<const Element> View(const Array<Element>* array)
{
    return array ? std::span(reinterpret_cast<const Element*>(array + 1), static_cast<std::size_t>(array->size))
                 : std::span<const Element>();
}

enum class Allocation : int
{
    ReadOnly = 1, ///< In the model's file.
    Dynamic = 4,  ///< Its shape is known only in a run, and ResizeTensor allocates it, for free() to release.
};

enum class QuantizationKind : int
{
    None,
    Affine,
};

struct AffineQuantization
{
    const Array<float>* scales;
    const IntArray* zeroPoints;
    std::int32_t axis;
};

struct SparseDimension
{
    int format;
    int denseSize;
    const IntArray* segments;
    const IntArray* indices;
};

struct Sparsity
{
    const IntArray* traversalOrder;
    const IntArray* blockMap;
    const SparseDimension* dimensions;
    int dimensionCount;
};

/// All of it, since the context has an array of them.
struct Tensor
{
    int type;
    void* data;
    IntArray* sizes;
    float scale;
    std::int32_t zeroPoint;
    Allocation allocation;
    std::size_t bytes;
    const void* allocator;
    const char* name;
    TfLiteDelegate* delegate;
    int bufferHandle;
    bool isStale;
    bool isVariable;
    struct
    {
        QuantizationKind kind;
        const void* parameters;
    } quantization;
    const Sparsity* sparsity;
    const IntArray* signature;
};

struct Node
{
    const IntArray* inputs;
    const IntArray* outputs;
    const IntArray* intermediates;
    const IntArray* temporaries;
    void* userData;
    const void* builtinOptions;
    const void* customOptions;
    int customOptionsSize;
};

struct Context;

/// The kernel of an operator. It is passed by value, so it has room for the members that later releases add, which are
/// all optional.
struct Registration
{
    void* (*init)(Context* context, const char* buffer, std::size_t size);
    void (*free)(Context* context, void* userData);
    Status (*prepare)(Context* context, Node* node);
    Status (*invoke)(Context* context, Node* node);
    const char* (*describe)(const Context* context, const Node* node);
    std::int32_t builtinCode;
    const char* customName;
    int version;
    std::uint64_t later[16];
};

constexpr std::int32_t CustomCode = 32;
constexpr std::int32_t DelegateCode = 51;

/// One partition, which `init` gets as its buffer.
struct DelegateParams
{
    TfLiteDelegate* delegate;
    const IntArray* nodes;
    const IntArray* inputs;
    const IntArray* outputs;
};

/// One subgraph of the interpreter.
struct Context
{
    std::size_t tensorCount;
    Status (*getExecutionPlan)(Context* context, IntArray** nodes);
    Tensor* tensors;
    void* subgraph;
    /// It takes over `sizes`.
    Status (*resizeTensor)(Context* context, Tensor* tensor, IntArray* sizes);
    void (*reportError)(Context* context, const char* format, ...);
    void* addTensors;
    Status (*getNodeAndRegistration)(Context* context, int index, Node** node, Registration** registration);
    Status (*replaceNodes)(Context* context, Registration kernel, const IntArray* nodes, TfLiteDelegate* delegate);
    int recommendedThreads;
    void* getExternalContext;
    void* setExternalContext;
    bool allowsFloat16;
    void* profiler;
    void* forMicrocontrollers[4];
    void* resizeTensorExplicit;
    /// The result is valid until the next call.
    Status (*previewPartitions)(Context* context, const IntArray* nodes, DelegateParams** partitions, int* count);
};

constexpr std::int64_t AllowsDynamicTensors = 1;

} // namespace armnnDelegate::abi

struct TfLiteDelegate
{
    void* data;
    armnnDelegate::abi::Status (*prepare)(armnnDelegate::abi::Context* context, TfLiteDelegate* delegate);
    void* bufferHandleFunctions[3];
    std::int64_t flags;
    void* later[8];
};
