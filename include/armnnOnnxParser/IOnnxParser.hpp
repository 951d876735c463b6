#pragma once

#include <armnn/INetwork.hpp>
#include <armnn/Tensor.hpp>
#include <ulna/Export.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace armnnOnnxParser
{

using BindingPointInfo = armnn::BindingPointInfo;

class IOnnxParser;
using IOnnxParserPtr = std::unique_ptr<IOnnxParser, void (*)(IOnnxParser*)>;

/// Its networks outlive it.
class ULNA_API IOnnxParser
{
public:
    /// By the input's name. A size that neither this nor the model gives is 1.
    using InputShapes = std::map<std::string, armnn::TensorShape>;

    static IOnnxParser* CreateRaw();
    static IOnnxParserPtr Create() { return {CreateRaw(), Destroy}; }
    static void Destroy(IOnnxParser* parser);
    static std::string GetVersion();

    /// Weights stay in the file until they are needed, and that call fails if it has been written to. Throws
    /// FileNotFoundException or ParseException.
    virtual armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* graphFile,
                                                           const InputShapes& inputShapes = {}) = 0;
    virtual armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& binaryContent,
                                                       const InputShapes& inputShapes = {}) = 0;
    /// Ulna does not read protobuf's text format, so these two throw ParseException.
    armnn::INetworkPtr CreateNetworkFromTextFile(const char* graphFile, const InputShapes& inputShapes = {});
    armnn::INetworkPtr CreateNetworkFromString(const std::string& protoText, const InputShapes& inputShapes = {});

    /// Of the model that it read last. The id is the place among the inputs that are not weights, or among the
    /// outputs. Throws InvalidArgumentException for an unknown name.
    virtual BindingPointInfo GetNetworkInputBindingInfo(const std::string& name) const = 0;
    virtual BindingPointInfo GetNetworkOutputBindingInfo(const std::string& name) const = 0;

protected:
    virtual ~IOnnxParser() = default;
};

} // namespace armnnOnnxParser
