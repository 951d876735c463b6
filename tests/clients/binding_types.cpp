// A program that sizes its buffers by what the parsers report, for a model with an input "x" and an output "y".
//
// usage: binding_types MODEL INPUT OUTPUT [OUTPUT_ELEMENTS [INPUT_LENGTH]]
// It prints both infos, and the files hold raw bytes. It fails if a run writes past the output's buffer.
#include <armnn/ArmNN.hpp>
#include <armnnOnnxParser/IOnnxParser.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

namespace
{

using namespace armnn;

struct Parsed
{
    INetworkPtr network;
    BindingPointInfo x;
    BindingPointInfo y;
};

Parsed Parse(const std::string& path, const std::map<std::string, TensorShape>& shapes)
{
    if (path.find(".onnx") != std::string::npos)
    {
        const auto parser = armnnOnnxParser::IOnnxParser::Create();
        return {parser->CreateNetworkFromBinaryFile(path.c_str(), shapes), parser->GetNetworkInputBindingInfo("x"),
                parser->GetNetworkOutputBindingInfo("y")};
    }
    const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
    return {parser->CreateNetworkFromBinaryFile(path.c_str()), parser->GetNetworkInputBindingInfo(0, "x"),
            parser->GetNetworkOutputBindingInfo(0, "y")};
}

std::string Describe(const TensorInfo& info)
{
    std::ostringstream text;
    text << GetDataTypeName(info.GetDataType()) << " " << info.GetQuantizationScale() << " "
         << info.GetQuantizationOffset();
    return text.str();
}

int Run(const std::vector<std::string>& words)
{
    std::map<std::string, TensorShape> shapes;
    if (words.size() > 4)
        shapes["x"] = TensorShape({static_cast<unsigned>(std::stoul(words[4]))});
    auto [network, x, y] = Parse(words[0], shapes);
    const IRuntimePtr runtime = IRuntime::Create({});
    NetworkId id = 0;
    runtime->LoadNetwork(id, Optimize(*network, {Compute::CpuAcc}, runtime->GetDeviceSpec()));
    std::cout << Describe(x.second) << ", " << Describe(y.second) << "\n";
    if (Describe(runtime->GetInputTensorInfo(id, x.first)) != Describe(x.second) ||
        Describe(runtime->GetOutputTensorInfo(id, y.first)) != Describe(y.second))
        return 1;

    if (words.size() > 3)
        y.second.SetShape({static_cast<unsigned>(std::stoul(words[3]))});
    std::ifstream file(words[1], std::ios::binary);
    const std::vector<char> input(std::istreambuf_iterator<char>(file), {});
    constexpr char guard = 77;
    constexpr int guards = 256;
    std::vector<char> output(y.second.GetNumBytes() + guards, guard);
    try
    {
        if (runtime->EnqueueWorkload(id, {{x.first, ConstTensor(x.second, input)}},
                                     {{y.first, Tensor(y.second, output.data())}}) != Status::Success)
            return 1;
    }
    catch (const InvalidArgumentException& error)
    {
        std::cout << "refused: " << error.what() << "\n";
    }
    std::ofstream(words[2], std::ios::binary)
        .write(output.data(), static_cast<std::streamsize>(y.second.GetNumBytes()));
    return std::count(output.end() - guards, output.end(), guard) == guards ? 0 : 1;
}

} // namespace

int main(int argc, char** argv)
{
    try
    {
        return argc < 4 ? 2 : Run({argv + 1, argv + argc});
    }
    catch (const std::exception& error)
    {
        std::cerr << error.what() << "\n";
        return 1;
    }
}
