#include "compat/armnn/SingleLayer.hpp"

namespace armnn
{

using namespace layers;

std::vector<TensorInfo> SingleLayer::Infer() const
{
    const std::unique_ptr<GraphBuilder> builder = ulna::internal::CreateGraphBuilder();
    Results operands;
    for (const TensorInfo& input : inputs)
        operands.push_back(builder->AddInput(input, {}));
    std::vector<TensorInfo> infos;
    for (const ValueId result : Lower(*builder, spec, operands, outputs))
        infos.push_back(builder->Info(result));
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
        return Lower(builder, layer.spec, operands, layer.outputs);
    };
    return ulna::internal::BuildModel(spec.Describe(), name("input", inputs), name("output", Infer()), lower);
}

} // namespace armnn
