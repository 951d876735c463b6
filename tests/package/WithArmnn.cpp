// Prints the demo model's scores for a grey picture: with_armnn MODEL
#include <armnn/ArmNN.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>

#include <cstdio>
#include <vector>

int main(int, char** arguments)
{
    const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
    const auto network = parser->CreateNetworkFromBinaryFile(arguments[1]);
    const auto input = parser->GetNetworkInputBindingInfo(0, parser->GetSubgraphInputTensorNames(0)[0]);
    const auto output = parser->GetNetworkOutputBindingInfo(0, parser->GetSubgraphOutputTensorNames(0)[0]);

    const auto runtime = armnn::IRuntime::Create({});
    armnn::NetworkId id = 0;
    runtime->LoadNetwork(id, armnn::Optimize(*network, {armnn::Compute::CpuAcc}, runtime->GetDeviceSpec()));
    const std::vector<float> pixels(28 * 28, 0.5F);
    std::vector<float> scores(10);
    runtime->EnqueueWorkload(id, {{input.first, armnn::ConstTensor(input.second, pixels.data())}},
                             {{output.first, armnn::Tensor(output.second, scores.data())}});
    for (const float score : scores)
        std::printf("%.9g\n", score);
}
