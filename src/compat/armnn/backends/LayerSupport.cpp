// Questions about layers come in two forms: a function for each type, and IsLayerSupported() with one list of infos.
// This translates each into the other.
#include "compat/armnn/backends/LayerSupport.hpp"

#include "compat/armnn/Network.hpp"
#include "compat/armnn/backends/EngineBackend.hpp"

#include <armnn/BackendHelper.hpp>

namespace armnn
{
namespace
{

using Infos = LayerQueries::Infos;
using Reason = LayerQueries::Reason;

bool IsProduct(LayerType type)
{
    using enum LayerType;
    return type == Convolution2d || type == Convolution3d || type == DepthwiseConvolution2d || type == FullyConnected ||
           type == TransposeConvolution2d;
}

bool IsLstm(LayerType type)
{
    return type == LayerType::Lstm || type == LayerType::QLstm || type == LayerType::UnidirectionalSequenceLstm;
}

template <typename Params>
Optional<Params> ToParams(bool isWanted, const Infos& constants)
{
    if (!isWanted)
        return EmptyOptional();
    Params params;
    params.SetAll(constants);
    return params;
}

bool AskInOneList(const ILayerSupport& support, LayerType type, const BaseDescriptor& descriptor, Infos inputs,
                  Infos constants, const Infos& outputs, Reason reason)
{
    if (IsProduct(type))
    {
        constants.insert(constants.begin(), inputs.begin() + 1, inputs.end());
        constants.resize(2);
        inputs.resize(1);
    }
    std::vector<TensorInfo> infos;
    const auto append = [&](const Infos& part) {
        for (const TensorInfo* info : part)
            infos.push_back(info ? *info : TensorInfo());
    };
    append(inputs);
    if (type == LayerType::DetectionPostProcess)
        append(constants);
    if (type != LayerType::FakeQuantization)
        append(outputs);
    if (IsProduct(type) || type == LayerType::BatchNormalization)
        append(constants);
    return support.IsLayerSupported(type, infos, descriptor, ToParams<LstmInputParamsInfo>(IsLstm(type), constants),
                                    ToParams<QuantizedLstmInputParamsInfo>(type == LayerType::QuantizedLstm, constants),
                                    reason);
}

TensorInfo WithFloatType(TensorInfo info, const Optional<DataType>& type)
{
    if (type && ulna::IsFloatType(info.GetDataType()))
        info.SetDataType(*type);
    return info;
}

IBackendInternalUniquePtr FindBackend(const BackendId& id)
{
    const BackendRegistry& registry = BackendRegistryInstance();
    return registry.IsBackendRegistered(id) ? registry.GetFactory(id)() : nullptr;
}

} // namespace

std::string FindUnsupportedReason(const ILayerSupport& support, const SingleLayer& layer)
{
    if (const auto* own = dynamic_cast<const EngineLayerSupport*>(&support))
        return own->FindUnsupportedReason(layer);
    Infos inputs;
    Infos constants;
    Infos outputs;
    for (const TensorInfo& input : layer.inputs)
        inputs.push_back(&input);
    for (const ulna::ConstantPtr& constant : layer.spec.constants)
        constants.push_back(constant ? &constant->GetInfo() : nullptr);
    for (const std::optional<TensorInfo>& output : layer.outputs)
        outputs.push_back(output ? &*output : nullptr);
    std::string reason;
    if (AskInOneList(support, layer.spec.type, *layer.spec.parameters, inputs, constants, outputs, reason))
        return {};
    return reason.empty() ? "the backend does not support it" : reason;
}

bool IWorkloadFactory::IsLayerSupported(const BackendId& backend, const IConnectableLayer& layer,
                                        Optional<DataType> dataType, std::string& reason, const ModelOptions& options)
{
    const auto& given = static_cast<const NetworkLayer&>(layer);
    const IBackendInternalUniquePtr found = FindBackend(backend);
    SingleLayer single = {given.spec, {}, given.GetDeclared()};
    for (const InputSlot& slot : given.inputs)
    {
        if (slot.IsTensorInfoSet())
            single.inputs.push_back(WithFloatType(slot.GetTensorInfo(), dataType));
    }
    for (std::optional<TensorInfo>& output : single.outputs)
    {
        if (output)
            output = WithFloatType(*output, dataType);
    }
    if (!found)
        reason = ulna::Format("there is no backend {}", backend);
    else if (single.inputs.size() < given.inputs.size() && given.spec.type != LayerType::Output)
        reason = given.spec.Describe() + ": an input has no TensorInfo";
    else
        reason = given.network.parsed ? "" : FindUnsupportedReason(*found->GetLayerSupport(options), single);
    return reason.empty();
}

bool IWorkloadFactory::IsLayerSupported(const IConnectableLayer& layer, Optional<DataType> dataType,
                                        std::string& reason, const ModelOptions& options)
{
    return IsLayerSupported(static_cast<const NetworkLayer&>(layer).backend, layer, dataType, reason, options);
}

LayerQueries::Infos LayerQueries::ToInfos(const References& references)
{
    Infos infos;
    for (const TensorInfo& info : references)
        infos.push_back(&info);
    return infos;
}

bool ILayerSupport::Ask(LayerType type, const BaseDescriptor& /*descriptor*/, const Infos& /*inputs*/,
                        const Infos& /*constants*/, const Infos& /*outputs*/, Reason reason) const
{
    if (reason)
        reason.value() = ulna::Format("the backend has no {} layer", GetLayerTypeAsCString(type));
    return false;
}

bool ILayerSupport::IsLayerSupported(const LayerType& type, const std::vector<TensorInfo>& infos,
                                     const BaseDescriptor& descriptor, const Optional<LstmInputParamsInfo>& lstmParams,
                                     const Optional<QuantizedLstmInputParamsInfo>& quantizedLstmParams,
                                     Optional<std::string&> reason) const
{
    const auto at = [&](std::size_t index) -> Info {
        layers::Require(index < infos.size(), "a {} layer has more than {} tensors", GetLayerTypeAsCString(type),
                        infos.size());
        return infos[index];
    };
    const auto bias = [&] { return at(3) == TensorInfo() ? Optional<TensorInfo>() : at(3); };
    const auto pointers = [&](std::size_t first, std::size_t end) {
        Infos part;
        for (std::size_t k = first; k < end; ++k)
            part.push_back(&at(k));
        return part;
    };
    const auto references = [&](std::size_t first, std::size_t end) {
        References part;
        for (const TensorInfo* info : pointers(first, end))
            part.emplace_back(const_cast<TensorInfo&>(*info));
        return part;
    };
    const std::size_t last = infos.size() - 1;
    // clang-format off
#define AS(Name) dynamic_cast<const Name##Descriptor&>(descriptor)
#define CASE(Name, ...) case LayerType::Name: return Is##Name##Supported(__VA_ARGS__, reason);
#define PLAIN_UNARY(Name) CASE(Name, at(0), at(1))
#define PLAIN_BINARY(Name) CASE(Name, at(0), at(1), at(2))
#define UNARY(Name) CASE(Name, at(0), at(1), AS(Name))
#define BINARY(Name) CASE(Name, at(0), at(1), at(2), AS(Name))
#define PRODUCT(Name) CASE(Name, at(0), at(1), AS(Name), at(2), bias())
    switch (type)
    {
        ARMNN_PLAIN_UNARY_QUERIES(PLAIN_UNARY) ARMNN_PLAIN_BINARY_QUERIES(PLAIN_BINARY) ARMNN_UNARY_QUERIES(UNARY)
        ARMNN_BINARY_QUERIES(BINARY) ARMNN_PRODUCT_QUERIES(PRODUCT)
        CASE(Input, at(0)) CASE(Output, at(0)) CASE(Constant, at(0))
        CASE(BatchNormalization, at(0), at(1), at(2), at(3), at(4), at(5), AS(BatchNormalization))
        CASE(Concat, pointers(0, last), at(last), AS(Concat))
        CASE(DetectionPostProcess, at(0), at(1), at(2), at(3), at(4), at(5), at(6), AS(DetectionPostProcess))
        CASE(FakeQuantization, at(0), AS(FakeQuantization))
        CASE(FullyConnected, at(0), at(1), at(2), at(3), AS(FullyConnected))
        CASE(Fused, references(0, AS(Fused).m_NumInputSlots), references(AS(Fused).m_NumInputSlots, infos.size()), AS(Fused))
        CASE(Lstm, at(0), at(1), at(2), at(3), at(4), at(5), at(6), AS(Lstm), lstmParams.value())
        CASE(PreCompiled, at(0), AS(PreCompiled))
        CASE(QLstm, at(0), at(1), at(2), at(3), at(4), at(5), AS(QLstm), lstmParams.value())
        CASE(QuantizedLstm, at(0), at(1), at(2), at(3), at(4), quantizedLstmParams.value())
        CASE(ScatterNd, at(0), at(1), at(2), at(3), AS(ScatterNd))
        CASE(Splitter, at(0), references(1, infos.size()), AS(Splitter))
        CASE(Stack, pointers(0, last), at(last), AS(Stack))
        CASE(StandIn, pointers(0, AS(StandIn).m_NumInputs), pointers(AS(StandIn).m_NumInputs, infos.size()), AS(StandIn))
        CASE(Switch, at(0), at(1), at(2), at(3))
        CASE(UnidirectionalSequenceLstm, at(0), at(1), at(2), at(3), at(4), at(5), AS(Lstm), lstmParams.value())
        case LayerType::DepthwiseConvolution2d:
            return IsDepthwiseConvolutionSupported(at(0), at(1), AS(DepthwiseConvolution2d), at(2), bias(), reason);
        default: return ILayerSupport::Ask(type, descriptor, {}, {}, {}, reason);
    }
#undef PRODUCT
#undef BINARY
#undef UNARY
#undef PLAIN_BINARY
#undef PLAIN_UNARY
#undef CASE
#undef AS
    // clang-format on
}

bool LayerSupportHandle::Ask(LayerType type, const BaseDescriptor& descriptor, const Infos& inputs,
                             const Infos& constants, const Infos& outputs, Reason reason) const
{
    if (!m_Support && reason)
        reason.value() = ulna::Format("there is no backend {}", m_Backend);
    return m_Support && AskInOneList(*m_Support, type, descriptor, inputs, constants, outputs, reason);
}

LayerSupportHandle GetILayerSupportByBackendId(const BackendId& backend)
{
    const IBackendInternalUniquePtr found = FindBackend(backend);
    return LayerSupportHandle(found ? found->GetLayerSupport() : nullptr, backend);
}

Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                            const BackendCapabilities& capabilities)
{
    for (std::size_t k = 0; k < capabilities.GetOptionCount(); ++k)
    {
        if (capabilities.GetOption(k).GetName() == name)
            return capabilities.GetOption(k);
    }
    return EmptyOptional();
}

Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name, const BackendId& backend)
{
    const IBackendInternalUniquePtr found = FindBackend(backend);
    return GetCapability(name, found ? found->GetCapabilities() : BackendCapabilities(backend));
}

unsigned GetNumberOfCacheFiles(const BackendId& backend)
{
    const IBackendInternalUniquePtr found = FindBackend(backend);
    return found ? found->GetNumberOfCacheFiles() : 0;
}

} // namespace armnn
