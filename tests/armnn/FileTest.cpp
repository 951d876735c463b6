// What a network keeps through ISerializer and IDeserializer. What each layer then computes is in test_armnn_layers.py.
#include "armnn/Networks.hpp"

#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnSerializer/ISerializer.hpp>

#include <sstream>

namespace armnn
{
namespace
{

class ArmnnFile : public ArmnnNetwork
{
protected:
    std::string Write() const
    {
        const auto serializer = armnnSerializer::ISerializer::Create();
        serializer->Serialize(*net);
        std::ostringstream file;
        EXPECT_TRUE(serializer->SaveSerializedToStream(file));
        return file.str();
    }
    void Read(const std::string& bytes)
    {
        net = deserializer->CreateNetworkFromBinary(std::vector<std::uint8_t>(bytes.begin(), bytes.end()));
    }
    void Surround(IConnectableLayer* layer)
    {
        Join(Out(Join(Out(net->AddInputLayer(0, "x")), layer)), net->AddOutputLayer(0, "y"));
    }

    armnnDeserializer::IDeserializerPtr deserializer = armnnDeserializer::IDeserializer::Create();
};

struct LayerLister final : IStrategy
{
    void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& /*descriptor*/,
                         const std::vector<ConstTensor>& /*constants*/, const char* /*name*/,
                         const LayerBindingId /*id*/) override
    {
        layers.push_back(layer);
    }
    std::vector<const IConnectableLayer*> layers;
};

TEST_F(ArmnnFile, KeepsNamesBindingsInfosAndDescriptors)
{
    const TensorInfo bytes({1, 2}, DataType::QAsymmU8, 0.5, 3);
    const ActivationDescriptor bounded(ActivationFunction::BoundedReLu, 6, -1);
    IConnectableLayer* clip =
        Join(Out(net->AddInputLayer(-7, "x")), net->AddActivationLayer(bounded, "<clip>"), 0, bytes);
    Join(Out(clip), net->AddOutputLayer(42, "y"), 0, bytes);
    const std::string file = Write();
    Read(file);

    EXPECT_EQ(deserializer->GetNetworkInputBindingInfo(0, "x").m_BindingId, -7);
    EXPECT_EQ(deserializer->GetNetworkOutputBindingInfo(0, "y").m_BindingId, 42);
    EXPECT_EQ(deserializer->GetNetworkOutputBindingInfo(0, "y").m_TensorInfo, bytes);
    EXPECT_REFUSAL(ParseException, "it has 'x'", deserializer->GetNetworkInputBindingInfo(0, "z"));
    LayerLister lister;
    net->ExecuteStrategy(lister);
    EXPECT_STREQ(lister.layers.at(1)->GetName(), "<clip>");
    EXPECT_TRUE(static_cast<const ActivationDescriptor&>(lister.layers[1]->GetParameters()) == bounded);
    EXPECT_EQ(Write(), file);
}

TEST_F(ArmnnFile, KeepsAStandIn)
{
    Surround(net->AddStandInLayer({1, 1}, "custom"));
    Read(Write());
    LayerLister lister;
    net->ExecuteStrategy(lister);
    EXPECT_EQ(lister.layers.at(1)->GetType(), LayerType::StandIn);
    EXPECT_REFUSAL(Exception, "custom", Optimized());
}

TEST_F(ArmnnFile, HoldsTheLayersOfPrecompiledNetworksWithTheirOwnConstants)
{
    const auto addConstant = [&](const Floats& values) {
        const INetworkPtr inner = INetwork::Create();
        const TensorInfo constant({2}, DataType::Float32, 1, 0, true);
        IConnectableLayer* sum = Join(Out(inner->AddInputLayer(0)), inner->AddAdditionLayer());
        Join(Out(inner->AddConstantLayer({constant, values})), sum, 1, constant);
        Join(Out(sum), inner->AddOutputLayer(0));
        return net->AddPrecompiledLayer({1, 1}, Precompile(*inner), EmptyOptional());
    };
    IConnectableLayer* first = Join(Out(net->AddInputLayer(0)), addConstant({10, 20}));
    Join(Out(Join(Out(first), addConstant({100, 200}))), net->AddOutputLayer(0));
    EXPECT_EQ(Run({{1, 2}}), Floats({111, 222}));
    Read(Write());
    EXPECT_EQ(Run({{1, 2}}), Floats({111, 222}));
}

TEST_F(ArmnnFile, ARefusedNetworkLeavesNoEarlierFileToSave)
{
    Surround(net->AddFloorLayer());
    const auto serializer = armnnSerializer::ISerializer::Create();
    serializer->Serialize(*net);
    const TensorInfo brain({2}, DataType::BFloat16);
    Join(Out(net->AddInputLayer(1, "narrow")), net->AddOutputLayer(1), 0, brain);
    EXPECT_REFUSAL(InvalidArgumentException, "'narrow'", serializer->Serialize(*net));
    std::ostringstream file;
    EXPECT_FALSE(serializer->SaveSerializedToStream(file));
    EXPECT_EQ(file.str(), "");
}

TEST_F(ArmnnFile, ADamagedFileRunsOrIsRefused)
{
    Surround(net->AddActivationLayer({ActivationFunction::Linear, 2, 1}));
    const std::string file = Write();
    for (std::size_t size = 0; size + sizeof(std::uint64_t) < file.size(); ++size)
        EXPECT_THROW(Read(file.substr(0, size)), ParseException) << size;
    unsigned refusals = 0;
    for (std::size_t place = 0; place < file.size(); ++place)
    {
        for (const char change : {'\x01', '\x80'})
        {
            std::string damaged = file;
            damaged[place] = static_cast<char>(damaged[place] ^ change);
            try
            {
                Read(damaged);
                Optimized();
            }
            catch (const Exception&)
            {
                ++refusals;
            }
        }
    }
    EXPECT_GT(refusals, file.size() / 2);
}

} // namespace
} // namespace armnn
