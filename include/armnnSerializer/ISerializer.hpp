#pragma once

#include <armnn/INetwork.hpp>
#include <ulna/Export.hpp>

#include <memory>
#include <ostream>

namespace armnnSerializer
{

class ISerializer;
using ISerializerPtr = std::unique_ptr<ISerializer, void (*)(ISerializer*)>;

/// Writes a network as an .armnn file.
///
///     const auto serializer = armnnSerializer::ISerializer::Create();
///     serializer->Serialize(*network);
///     std::ofstream file("model.armnn", std::ios::binary);
///     serializer->SaveSerializedToStream(file);
class ULNA_API ISerializer
{
public:
    static ISerializer* CreateRaw();
    static ISerializerPtr Create() { return {CreateRaw(), Destroy}; }
    static void Destroy(ISerializer* serializer);

    /// Throws InvalidArgumentException, with the name of the layer, if the format cannot hold the network.
    virtual void Serialize(const armnn::INetwork& network) = 0;
    /// False if the stream fails, or if the last Serialize() did.
    virtual bool SaveSerializedToStream(std::ostream& stream) = 0;

protected:
    virtual ~ISerializer() = default;
};

} // namespace armnnSerializer
