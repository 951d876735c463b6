// convert MODEL OUTPUT [MODEL OUTPUT]...
// Writes each .tflite, .onnx or .armnn file as an .armnn file. It prints a line for each: the types of its layers, and
// then "written" or "refused:" with the reason.
#include <armnn/ArmNN.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnOnnxParser/IOnnxParser.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>

#include <algorithm>
#include <fstream>
#include <iostream>

namespace
{

struct TypePrinter : armnn::IStrategy
{
    void ExecuteStrategy(const armnn::IConnectableLayer* layer, const armnn::BaseDescriptor& /*descriptor*/,
                         const std::vector<armnn::ConstTensor>& /*constants*/, const char* /*name*/,
                         const armnn::LayerBindingId /*id*/) override
    {
        std::cout << armnn::GetLayerTypeAsCString(layer->GetType()) << ' ';
    }
};

armnn::INetworkPtr Read(const std::string& path)
{
    const std::string extension = path.substr(path.rfind('.'));
    if (extension == ".tflite")
        return armnnTfLiteParser::ITfLiteParser::Create()->CreateNetworkFromBinaryFile(path.c_str());
    if (extension == ".onnx")
        return armnnOnnxParser::IOnnxParser::Create()->CreateNetworkFromBinaryFile(path.c_str());
    std::ifstream file(path, std::ios::binary);
    return armnnDeserializer::IDeserializer::Create()->CreateNetworkFromBinary(file);
}

} // namespace

int main(int argc, char** argv)
{
    for (int k = 1; k + 1 < argc; k += 2)
    {
        try
        {
            const armnn::INetworkPtr network = Read(argv[k]);
            TypePrinter printer;
            network->ExecuteStrategy(printer);
            const auto serializer = armnnSerializer::ISerializer::Create();
            serializer->Serialize(*network);
            std::ofstream file(argv[k + 1], std::ios::binary);
            std::cout << (serializer->SaveSerializedToStream(file) ? "written" : "refused: it cannot write") << '\n';
        }
        catch (const armnn::Exception& error)
        {
            std::string reason = error.what();
            std::replace(reason.begin(), reason.end(), '\n', ' ');
            std::cout << "refused: " << reason << '\n';
        }
    }
}
