// Asking what a backend can do.
#pragma once

#include <armnn/BackendOptions.hpp>
#include <armnn/Descriptors.hpp>
#include <armnn/LstmParams.hpp>
#include <armnn/Optional.hpp>
#include <armnn/TypesUtils.hpp>
#include <ulna/Export.hpp>

#include <functional>
#include <string>
#include <vector>

namespace armnn
{

/// Each Is<Name>Supported compiles the layer as Optimize() would for that one backend, so CpuRef stands behind CpuAcc.
/// A layer that breaks its own rule is not supported. Weights count as constant. The last argument gets the reason.
class ULNA_API LayerSupportHandle
{
public:
    using Info = const TensorInfo&;
    using Infos = std::vector<const TensorInfo*>;
    using References = std::vector<std::reference_wrapper<TensorInfo>>;
    using Reason = Optional<std::string&>;

    explicit LayerSupportHandle(BackendId backend) : m_Backend(std::move(backend)) {}

    bool IsBackendRegistered() const;

    // clang-format off
    // (input, output)
#define ARMNN_ASK(Name) \
    bool Is##Name##Supported(Info input, Info output, Reason reason = {}) const \
    { return Ask(LayerType::Name, NullDescriptor(), {&input}, {}, {&output}, reason); }
    ARMNN_ASK(Cast) ARMNN_ASK(ConvertFp16ToFp32) ARMNN_ASK(ConvertFp32ToFp16) ARMNN_ASK(Debug) ARMNN_ASK(Dequantize)
    ARMNN_ASK(Floor) ARMNN_ASK(MemCopy) ARMNN_ASK(MemImport) ARMNN_ASK(Quantize) ARMNN_ASK(Rank) ARMNN_ASK(Shape)
#undef ARMNN_ASK

    // (input, input, output)
#define ARMNN_ASK(Name) \
    bool Is##Name##Supported(Info a, Info b, Info output, Reason reason = {}) const \
    { return Ask(LayerType::Name, NullDescriptor(), {&a, &b}, {}, {&output}, reason); }
    ARMNN_ASK(Addition) ARMNN_ASK(Division) ARMNN_ASK(GatherNd) ARMNN_ASK(Maximum) ARMNN_ASK(Merge) ARMNN_ASK(Minimum)
    ARMNN_ASK(Multiplication) ARMNN_ASK(Prelu) ARMNN_ASK(ReverseV2) ARMNN_ASK(Subtraction)
#undef ARMNN_ASK

    // (input, output, descriptor)
#define ARMNN_ASK(Name) \
    bool Is##Name##Supported(Info input, Info output, const Name##Descriptor& descriptor, Reason reason = {}) const \
    { return Ask(LayerType::Name, descriptor, {&input}, {}, {&output}, reason); }
    ARMNN_ASK(Activation) ARMNN_ASK(ArgMinMax) ARMNN_ASK(BatchToSpaceNd) ARMNN_ASK(BroadcastTo)
    ARMNN_ASK(ChannelShuffle) ARMNN_ASK(DepthToSpace) ARMNN_ASK(ElementwiseUnary) ARMNN_ASK(Fill)
    ARMNN_ASK(InstanceNormalization) ARMNN_ASK(L2Normalization) ARMNN_ASK(LogSoftmax) ARMNN_ASK(Mean)
    ARMNN_ASK(Normalization) ARMNN_ASK(Pad) ARMNN_ASK(Permute) ARMNN_ASK(Pooling2d) ARMNN_ASK(Pooling3d)
    ARMNN_ASK(Reduce) ARMNN_ASK(Reshape) ARMNN_ASK(Resize) ARMNN_ASK(Slice) ARMNN_ASK(Softmax)
    ARMNN_ASK(SpaceToBatchNd) ARMNN_ASK(SpaceToDepth) ARMNN_ASK(StridedSlice) ARMNN_ASK(Tile) ARMNN_ASK(Transpose)
#undef ARMNN_ASK

    // (input, input, output, descriptor)
#define ARMNN_ASK(Name) \
    bool Is##Name##Supported(Info a, Info b, Info output, const Name##Descriptor& descriptor, \
                             Reason reason = {}) const \
    { return Ask(LayerType::Name, descriptor, {&a, &b}, {}, {&output}, reason); }
    ARMNN_ASK(BatchMatMul) ARMNN_ASK(Comparison) ARMNN_ASK(ElementwiseBinary) ARMNN_ASK(Gather)
    ARMNN_ASK(LogicalBinary)
#undef ARMNN_ASK

    // (input, output, descriptor, weights, bias)
#define ARMNN_ASK(Name) \
    bool Is##Name##Supported(Info input, Info output, const Name##Descriptor& descriptor, Info weights, \
                             const Optional<TensorInfo>& bias, Reason reason = {}) const \
    { return Ask(LayerType::Name, descriptor, {&input}, {&weights, bias ? &*bias : nullptr}, {&output}, reason); }
    ARMNN_ASK(Convolution2d) ARMNN_ASK(Convolution3d) ARMNN_ASK(DepthwiseConvolution2d)
    ARMNN_ASK(TransposeConvolution2d)
#undef ARMNN_ASK

    // (inputs, output, descriptor)
#define ARMNN_ASK(Name) \
    bool Is##Name##Supported(const Infos& inputs, Info output, const Name##Descriptor& descriptor, \
                             Reason reason = {}) const \
    { return Ask(LayerType::Name, descriptor, inputs, {}, {&output}, reason); }
    ARMNN_ASK(Concat) ARMNN_ASK(Stack)
#undef ARMNN_ASK

        // clang-format on

        bool IsDepthwiseConvolutionSupported(Info input, Info output,
                                             const DepthwiseConvolution2dDescriptor& descriptor, Info weights,
                                             const Optional<TensorInfo>& bias, Reason reason = {}) const
    {
        return IsDepthwiseConvolution2dSupported(input, output, descriptor, weights, bias, reason);
    }
    bool IsDilatedDepthwiseConvolutionSupported(Info input, Info output,
                                                const DepthwiseConvolution2dDescriptor& descriptor, Info weights,
                                                const Optional<TensorInfo>& bias, Reason reason = {}) const
    {
        return IsDepthwiseConvolution2dSupported(input, output, descriptor, weights, bias, reason);
    }
    bool IsLogicalUnarySupported(Info input, Info output, const ElementwiseUnaryDescriptor& descriptor,
                                 Reason reason = {}) const
    {
        return IsElementwiseUnarySupported(input, output, descriptor, reason);
    }
    bool IsInputSupported(Info tensor, Reason reason = {}) const { return IsMemCopySupported(tensor, tensor, reason); }
    bool IsOutputSupported(Info tensor, Reason reason = {}) const { return IsMemCopySupported(tensor, tensor, reason); }
    bool IsConstantSupported(Info tensor, Reason reason = {}) const
    {
        return IsMemCopySupported(tensor, tensor, reason);
    }
    bool IsBatchNormalizationSupported(Info input, Info output, Info mean, Info variance, Info beta, Info gamma,
                                       const BatchNormalizationDescriptor& descriptor, Reason reason = {}) const
    {
        return Ask(LayerType::BatchNormalization, descriptor, {&input}, {&mean, &variance, &beta, &gamma}, {&output},
                   reason);
    }
    bool IsDetectionPostProcessSupported(Info encodings, Info scores, Info anchors, Info boxes, Info classes,
                                         Info bestScores, Info count, const DetectionPostProcessDescriptor& descriptor,
                                         Reason reason = {}) const
    {
        return Ask(LayerType::DetectionPostProcess, descriptor, {&encodings, &scores}, {&anchors},
                   {&boxes, &classes, &bestScores, &count}, reason);
    }
    bool IsFakeQuantizationSupported(Info input, const FakeQuantizationDescriptor& descriptor, Reason reason = {}) const
    {
        return Ask(LayerType::FakeQuantization, descriptor, {&input}, {}, {&input}, reason);
    }
    bool IsFullyConnectedSupported(Info input, Info output, Info weights, Info bias,
                                   const FullyConnectedDescriptor& descriptor, Reason reason = {}) const
    {
        return Ask(LayerType::FullyConnected, descriptor, {&input},
                   {&weights, descriptor.m_BiasEnabled ? &bias : nullptr}, {&output}, reason);
    }
    bool IsFusedSupported(const References& inputs, const References& outputs, const FusedDescriptor& descriptor,
                          Reason reason = {}) const
    {
        return Ask(LayerType::Fused, descriptor, ToInfos(inputs), {}, ToInfos(outputs), reason);
    }
    bool IsLstmSupported(Info input, Info state, Info cell, Info scratch, Info newState, Info newCell, Info output,
                         const LstmDescriptor& descriptor, const LstmInputParamsInfo& params, Reason reason = {}) const
    {
        return Ask(LayerType::Lstm, descriptor, {&input, &state, &cell}, params.GetAll(),
                   {&scratch, &newState, &newCell, &output}, reason);
    }
    bool IsQLstmSupported(Info input, Info state, Info cell, Info newState, Info newCell, Info output,
                          const QLstmDescriptor& descriptor, const LstmInputParamsInfo& params,
                          Reason reason = {}) const
    {
        return Ask(LayerType::QLstm, descriptor, {&input, &state, &cell}, params.GetAll(),
                   {&newState, &newCell, &output}, reason);
    }
    bool IsUnidirectionalSequenceLstmSupported(Info input, Info state, Info cell, Info newState, Info newCell,
                                               Info output, const UnidirectionalSequenceLstmDescriptor& descriptor,
                                               const LstmInputParamsInfo& params, Reason reason = {}) const
    {
        return Ask(LayerType::UnidirectionalSequenceLstm, descriptor, {&input, &state, &cell}, params.GetAll(),
                   {&newState, &newCell, &output}, reason);
    }
    bool IsQuantizedLstmSupported(Info input, Info cell, Info state, Info newCell, Info output,
                                  const QuantizedLstmInputParamsInfo& params, Reason reason = {}) const
    {
        return Ask(LayerType::QuantizedLstm, NullDescriptor(), {&input, &cell, &state}, params.GetAll(),
                   {&newCell, &output}, reason);
    }
    /// That depends on its object, so this is only whether the backend takes the input.
    bool IsPreCompiledSupported(Info input, const PreCompiledDescriptor&, Reason reason = {}) const
    {
        return IsInputSupported(input, reason);
    }
    bool IsScatterNdSupported(Info input, Info indices, Info updates, Info output,
                              const ScatterNdDescriptor& descriptor, Reason reason = {}) const
    {
        return Ask(LayerType::ScatterNd, descriptor, {&input, &indices, &updates}, {}, {&output}, reason);
    }
    bool IsSplitterSupported(Info input, const References& outputs, const ViewsDescriptor& descriptor,
                             Reason reason = {}) const
    {
        return Ask(LayerType::Splitter, descriptor, {&input}, {}, ToInfos(outputs), reason);
    }
    bool IsStandInSupported(const Infos& inputs, const Infos& outputs, const StandInDescriptor& descriptor,
                            Reason reason = {}) const
    {
        return Ask(LayerType::StandIn, descriptor, inputs, {}, outputs, reason);
    }
    bool IsSwitchSupported(Info input, Info predicate, Info ifFalse, Info ifTrue, Reason reason = {}) const
    {
        return Ask(LayerType::Switch, NullDescriptor(), {&input, &predicate}, {}, {&ifFalse, &ifTrue}, reason);
    }

private:
    static Infos ToInfos(const References& references);
    bool Ask(LayerType type, const BaseDescriptor& descriptor, const Infos& inputs, const Infos& constants,
             const Infos& outputs, Reason reason) const;

    BackendId m_Backend;
};

inline LayerSupportHandle GetILayerSupportByBackendId(const BackendId& backend) { return LayerSupportHandle(backend); }

/// Empty if there is none of that name, or no such backend.
ULNA_API Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                                     const BackendCapabilities& capabilities);
ULNA_API Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name, const BackendId& backend);

/// These take a BackendCapabilities, or anything that makes a BackendId.
template <typename Owner>
bool HasCapability(const std::string& name, const Owner& owner)
{
    return GetCapability(name, owner).has_value();
}

template <typename Owner>
bool HasMatchingCapability(const BackendOptions::BackendOption& wanted, const Owner& owner)
{
    const auto found = GetCapability(wanted.GetName(), owner);
    return found && found->GetValue().ToString() == wanted.GetValue().ToString();
}

template <typename Owner>
bool HasCapability(const BackendOptions::BackendOption& wanted, const Owner& owner)
{
    return HasMatchingCapability(wanted, owner);
}

inline bool IsCapabilitySupported(const BackendId& backend, BackendCapability capability)
{
    return HasMatchingCapability({detail::NameOf(capability, {"NonConstWeights", "AsyncExecution"}), true}, backend);
}

inline unsigned GetNumberOfCacheFiles(const BackendId&) { return 0; }

} // namespace armnn
