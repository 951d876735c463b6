#pragma once

#include <armnn/INetwork.hpp>
#include <ulna/Export.hpp>

#include <cstdint>
#include <istream>
#include <map>
#include <memory>
#include <vector>

namespace armnnDeserializer
{

struct BindingPointInfo
{
    armnn::LayerBindingId m_BindingId;
    armnn::TensorInfo m_TensorInfo;
};

class IDeserializer;
using IDeserializerPtr = std::unique_ptr<IDeserializer, void (*)(IDeserializer*)>;

/// Reads .armnn files. Its networks have the file's layers, can be edited, and outlive it.
class ULNA_API IDeserializer
{
public:
    static IDeserializer* CreateRaw();
    static IDeserializerPtr Create() { return {CreateRaw(), Destroy}; }
    static void Destroy(IDeserializer* deserializer);

    /// These copy the bytes, and throw ParseException.
    virtual armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& binaryContent) = 0;
    virtual armnn::INetworkPtr CreateNetworkFromBinary(std::istream& binaryContent) = 0;

    /// Of the Input or Output layer that has this name in the file that it read last. The number has no effect. Throws
    /// ParseException if there is none.
    virtual BindingPointInfo GetNetworkInputBindingInfo(unsigned layerId, const std::string& name) const = 0;
    virtual BindingPointInfo GetNetworkOutputBindingInfo(unsigned layerId, const std::string& name) const = 0;

protected:
    virtual ~IDeserializer() = default;
};

} // namespace armnnDeserializer
