// IDeserializer, over libulna's reader of .armnn files.
#include <armnnDeserializer/IDeserializer.hpp>

#include "compat/armnn/Network.hpp"
#include "compat/armnn/parsers/Parsing.hpp"

namespace armnnDeserializer
{
namespace
{

using namespace armnn;

class Deserializer final : public IDeserializer
{
public:
    using Binding = armnnDeserializer::BindingPointInfo;

    INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& binaryContent) override
    {
        m_Inputs.clear();
        m_Outputs.clear();
        const ulna::Model model = internal::ReadModel(binaryContent, internal::FileFormat::Armnn);
        layers::LayerGraph graph = *ulna::internal::GetArmnnLayers(model);
        for (const layers::GraphLayer* input : graph.Find(LayerType::Input))
            m_Inputs.emplace(input->spec.name, ToBinding(*input, input->outputs[0].value_or(TensorInfo())));
        for (const layers::GraphLayer* output : graph.Find(LayerType::Output))
            m_Outputs.emplace(output->spec.name, ToBinding(*output, graph.GetInfo(output->inputs[0])));
        graph.MoveWeightsToInputs();
        INetworkPtr network = INetwork::Create();
        NetworkImpl::Of(*network).AddLayers(graph);
        return network;
    }

    INetworkPtr CreateNetworkFromBinary(std::istream& binaryContent) override
    {
        if (!binaryContent)
            throw ParseException("the stream with the .armnn file is not open, or has failed");
        std::vector<std::uint8_t> bytes;
        for (constexpr std::size_t chunk = 1 << 20; binaryContent;)
        {
            const std::size_t before = bytes.size();
            bytes.resize(before + chunk);
            binaryContent.read(reinterpret_cast<char*>(&bytes[before]), chunk);
            bytes.resize(before + static_cast<std::size_t>(binaryContent.gcount()));
        }
        return CreateNetworkFromBinary(bytes);
    }

    Binding GetNetworkInputBindingInfo(unsigned /*layerId*/, const std::string& name) const override
    {
        return Find(m_Inputs, "input", name);
    }
    Binding GetNetworkOutputBindingInfo(unsigned /*layerId*/, const std::string& name) const override
    {
        return Find(m_Outputs, "output", name);
    }

private:
    using Bindings = std::map<std::string, Binding>;

    static Binding ToBinding(const layers::GraphLayer& layer, const TensorInfo& info) { return {layer.binding, info}; }

    static Binding Find(const Bindings& bindings, const char* side, const std::string& name)
    {
        if (const auto found = bindings.find(name); found != bindings.end())
            return found->second;
        std::vector<std::string> names;
        for (const auto& [other, binding] : bindings)
            names.push_back(other);
        ulna::Throw<ParseException>("the network has no {} '{}'; it has '{}'", side, name, ulna::Join(names, "', '"));
    }

    Bindings m_Inputs;
    Bindings m_Outputs;
};

} // namespace

IDeserializer* IDeserializer::CreateRaw() { return new Deserializer; }
void IDeserializer::Destroy(IDeserializer* deserializer) { delete deserializer; }

} // namespace armnnDeserializer
