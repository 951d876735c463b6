#pragma once

#include <armnn/INetwork.hpp>
#include <armnn/Optional.hpp>
#include <armnn/Tensor.hpp>
#include <ulna/Export.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace armnnTfLiteParser
{

using BindingPointInfo = armnn::BindingPointInfo;

class ITfLiteParser;
using ITfLiteParserPtr = std::unique_ptr<ITfLiteParser, void (*)(ITfLiteParser*)>;

/// Its networks outlive it. It answers questions about the model that it read last, and throws ParseException if there
/// is none, or for an unknown subgraph or name.
class ULNA_API ITfLiteParser
{
public:
    struct TfLiteParserOptions
    {
        /// A model with unsupported operators is then refused by Optimize(), and not by the parser.
        bool m_StandInLayerForUnsupported = false;
        // These have no effect: shapes are always inferred.
        bool m_InferAndValidate = false;
        bool m_AllowExpandedDims = false;
    };

    static ITfLiteParser* CreateRaw(const armnn::Optional<TfLiteParserOptions>& options = armnn::EmptyOptional());
    static ITfLiteParserPtr Create(const armnn::Optional<TfLiteParserOptions>& options = armnn::EmptyOptional());
    static void Destroy(ITfLiteParser* parser);
    static std::string GetVersion();

    /// Weights stay in the file until they are needed, and that call fails if it has been written to. Throws
    /// FileNotFoundException or ParseException.
    virtual armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* graphFile) = 0;
    virtual armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& binaryContent) = 0;

    /// The network is subgraph 0. The others are the bodies of its branches and loops, and other signatures.
    virtual std::size_t GetSubgraphCount() const = 0;
    virtual std::vector<std::string> GetSubgraphInputTensorNames(std::size_t subgraphId) const = 0;
    virtual std::vector<std::string> GetSubgraphOutputTensorNames(std::size_t subgraphId) const = 0;
    /// The id is 256 times the tensor's index, plus the subgraph's.
    virtual BindingPointInfo GetNetworkInputBindingInfo(std::size_t subgraphId, const std::string& name) const = 0;
    virtual BindingPointInfo GetNetworkOutputBindingInfo(std::size_t subgraphId, const std::string& name) const = 0;

protected:
    virtual ~ITfLiteParser() = default;
};

} // namespace armnnTfLiteParser
