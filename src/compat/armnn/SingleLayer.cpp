#include "compat/armnn/SingleLayer.hpp"

#include "backends/reference/RefBackend.hpp"
#include "runtime/ModelState.hpp"

#include <ulna/Engine.hpp>

namespace armnn
{

using namespace layers;

GraphBuilder MakeBuilder() { return GraphBuilder(ulna::reference::Evaluate); }

ulna::Model MakeModel(std::string name, std::vector<ulna::TensorSpec> inputs, std::vector<ulna::TensorSpec> outputs,
                      ulna::LowerModel lower)
{
    struct Simple : ulna::FrontEnd
    {
        explicit Simple(ulna::Program program) { m_Program = std::move(program); }
    };
    auto frontEnd =
        std::make_unique<Simple>(ulna::MakeSimpleProgram(std::move(inputs), std::move(outputs), std::move(lower)));
    return ulna::Model(
        std::make_shared<const ulna::ModelState>(ulna::ModelState{std::move(name), std::move(frontEnd)}));
}

std::vector<TensorInfo> SingleLayer::Infer() const
{
    GraphBuilder builder = MakeBuilder();
    Results operands;
    for (const TensorInfo& input : inputs)
        operands.push_back(builder.AddInput(input, {}));
    std::vector<TensorInfo> infos;
    for (const ValueId result : Lower(builder, spec, operands, outputs, allowExpandedDims))
        infos.push_back(builder.Info(result));
    return infos;
}

void SingleLayer::Validate() const
{
    const SlotCounts counts = CountSlots(spec);
    const bool isSequenceAlone = spec.type == LayerType::UnidirectionalSequenceLstm && outputs.size() == 1;
    Require(inputs.size() == counts.inputs && (outputs.size() == counts.outputs || isSequenceAlone),
            "{}: it needs {} inputs and {} outputs, but has {} and {}", spec.Describe(), counts.inputs, counts.outputs,
            inputs.size(), outputs.size());
    Infer();
}

ulna::Model SingleLayer::MakeModel() const
{
    const auto name = [](const char* side, const std::vector<TensorInfo>& infos) {
        std::vector<ulna::TensorSpec> specs;
        for (const TensorInfo& info : infos)
            specs.push_back({Format("{} {}", side, specs.size()), info});
        return specs;
    };
    const auto lower = [layer = *this](GraphBuilder& builder, Span<ValueId> operands) {
        return Lower(builder, layer.spec, operands, layer.outputs, layer.allowExpandedDims);
    };
    return armnn::MakeModel(spec.Describe(), name("input", inputs), name("output", Infer()), lower);
}

std::string SingleLayer::FindObstacle(const std::vector<BackendId>& backends) const
{
    try
    {
        Validate();
        ulna::Engine(MakeModel(), {.threads = 1, .backends = backends}).Inspect(inputs);
        return {};
    }
    catch (const Exception& error)
    {
        return error.what();
    }
}

} // namespace armnn
