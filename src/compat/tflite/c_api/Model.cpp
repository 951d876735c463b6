#include "compat/tflite/c_api/Model.hpp"

#include "compat/tflite/c_api/Errors.hpp"

#include <algorithm>

namespace ulna::c_api
{
namespace
{

using internal::TfLiteFile;

TfLiteFile::Tensor DescribeTensor(const TensorSpec& spec)
{
    TfLiteFile::Tensor tensor = {};
    tensor.name = spec.name;
    tensor.info = spec.info;
    tensor.isNumeric = true;
    for (unsigned axis = 0; axis < spec.info.GetNumDimensions(); ++axis)
        tensor.shapeSignature.push_back(spec.IsOpen(axis) ? -1 : static_cast<int>(spec.info.GetShape()[axis]));
    if (spec.info.IsQuantized())
    {
        tensor.scales = spec.info.GetQuantizationScales();
        tensor.zeroPoints.assign(tensor.scales.size(), spec.info.GetQuantizationOffset());
        tensor.quantizedAxis = spec.info.GetQuantizationDim().value_or(0);
    }
    return tensor;
}

TfLiteFile DescribeAsTfLite(const Model& model)
{
    TfLiteFile::Subgraph graph;
    TfLiteFile::Signature signature = {.key = "serving_default", .subgraph = 0, .inputs = {}, .outputs = {}};
    const auto add = [&](const std::vector<TensorSpec>& specs, auto& indices, auto& names) {
        for (const TensorSpec& spec : specs)
        {
            indices.push_back(static_cast<int>(graph.tensors.size()));
            names.emplace_back(indices.back(), spec.name);
            graph.tensors.push_back(DescribeTensor(spec));
        }
    };
    add(model.GetInputs(), graph.inputs, signature.inputs);
    add(model.GetOutputs(), graph.outputs, signature.outputs);
    return {{std::move(graph)}, {std::move(signature)}};
}

TfLiteFile NumberTensors(const Model& model, bool isTfLite)
{
    TfLiteFile file = isTfLite ? internal::ReadTfLiteFile(model) : DescribeAsTfLite(model);
    std::erase_if(file.signatures, [](const TfLiteFile::Signature& signature) { return signature.key.empty(); });
    for (TfLiteFile::Signature& signature : file.signatures)
    {
        for (TfLiteFile::Signature::Names* names : {&signature.inputs, &signature.outputs})
            std::ranges::sort(*names, {}, &std::pair<std::int32_t, std::string>::second);
    }
    return file;
}

} // namespace
} // namespace ulna::c_api

using namespace ulna::c_api;

TfLiteModel::TfLiteModel(ulna::Model loaded)
    : model(std::move(loaded)),
      isTfLite(ulna::internal::GetFileInfo(model).format == ulna::internal::FileFormat::TfLite),
      file(std::make_shared<ulna::internal::TfLiteFile>(NumberTensors(model, isTfLite)))
{}

TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* bytes, size_t size,
                                                void (*reporter)(void*, const char*, va_list), void* userData)
{
    // TensorFlow Lite borrows the bytes. But go-tflite frees them with the model, which an interpreter may outlive.
    return Guard({reporter, userData}, nullptr, [&] { return new TfLiteModel(ulna::Model::FromBytes(bytes, size)); });
}

TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(const char* path, void (*reporter)(void*, const char*, va_list),
                                                        void* userData)
{
    return Guard({reporter, userData}, nullptr,
                 [&] { return new TfLiteModel(ulna::Model::Load(Require(path, "model's path"))); });
}

TfLiteModel* TfLiteModelCreate(const void* bytes, size_t size)
{
    return TfLiteModelCreateWithErrorReporter(bytes, size, nullptr, nullptr);
}

TfLiteModel* TfLiteModelCreateFromFile(const char* path)
{
    return TfLiteModelCreateFromFileWithErrorReporter(path, nullptr, nullptr);
}

void TfLiteModelDelete(TfLiteModel* model) { delete model; }
