#include "graph/layers/Float16.hpp"

namespace ulna
{

bool IsDefinedThroughFloat32(const Operation& operation)
{
    using enum LayerKind;
    if (const auto* resize = operation.As<ResizeDescriptor>())
        return resize->method == ResizeMethod::Linear;
    const LayerKind kind = operation.GetKind();
    return kind == Convolution || kind == TransposedConvolution || kind == MatMul || kind == Pooling ||
           kind == Softmax || kind == LogSoftmax || kind == Normalization || kind == Attention ||
           kind == DecoderAttention || kind == Rotary;
}

bool ComputesFloat16(const Operation& operation)
{
    using enum LayerKind;
    const LayerKind kind = operation.GetKind();
    return kind == Unary || kind == Binary || kind == Compare || kind == Select || kind == Reduce ||
           kind == ArgReduce || kind == CumSum || IsDefinedThroughFloat32(operation);
}

bool MovesFloat16(const Operation& operation)
{
    using enum LayerKind;
    const LayerKind kind = operation.GetKind();
    return kind == Reshape || kind == Transpose || kind == Slice || kind == Concat || kind == Pad || kind == Gather;
}

} // namespace ulna
