// Prints the refusals of the Identities plug-in in the working folder. With a file, they are of that model as loaded
// from bytes. With none, they are of a network that is built through Arm NN's API.
#include <armnn/ArmNN.hpp>
#include <ulna/Ulna.hpp>

#include <fstream>
#include <iostream>
#include <iterator>

namespace
{

void CompileBytes(const char* path)
{
    std::ifstream file(path, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    ulna::EngineOptions options;
    options.backends = {"Identities"};
    options.backendPath = ".";
    const ulna::Model model = ulna::Model::FromBytes(bytes.data(), bytes.size(), "bytes");
    ulna::Engine(model, options).Inspect({model.GetInputs()[0].info});
}

void CompileNetwork()
{
    using namespace armnn;
    const TensorInfo info({2}, DataType::Float32, 1, 0, true);
    const INetworkPtr network = INetwork::Create();
    IConnectableLayer* last = network->AddInputLayer(0);
    const auto connect = [&](IConnectableLayer* from, IConnectableLayer* to, unsigned slot) {
        from->GetOutputSlot(0).SetTensorInfo(info);
        from->GetOutputSlot(0).Connect(to->GetInputSlot(slot));
    };
    for (const float bound : {1.0F, 2.0F})
    {
        const std::vector<float> values = {bound, -bound};
        IConnectableLayer* next = network->AddElementwiseBinaryLayer(BinaryOperation::Maximum);
        connect(last, next, 0);
        connect(network->AddConstantLayer(ConstTensor(info, values)), next, 1);
        last = next;
    }
    connect(last, network->AddOutputLayer(0), 0);
    IRuntime::CreationOptions options;
    options.m_DynamicBackendsPath = ".";
    const IRuntimePtr runtime = IRuntime::Create(options);
    Optimize(*network, {"Identities"}, runtime->GetDeviceSpec());
}

} // namespace

int main(int count, char** words)
{
    try
    {
        count > 1 ? CompileBytes(words[1]) : CompileNetwork();
    }
    catch (const std::exception& error)
    {
        std::cout << error.what();
    }
}
