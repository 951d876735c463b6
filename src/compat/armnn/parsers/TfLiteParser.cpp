#include <armnnTfLiteParser/ITfLiteParser.hpp>

#include "base/Format.hpp"
#include "compat/armnn/Resolve.hpp"
#include "compat/armnn/parsers/Boundary.hpp"
#include "compat/armnn/parsers/Parsing.hpp"
#include "runtime/ModelState.hpp"

#include <armnnTfLiteParser/Version.hpp>

#include <algorithm>

namespace armnnTfLiteParser
{
namespace
{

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

/// A routine has the index of its subgraph, and its locals those of the tensors. Only the main graph has `specs`.
Side DescribeSide(std::size_t subgraph, const ulna::Routine& routine, const std::vector<ulna::LocalId>& tensors,
                  const std::vector<ulna::TensorSpec>& specs)
{
    Side side;
    for (std::size_t k = 0; k < tensors.size(); ++k)
    {
        const auto tensor = static_cast<std::size_t>(tensors[k]);
        side.names.push_back(routine.locals[tensor].name);
        side.ids.push_back(static_cast<armnn::LayerBindingId>((tensor << 8) + subgraph));
        side.infos.push_back(armnn::GetBoundaryInfo(subgraph == 0 ? specs[k].info : routine.locals[tensor].info,
                                                    armnn::FileFormat::TfLite));
    }
    return side;
}

BindingPointInfo FindBinding(const Side& side, const std::string& name, bool isInput)
{
    const auto index = static_cast<std::size_t>(std::ranges::find(side.names, name) - side.names.begin());
    if (index == side.names.size())
        ulna::Throw<ParseException>("the subgraph has no {} '{}'; it has '{}'", isInput ? "input" : "output", name,
                                    ulna::Join(side.names, "', '"));
    return armnn::MakeBinding(side.ids[index], side.infos[index], isInput);
}

class TfLiteParser final : public ITfLiteParser
{
public:
    explicit TfLiteParser(const TfLiteParserOptions& options) : m_Options(options) {}

    armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* graphFile) override
    {
        m_Subgraphs.clear();
        return Wrap(armnn::ReadModel(graphFile, armnn::FileFormat::TfLite));
    }
    armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& binaryContent) override
    {
        m_Subgraphs.clear();
        return Wrap(armnn::ReadModel(binaryContent, armnn::FileFormat::TfLite));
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
        const ulna::Model model = standsIn ? parsed : armnn::FixShapes(parsed, armnn::FileFormat::TfLite, {});
        for (const ulna::Routine& routine : parsed.GetState().frontEnd->GetProgram().routines)
        {
            const std::size_t index = m_Subgraphs.size();
            m_Subgraphs.push_back({DescribeSide(index, routine, routine.inputs, model.GetInputs()),
                                   DescribeSide(index, routine, routine.outputs, model.GetOutputs())});
        }
        return armnn::WrapModel(model, m_Subgraphs[0].inputs.ids, m_Subgraphs[0].outputs.ids);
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
