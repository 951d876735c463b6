#include "backends/cpu/workloads/QuantizedLayers.hpp"

#include "backends/cpu/workloads/Quantizer.hpp"

namespace ulna::cpu
{

bool ConvertsInVectors(const Layer& layer)
{
    using enum DataType;
    if (layer.GetKind() != LayerKind::Convert)
        return false;
    const TensorInfo& input = layer.GetInputs()[0].info;
    const TensorInfo& output = layer.GetOutputs()[0].info;
    const DataType from = input.GetDataType();
    if (from == Float32)
        return IsPerTensorQuantized(output);
    return output.GetDataType() == Float32 &&
           (IsPerTensorQuantized(input) || from == Unsigned8 || from == Signed8 || from == Signed32);
}

KernelChoice ChooseQuantizedLayer(const FusedOp& op)
{
    const auto all = [&](const auto& holds) {
        return std::ranges::all_of(op.whole.GetInputs(), holds, &Port::info) &&
               std::ranges::all_of(op.whole.GetOutputs(), holds, &Port::info);
    };
    const LayerKind kind = op.head.GetKind();
    if (!all([](const TensorInfo& info) { return info.GetNumElements() > 0; }))
        return {};
    if (kind == LayerKind::DynamicQuantize)
        return ChooseDynamicQuantize(op);
    if (kind == LayerKind::Recurrent)
        return ChooseIntegerLstm(op);
    if (kind == LayerKind::TopK)
        return ChoosePeak(op);
    if (ConvertsInVectors(op.whole))
        return ChooseQuantizedElementwise(op);
    if (!all(IsPerTensorQuantized))
        return {};
    if (kind == LayerKind::Unary || kind == LayerKind::Binary || kind == LayerKind::Convert)
        return ChooseQuantizedElementwise(op);
    switch (op.whole.GetKind())
    {
        case LayerKind::Pooling: return ChooseQuantizedPooling(op);
        case LayerKind::Reduce: return ChooseQuantizedReduce(op);
        case LayerKind::Resize: return ChooseQuantizedResize(op);
        case LayerKind::Softmax: return ChooseQuantizedSoftmax(op);
        default: return {};
    }
}

} // namespace ulna::cpu
