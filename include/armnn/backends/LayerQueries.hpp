// The Is<Name>Supported questions, which a program asks of a LayerSupportHandle and a backend's ILayerSupport answers.
#pragma once

#include <armnn/Descriptors.hpp>
#include <armnn/LstmParams.hpp>
#include <armnn/Optional.hpp>
#include <ulna/Export.hpp>

#include <functional>
#include <string>
#include <vector>

// clang-format off
/// Is<Name>Supported(input, output)
#define ARMNN_PLAIN_UNARY_QUERIES(X) \
    X(Cast) X(ConvertFp16ToFp32) X(ConvertFp32ToFp16) X(Debug) X(Dequantize) X(Floor) X(MemCopy) X(MemImport) \
    X(Quantize) X(Rank) X(Shape)
/// Is<Name>Supported(input, input, output)
#define ARMNN_PLAIN_BINARY_QUERIES(X) \
    X(Addition) X(Division) X(GatherNd) X(Maximum) X(Merge) X(Minimum) X(Multiplication) X(Prelu) X(ReverseV2) \
    X(Subtraction)
/// Is<Name>Supported(input, output, descriptor)
#define ARMNN_UNARY_QUERIES(X) \
    X(Activation) X(ArgMinMax) X(BatchToSpaceNd) X(BroadcastTo) X(ChannelShuffle) X(DepthToSpace) \
    X(ElementwiseUnary) X(Fill) X(InstanceNormalization) X(L2Normalization) X(LogSoftmax) X(Mean) \
    X(Normalization) X(Pad) X(Permute) X(Pooling2d) X(Pooling3d) X(Reduce) X(Reshape) X(Resize) X(Slice) \
    X(Softmax) X(SpaceToBatchNd) X(SpaceToDepth) X(StridedSlice) X(Tile) X(Transpose)
/// Is<Name>Supported(input, input, output, descriptor)
#define ARMNN_BINARY_QUERIES(X) \
    X(BatchMatMul) X(Comparison) X(ElementwiseBinary) X(Gather) X(LogicalBinary)
/// Is<Name>Supported(input, output, descriptor, weights, bias)
#define ARMNN_PRODUCT_QUERIES(X) \
    X(Convolution2d) X(Convolution3d) X(TransposeConvolution2d)
// clang-format on

namespace armnn
{

/// Each question goes to Ask(), unless it is overridden. The last argument gets the reason for a refusal.
class ULNA_API LayerQueries
{
public:
    using Info = const TensorInfo&;
    using Infos = std::vector<const TensorInfo*>;
    using References = std::vector<std::reference_wrapper<TensorInfo>>;
    using Reason = Optional<std::string&>;

    // NOLINTNEXTLINE(performance-unnecessary-value-param): backends override it with this signature.
    virtual bool IsConcatSupported(Infos inputs, Info output, const OriginsDescriptor& descriptor,
                                   Reason reason = {}) const
    {
        return Ask(LayerType::Concat, descriptor, inputs, {}, {&output}, reason);
    }
    virtual bool IsStackSupported(const Infos& inputs, Info output, const StackDescriptor& descriptor,
                                  Reason reason = {}) const
    {
        return Ask(LayerType::Stack, descriptor, inputs, {}, {&output}, reason);
    }
    virtual bool IsDepthwiseConvolutionSupported(Info input, Info output,
                                                 const DepthwiseConvolution2dDescriptor& descriptor, Info weights,
                                                 const Optional<TensorInfo>& bias, Reason reason = {}) const
    {
        return IsDepthwiseConvolution2dSupported(input, output, descriptor, weights, bias, reason);
    }
    virtual bool IsDilatedDepthwiseConvolutionSupported(Info input, Info output,
                                                        const DepthwiseConvolution2dDescriptor& descriptor,
                                                        Info weights, const Optional<TensorInfo>& bias,
                                                        Reason reason = {}) const
    {
        return IsDepthwiseConvolution2dSupported(input, output, descriptor, weights, bias, reason);
    }
    virtual bool IsLogicalUnarySupported(Info input, Info output, const ElementwiseUnaryDescriptor& descriptor,
                                         Reason reason = {}) const
    {
        return IsElementwiseUnarySupported(input, output, descriptor, reason);
    }
    virtual bool IsInputSupported(Info tensor, Reason reason = {}) const
    {
        return Ask(LayerType::Input, NullDescriptor(), {}, {}, {&tensor}, reason);
    }
    virtual bool IsOutputSupported(Info tensor, Reason reason = {}) const
    {
        return Ask(LayerType::Output, NullDescriptor(), {&tensor}, {}, {}, reason);
    }
    virtual bool IsConstantSupported(Info tensor, Reason reason = {}) const
    {
        return Ask(LayerType::Constant, NullDescriptor(), {}, {}, {&tensor}, reason);
    }
    virtual bool IsBatchNormalizationSupported(Info input, Info output, Info mean, Info variance, Info beta, Info gamma,
                                               const BatchNormalizationDescriptor& descriptor, Reason reason = {}) const
    {
        return Ask(LayerType::BatchNormalization, descriptor, {&input}, {&mean, &variance, &beta, &gamma}, {&output},
                   reason);
    }
    virtual bool IsDetectionPostProcessSupported(Info encodings, Info scores, Info anchors, Info boxes, Info classes,
                                                 Info bestScores, Info count,
                                                 const DetectionPostProcessDescriptor& descriptor,
                                                 Reason reason = {}) const
    {
        return Ask(LayerType::DetectionPostProcess, descriptor, {&encodings, &scores}, {&anchors},
                   {&boxes, &classes, &bestScores, &count}, reason);
    }
    virtual bool IsFakeQuantizationSupported(Info input, const FakeQuantizationDescriptor& descriptor,
                                             Reason reason = {}) const
    {
        return Ask(LayerType::FakeQuantization, descriptor, {&input}, {}, {&input}, reason);
    }
    virtual bool IsFullyConnectedSupported(Info input, Info output, Info weights, Info bias,
                                           const FullyConnectedDescriptor& descriptor, Reason reason = {}) const
    {
        return Ask(LayerType::FullyConnected, descriptor, {&input},
                   {&weights, descriptor.m_BiasEnabled ? &bias : nullptr}, {&output}, reason);
    }
    virtual bool IsFusedSupported(const References& inputs, const References& outputs,
                                  const FusedDescriptor& descriptor, Reason reason = {}) const
    {
        return Ask(LayerType::Fused, descriptor, ToInfos(inputs), {}, ToInfos(outputs), reason);
    }
    virtual bool IsLstmSupported(Info input, Info state, Info cell, Info scratch, Info newState, Info newCell,
                                 Info output, const LstmDescriptor& descriptor, const LstmInputParamsInfo& params,
                                 Reason reason = {}) const
    {
        return Ask(LayerType::Lstm, descriptor, {&input, &state, &cell}, params.GetAll(),
                   {&scratch, &newState, &newCell, &output}, reason);
    }
    virtual bool IsQLstmSupported(Info input, Info state, Info cell, Info newState, Info newCell, Info output,
                                  const QLstmDescriptor& descriptor, const LstmInputParamsInfo& params,
                                  Reason reason = {}) const
    {
        return Ask(LayerType::QLstm, descriptor, {&input, &state, &cell}, params.GetAll(),
                   {&newState, &newCell, &output}, reason);
    }
    virtual bool IsUnidirectionalSequenceLstmSupported(Info input, Info state, Info cell, Info newState, Info newCell,
                                                       Info output,
                                                       const UnidirectionalSequenceLstmDescriptor& descriptor,
                                                       const LstmInputParamsInfo& params, Reason reason = {}) const
    {
        return Ask(LayerType::UnidirectionalSequenceLstm, descriptor, {&input, &state, &cell}, params.GetAll(),
                   {&newState, &newCell, &output}, reason);
    }
    virtual bool IsQuantizedLstmSupported(Info input, Info cell, Info state, Info newCell, Info output,
                                          const QuantizedLstmInputParamsInfo& params, Reason reason = {}) const
    {
        return Ask(LayerType::QuantizedLstm, NullDescriptor(), {&input, &cell, &state}, params.GetAll(),
                   {&newCell, &output}, reason);
    }
    virtual bool IsPreCompiledSupported(Info input, const PreCompiledDescriptor& descriptor, Reason reason = {}) const
    {
        return Ask(LayerType::PreCompiled, descriptor, {&input}, {}, {}, reason);
    }
    virtual bool IsScatterNdSupported(Info input, Info indices, Info updates, Info output,
                                      const ScatterNdDescriptor& descriptor, Reason reason = {}) const
    {
        return Ask(LayerType::ScatterNd, descriptor, {&input, &indices, &updates}, {}, {&output}, reason);
    }
    virtual bool IsSplitterSupported(Info input, const References& outputs, const ViewsDescriptor& descriptor,
                                     Reason reason = {}) const
    {
        return Ask(LayerType::Splitter, descriptor, {&input}, {}, ToInfos(outputs), reason);
    }
    virtual bool IsStandInSupported(const Infos& inputs, const Infos& outputs, const StandInDescriptor& descriptor,
                                    Reason reason = {}) const
    {
        return Ask(LayerType::StandIn, descriptor, inputs, {}, outputs, reason);
    }
    virtual bool IsSwitchSupported(Info input, Info predicate, Info ifFalse, Info ifTrue, Reason reason = {}) const
    {
        return Ask(LayerType::Switch, NullDescriptor(), {&input, &predicate}, {}, {&ifFalse, &ifTrue}, reason);
    }

    // clang-format off
#define ARMNN_ASK(Name) \
    virtual bool Is##Name##Supported(Info input, Info output, Reason reason = {}) const \
    { return Ask(LayerType::Name, NullDescriptor(), {&input}, {}, {&output}, reason); }
    ARMNN_PLAIN_UNARY_QUERIES(ARMNN_ASK)
#undef ARMNN_ASK

#define ARMNN_ASK(Name) \
    virtual bool Is##Name##Supported(Info a, Info b, Info output, Reason reason = {}) const \
    { return Ask(LayerType::Name, NullDescriptor(), {&a, &b}, {}, {&output}, reason); }
    ARMNN_PLAIN_BINARY_QUERIES(ARMNN_ASK)
#undef ARMNN_ASK

#define ARMNN_ASK(Name) \
    virtual bool Is##Name##Supported(Info input, Info output, const Name##Descriptor& descriptor, Reason reason = {}) const \
    { return Ask(LayerType::Name, descriptor, {&input}, {}, {&output}, reason); }
    ARMNN_UNARY_QUERIES(ARMNN_ASK)
#undef ARMNN_ASK

#define ARMNN_ASK(Name) \
    virtual bool Is##Name##Supported(Info a, Info b, Info output, const Name##Descriptor& descriptor, \
                                     Reason reason = {}) const \
    { return Ask(LayerType::Name, descriptor, {&a, &b}, {}, {&output}, reason); }
    ARMNN_BINARY_QUERIES(ARMNN_ASK)
#undef ARMNN_ASK

#define ARMNN_ASK(Name) \
    virtual bool Is##Name##Supported(Info input, Info output, const Name##Descriptor& descriptor, Info weights, \
                                     const Optional<TensorInfo>& bias, Reason reason = {}) const \
    { return Ask(LayerType::Name, descriptor, {&input}, {&weights, bias ? &*bias : nullptr}, {&output}, reason); }
    ARMNN_PRODUCT_QUERIES(ARMNN_ASK) ARMNN_ASK(DepthwiseConvolution2d)
#undef ARMNN_ASK

protected:
    // clang-format on
    virtual ~LayerQueries() = default;

    /// `constants` are the tensors that are arguments of the layer's Add...Layer. One that is left out is null.
    virtual bool Ask(LayerType type, const BaseDescriptor& descriptor, const Infos& inputs, const Infos& constants,
                     const Infos& outputs, Reason reason) const = 0;

private:
    static Infos ToInfos(const References& references);
};

} // namespace armnn
