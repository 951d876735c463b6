// Elementwise operators and reductions that several model formats share, decomposed into primitives.
#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

ValueId Unary(GraphBuilder& builder, UnaryFunction function, ValueId value, Span<SymInfo> like = {});
/// These two have NumPy's broadcasting.
ValueId Compare(GraphBuilder& builder, CompareFunction function, ValueId a, ValueId b);
ValueId Select(GraphBuilder& builder, ValueId condition, ValueId ifTrue, ValueId ifFalse);
/// The axes stay, with size 1. They may be negative, and may repeat.
ValueId Reduce(GraphBuilder& builder, ReduceFunction function, ValueId value, Span<std::int64_t> axes,
               Span<SymInfo> like = {});

// The functions below accept float or quantized tensors, and return the type and quantization of `like`. For quantized
// tensors, whatever is not exact in float32 is computed in float64 or by a quantized primitive, so that no backend's
// approximations can change the result.

/// a * x + b
ValueId Linear(GraphBuilder& builder, ValueId value, float a, float b, const SymInfo& like);
/// a * tanh(b * x)
ValueId ScaledTanh(GraphBuilder& builder, ValueId value, float a, float b, const SymInfo& like);
/// The logarithm of the softmax of beta * x.
ValueId LogSoftmax(GraphBuilder& builder, ValueId value, unsigned axis, float beta, const SymInfo& like);
/// x / max(norm, leastNorm)
ValueId L2Normalize(GraphBuilder& builder, ValueId value, unsigned axis, float leastNorm, const SymInfo& like);

/// Vectors with one element for each channel. Each may have a type of its own.
struct ChannelStatistics
{
    ValueId mean;
    ValueId variance;
    ValueId gamma;
    ValueId beta;
};

/// (x - mean) / sqrt(variance + epsilon) * gamma + beta. Constant statistics fold to one multiply and one add.
ValueId BatchNormalize(GraphBuilder& builder, ValueId value, unsigned channelAxis, const ChannelStatistics& statistics,
                       float epsilon, const SymInfo& like);
/// Like BatchNormalize(), but with the tensor's own mean and variance over `axes`. This is instance normalization if
/// those are the spatial axes, and layer normalization if they are the last. Gamma and beta broadcast with the tensor.
ValueId Standardize(GraphBuilder& builder, ValueId value, Span<std::int64_t> axes, ValueId gamma, ValueId beta,
                    float epsilon, const SymInfo& like);

/// x / (bias + alpha * sum)^beta, where the sum is of the squares in a window about x.
struct LocalResponse
{
    unsigned before = 0; ///< How far the window reaches along each of the axes.
    unsigned after = 0;
    float bias = 1;
    double alpha = 1;
    float beta = 1;
};

/// Local response normalization: across channels if `axes` is the channel axis, and within each channel if they are the
/// spatial axes.
ValueId NormalizeLocally(GraphBuilder& builder, ValueId value, Span<unsigned> axes, const LocalResponse& response,
                         const SymInfo& like);

} // namespace ulna::compose
