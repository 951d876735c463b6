// A program as the newest releases of Arm NN would have it. It prints what it finds, one line for each step.
// usage: newest_style MODEL.onnx   (whose input "x" has rank 2 and an open batch)
#include <armnn/IRuntime.hpp>
#include <armnnOnnxParser/IOnnxParser.hpp>

using namespace armnn;

namespace
{

struct Terminals : IStrategy
{
    void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& descriptor,
                         const std::vector<ConstTensor>& constants, const char* name, const LayerBindingId id) override
    {
        IgnoreUnused(descriptor, constants);
        if (layer->GetType() == LayerType::Input)
            input = {id, layer->GetOutputSlot(0).GetTensorInfo()};
        else if (layer->GetType() == LayerType::Output)
            output = {id, layer->GetInputSlot(0).GetTensorInfo()};
        else
            return;
        std::cout << name << ' ' << id << ' ';
    }

    BindingPointInfo input;
    BindingPointInfo output;
};

/// Only the input's shape is given.
INetworkPtr BuildProduct()
{
    const std::vector<float> weights = {1, 2, 3, 4, 5, 6};
    TensorInfo weightsInfo({2, 3}, DataType::Float32, 0.0F, 0);
    weightsInfo.SetConstant();
    FullyConnectedDescriptor descriptor;
    descriptor.m_ConstantWeights = true;

    INetworkPtr network = INetwork::Create();
    IConnectableLayer* input = network->AddInputLayer(5, "in");
    IConnectableLayer* constant = network->AddConstantLayer(ConstTensor(weightsInfo, weights), "weights");
    IConnectableLayer* product = network->AddFullyConnectedLayer(descriptor, "product");
    input->GetOutputSlot(0).SetTensorInfo(TensorInfo({1, 2}, DataType::Float32));
    constant->GetOutputSlot(0).SetTensorInfo(weightsInfo);
    product->GetOutputSlot(0).SetTensorInfo(TensorInfo(TensorShape(Dimensionality::NotSpecified), DataType::Float32));
    input->GetOutputSlot(0).Connect(product->GetInputSlot(0));
    constant->GetOutputSlot(0).Connect(product->GetInputSlot(1));
    product->GetOutputSlot(0).Connect(network->AddOutputLayer(7, "out")->GetInputSlot(0));
    return network;
}

/// Feeds it 1, 2, 3 and so on, which are written only after the buffers have been imported.
void Run(IRuntime& runtime, const INetwork& network, bool profiled)
{
    OptimizerOptionsOpaque options;
    options.SetImportEnabled(true);
    options.SetShapeInferenceMethod(ShapeInferenceMethod::InferAndValidate);
    options.AddModelOption(BackendOptions("CpuAcc", {{"FastMathEnabled", true}, {"NumberOfThreads", 2U}}));
    std::vector<std::string> messages;
    IOptimizedNetworkPtr optimized =
        Optimize(network, {"GpuAcc", "CpuAcc"}, runtime.GetDeviceSpec(), options, messages);
    Terminals terminals;
    optimized->ExecuteStrategy(terminals);

    NetworkId id = 0;
    std::string why;
    const INetworkProperties properties(MemorySource::Undefined, MemorySource::Undefined, profiled);
    if (runtime.LoadNetwork(id, std::move(optimized), why, properties) != Status::Success)
        throw Exception(why);

    auto& [inputId, inputInfo] = terminals.input;
    const auto& [outputId, outputInfo] = terminals.output;
    inputInfo.SetConstant(true);
    std::vector<float> x(inputInfo.GetNumElements());
    std::vector<float> y(outputInfo.GetNumElements());
    const auto inputs = runtime.ImportInputs(id, {{inputId, ConstTensor(inputInfo, x.data())}}, MemorySource::Malloc);
    const auto outputs = runtime.ImportOutputs(id, {{outputId, Tensor(outputInfo, y.data())}}, MemorySource::Malloc);
    for (std::size_t k = 0; k < x.size(); ++k)
        x[k] = static_cast<float>(k + 1);
    for (int run = 0; run < 3; ++run)
        runtime.EnqueueWorkload(id, {}, {}, inputs, outputs);
    std::cout << runtime.GetOutputTensorInfo(id, outputId).GetShape();
    for (const float value : y)
        std::cout << ' ' << value;
    std::cout << '\n';
}

} // namespace

int main(int argc, char** argv)
try
{
    const IRuntimePtr runtime = IRuntime::Create(IRuntime::CreationOptions());
    Run(*runtime, *BuildProduct(), true);
    const INetworkPtr parsed = armnnOnnxParser::IOnnxParser::Create()->CreateNetworkFromBinaryFile(
        argc > 1 ? argv[1] : nullptr, {{"x", TensorShape({3, 2})}});
    Run(*runtime, *parsed, false);
    return 0;
}
catch (const ParseException& error)
{
    std::cout << "ParseException: " << error.what() << '\n';
    return 0;
}
