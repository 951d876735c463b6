#include <armnnTfLiteParser/ITfLiteParser.hpp>

#include "base/Format.hpp"
#include "compat/armnn/parsers/Parsing.hpp"

#include <armnnTfLiteParser/Version.hpp>

#include <algorithm>

namespace armnnTfLiteParser
{
namespace
{

using namespace armnn::internal;
using armnn::ParseException;

/// The inputs or the outputs of one subgraph.
struct Side
{
    std::vector<std::string> names;
    std::vector<armnn::LayerBindingId> ids;
    std::vector<armnn::TensorInfo> infos;
};

struct Subgraph
{
    Side inputs;
    Side outputs;
};

/// The main graph, which is subgraph 0, takes its infos from `specs`, where they have been inferred.
Side DescribeSide(std::size_t subgraph, const std::vector<ulna::internal::SubgraphPort>& ports,
                  const std::vector<ulna::TensorSpec>& specs)
{
    Side side;
    for (std::size_t k = 0; k < ports.size(); ++k)
    {
        side.names.push_back(ports[k].name);
        side.ids.push_back(static_cast<armnn::LayerBindingId>((ports[k].tensor << 8) + subgraph));
        side.infos.push_back(GetBoundaryInfo(subgraph == 0 ? specs[k].info : ports[k].info, FileFormat::TfLite));
    }
    return side;
}

BindingPointInfo FindBinding(const Side& side, const std::string& name, bool isInput)
{
    const auto index = static_cast<std::size_t>(std::ranges::find(side.names, name) - side.names.begin());
    if (index == side.names.size())
        ulna::Throw<ParseException>("the subgraph has no {} '{}'; it has '{}'", isInput ? "input" : "output", name,
                                    ulna::Join(side.names, "', '"));
    return MakeBinding(side.ids[index], side.infos[index], isInput);
}

class TfLiteParser final : public ITfLiteParser
{
public:
    explicit TfLiteParser(const TfLiteParserOptions& options) : m_Options(options) {}

    armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* graphFile) override
    {
        m_Subgraphs.clear();
        return Wrap(ReadModel(graphFile, FileFormat::TfLite));
    }
    armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& binaryContent) override
    {
        m_Subgraphs.clear();
        return Wrap(ReadModel(binaryContent, FileFormat::TfLite));
    }

    std::size_t GetSubgraphCount() const override { return m_Subgraphs.size(); }
    std::vector<std::string> GetSubgraphInputTensorNames(std::size_t subgraphId) const override
    {
        return GetSubgraph(subgraphId).inputs.names;
    }
    std::vector<std::string> GetSubgraphOutputTensorNames(std::size_t subgraphId) const override
    {
        return GetSubgraph(subgraphId).outputs.names;
    }
    BindingPointInfo GetNetworkInputBindingInfo(std::size_t subgraphId, const std::string& name) const override
    {
        return FindBinding(GetSubgraph(subgraphId).inputs, name, true);
    }
    BindingPointInfo GetNetworkOutputBindingInfo(std::size_t subgraphId, const std::string& name) const override
    {
        return FindBinding(GetSubgraph(subgraphId).outputs, name, false);
    }

private:
    armnn::INetworkPtr Wrap(const ulna::Model& parsed)
    {
        const bool standsIn = m_Options.m_StandInLayerForUnsupported && !parsed.GetUnsupportedOperators().empty();
        const ulna::Model model = standsIn ? parsed : AdaptModel(parsed, FileFormat::TfLite, {});
        for (const auto& [inputs, outputs] : ulna::internal::ListSubgraphs(parsed))
        {
            const std::size_t index = m_Subgraphs.size();
            m_Subgraphs.push_back(
                {DescribeSide(index, inputs, model.GetInputs()), DescribeSide(index, outputs, model.GetOutputs())});
        }
        return WrapModel(model, FileFormat::TfLite, m_Subgraphs[0].inputs.ids, m_Subgraphs[0].outputs.ids);
    }

    const Subgraph& GetSubgraph(std::size_t index) const
    {
        if (m_Subgraphs.empty())
            throw ParseException("the parser has read no model");
        if (index >= m_Subgraphs.size())
            ulna::Throw<ParseException>("there is no subgraph {}; the model has {}", index, m_Subgraphs.size());
        return m_Subgraphs[index];
    }

    TfLiteParserOptions m_Options;
    std::vector<Subgraph> m_Subgraphs;
};

} // namespace

ITfLiteParser* ITfLiteParser::CreateRaw(const armnn::Optional<TfLiteParserOptions>& options)
{
    return new TfLiteParser(options.value_or(TfLiteParserOptions()));
}

ITfLiteParserPtr ITfLiteParser::Create(const armnn::Optional<TfLiteParserOptions>& options)
{
    return {CreateRaw(options), Destroy};
}

void ITfLiteParser::Destroy(ITfLiteParser* parser) { delete parser; }
std::string ITfLiteParser::GetVersion() { return TFLITE_PARSER_VERSION; }

} // namespace armnnTfLiteParser
