#include "Describe.hpp"

#include "Arrays.hpp"

#include <algorithm>

namespace ulna::python
{
namespace
{

using namespace nb::literals;

template <typename... Fields>
nb::dict MakeDict(Fields&&... fields)
{
    return nb::steal<nb::dict>(
        nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(std::forward<Fields>(fields)...).release());
}

nb::dict DescribeInfo(const TensorInfo& info)
{
    return MakeDict("type"_a = GetStorageName(info.GetDataType()), "shape"_a = ListNumbers(info.GetShape()));
}

/// The fields of ulna.Quantization, or None.
nb::object DescribeQuantization(const TensorInfo& info)
{
    if (!info.IsQuantized())
        return nb::none();
    const std::optional<unsigned> axis = info.GetQuantizationDim();
    if (!axis)
        return nb::make_tuple(info.GetQuantizationScale(), info.GetQuantizationOffset(), nb::none());
    return nb::make_tuple(nb::tuple(ListNumbers(info.GetQuantizationScales())), info.GetQuantizationOffset(), *axis);
}

nb::object DescribeIfAny(const std::string& text) { return text.empty() ? nb::none() : nb::object(Describe(text)); }

nb::list DescribeValues(const PlanReport& plan, const std::vector<std::size_t>& indices)
{
    return ListOf(indices, [&](std::size_t index) {
        const PlanReport::Value& value = plan.values[index];
        nb::dict fields = MakeDict("name"_a = Describe(value.name));
        fields.update(DescribeInfo(value.info));
        if (!value.symbolicShape.empty())
            fields["symbolic_shape"] = Describe(value.symbolicShape);
        return fields;
    });
}

nb::dict DescribeLayer(const PlanReport& plan, const PlanReport::Layer& layer)
{
    nb::dict fields =
        MakeDict("name"_a = Describe(layer.name), "type"_a = Describe(layer.type),
                 "backend"_a = Describe(layer.backend), "kernel"_a = Describe(layer.kernel),
                 "origins"_a = DescribeEach(layer.origins), "outputs"_a = DescribeValues(plan, layer.outputs));
    if (!layer.reason.empty())
        fields["reason"] = Describe(layer.reason);
    return fields;
}

nb::dict DescribeCopy(const PlanReport::Copy& copy)
{
    return MakeDict("tensor"_a = Describe(copy.value), "bytes"_a = copy.bytes, "reason"_a = Describe(copy.reason));
}

nb::dict DescribeGuard(const PlanReport::Guard& guard)
{
    return MakeDict("condition"_a = Describe(guard.condition), "layer"_a = DescribeIfAny(guard.layer),
                    "layer_type"_a = DescribeIfAny(guard.layerType));
}

nb::dict DescribeStage(const PlanReport& plan)
{
    return MakeDict("outputs"_a = DescribeValues(plan, plan.outputs),
                    "layers"_a = ListOf(plan.layers, [&](const auto& layer) { return DescribeLayer(plan, layer); }),
                    "guards"_a = ListOf(plan.guards, DescribeGuard), "copies"_a = ListOf(plan.copies, DescribeCopy),
                    "weight_bytes"_a = plan.weightBytes, "arena_bytes"_a = plan.arenaBytes,
                    "peak_live_bytes"_a = plan.peakLiveBytes, "state_bytes"_a = plan.stateBytes,
                    "cut"_a = DescribeIfAny(plan.cut));
}

nb::dict DescribeLaterStage(const PlanReport& plan)
{
    nb::dict fields = MakeDict("assumption"_a = Describe(plan.assumption));
    fields.update(DescribeStage(plan));
    return fields;
}

nb::dict DescribeNames(const internal::TfLiteFile::Signature::Names& names)
{
    nb::dict indices;
    for (const auto& [index, name] : names)
        indices[Describe(name)] = index;
    return indices;
}

} // namespace

nb::str Describe(const std::string& text)
{
    return nb::steal<nb::str>(nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace").release());
}

nb::dict Describe(const TensorSpec& spec)
{
    nb::list sizes;
    for (unsigned axis = 0; axis < spec.info.GetNumDimensions(); ++axis)
        sizes.append(spec.IsOpen(axis) ? Describe(spec.dimensionNames[axis]) : nb::cast(spec.info.GetShape()[axis]));
    return MakeDict("name"_a = Describe(spec.name), "dtype"_a = GetDtype(spec.info.GetDataType()),
                    "shape"_a = spec.hasRank ? nb::object(nb::tuple(sizes)) : nb::none(),
                    "quantization"_a = DescribeQuantization(spec.info),
                    "signature_name"_a = DescribeIfAny(spec.signatureName),
                    "signature_aliases"_a = nb::tuple(DescribeEach(spec.signatureAliases)));
}

nb::dict Describe(const TensorMetadata& tensor)
{
    const BoxFormat& box = tensor.boxFormat;
    const nb::object boxFormat = nb::make_tuple(ToString(box.kind), nb::tuple(ListNumbers(box.order)), box.isInPixels);
    return MakeDict("name"_a = Describe(tensor.name), "description"_a = Describe(tensor.description),
                    "role"_a = ToString(tensor.role), "mean"_a = nb::tuple(ListNumbers(tensor.mean)),
                    "std"_a = nb::tuple(ListNumbers(tensor.deviation)),
                    "labels"_a = nb::tuple(DescribeEach(tensor.labels)), "label_file"_a = Describe(tensor.labelFile),
                    "score_threshold"_a = tensor.scoreThreshold ? nb::cast(*tensor.scoreThreshold) : nb::none(),
                    "box_format"_a = tensor.role == TensorRole::Boxes ? boxFormat : nb::none());
}

nb::dict Describe(const Metadata& metadata)
{
    nb::dict properties;
    for (const auto& [key, value] : metadata.properties)
        properties[Describe(key)] = Describe(value);
    return MakeDict("name"_a = Describe(metadata.name), "description"_a = Describe(metadata.description),
                    "graph_description"_a = Describe(metadata.graphDescription),
                    "version"_a = Describe(metadata.version), "author"_a = Describe(metadata.author),
                    "license"_a = Describe(metadata.license), "producer"_a = Describe(metadata.producer),
                    "domain"_a = Describe(metadata.domain), "properties"_a = properties,
                    "inputs"_a = DescribeEach(metadata.inputs), "outputs"_a = DescribeEach(metadata.outputs),
                    "files"_a = nb::tuple(DescribeEach(metadata.files)));
}

nb::dict Describe(const PlanReport& plan, const std::vector<PlanReport>& laterStages)
{
    nb::dict fields = MakeDict("inputs"_a = DescribeValues(plan, plan.inputs));
    fields.update(DescribeStage(plan));
    fields["later_stages"] = ListOf(laterStages, DescribeLaterStage);
    return fields;
}

nb::dict Describe(const CompileStats& stats)
{
    return MakeDict("compiles"_a = stats.compiles, "compile_ms"_a = static_cast<double>(stats.compileNs) / 1e6,
                    "resizes"_a = stats.resizes, "resize_ms"_a = static_cast<double>(stats.resizeNs) / 1e6);
}

nb::dict Describe(const WorkloadReport& workload)
{
    return MakeDict("name"_a = Describe(workload.name), "type"_a = Describe(workload.type),
                    "backend"_a = Describe(workload.backend), "kernel"_a = Describe(workload.kernel),
                    "origins"_a = DescribeEach(workload.origins), "inputs"_a = ListOf(workload.inputs, DescribeInfo),
                    "outputs"_a = ListOf(workload.outputs, DescribeInfo), "multiply_adds"_a = workload.multiplyAdds,
                    "bytes"_a = workload.tensorBytes + workload.weightBytes);
}

nb::dict Describe(const BackendStatus& backend)
{
    return MakeDict("id"_a = Describe(backend.id.Get()), "description"_a = Describe(backend.description),
                    "unavailable_reason"_a = DescribeIfAny(backend.unavailableReason),
                    "file"_a = DescribeIfAny(backend.file));
}

nb::dict Describe(const internal::TfLiteFile::Tensor& tensor)
{
    const DataType type = tensor.info.GetDataType();
    // Like LiteRT, we report packed int4 as int8, and any type that is not numeric as a Python object.
    const nb::handle dtype =
        tensor.isNumeric ? GetDtype(type == DataType::QSymmS4 ? DataType::Signed8 : type) : nb::none();
    return MakeDict("name"_a = Describe(tensor.name), "dtype"_a = dtype,
                    "shape"_a = ListNumbers(tensor.info.GetShape()),
                    "shape_signature"_a = ListNumbers(tensor.shapeSignature), "scales"_a = ListNumbers(tensor.scales),
                    "zero_points"_a = ListNumbers(tensor.zeroPoints), "quantized_dimension"_a = tensor.quantizedAxis);
}

nb::dict Describe(const internal::TfLiteFile::Subgraph& graph)
{
    return MakeDict("inputs"_a = ListNumbers(graph.inputs), "outputs"_a = ListNumbers(graph.outputs),
                    "tensor_count"_a = graph.tensors.size(),
                    "has_variable_tensors"_a =
                        std::ranges::any_of(graph.tensors, &internal::TfLiteFile::Tensor::isVariable));
}

nb::dict Describe(const internal::TfLiteFile::Signature& signature)
{
    return MakeDict("key"_a = Describe(signature.key), "subgraph"_a = signature.subgraph,
                    "inputs"_a = DescribeNames(signature.inputs), "outputs"_a = DescribeNames(signature.outputs));
}

} // namespace ulna::python
