#include "readers/tflite/Unsupported.hpp"

#include "base/Format.hpp"
#include "readers/tflite/file/Builtins.hpp"
#include "readers/tflite/ops/Operators.hpp"

namespace ulna::tflite
{
namespace
{

/// Options that change the result in a way that the lowering does not follow. Empty if there are none.
std::string FindUnknownOption(const FileOperator& op, const Table& options)
{
    const auto beyond = [&](const char* name, int field, int last) {
        return options.Enum(field) > last ? Format("{} {}", name, options.Enum(field)) : "";
    };
    if (op.type == "FULLY_CONNECTED")
    {
        if (!options.Bytes(5).empty())
            return "a quant_spec";
        return options.Enum(1) == 1 ? "shuffled weights" : beyond("weights_format", 1, 0);
    }
    if (op.type == "MIRROR_PAD")
        return beyond("mode", 0, 1);
    if (op.type == "LSTM")
        return beyond("kernel_type", 3, 1);
    const bool hasWindow = op.type.find("CONV") != std::string::npos || op.type.ends_with("_POOL_2D");
    return hasWindow ? beyond("padding", 0, 1) : "";
}

} // namespace

std::string FindUnsupportedReason(const FileSubgraph& graph, const FileOperator& op)
{
    const OperatorEntry* entry = FindOperator(op);
    // These stand for a whole network, in the accelerator's own instructions.
    if (op.isCustom && (op.type == "edgetpu-custom-op" || op.type == "ethos-u"))
        return Format("{} (the model is compiled for an {}: use the file that was given to that compiler)", op.type,
                      op.type == "ethos-u" ? "Ethos-U" : "Edge TPU");
    if (!entry)
        return op.isCustom ? Format("{} (custom)", op.type) : op.type;
    if (const int newest = GetNewestVersion(op.type); op.version < 1 || op.version > newest)
        return Format("{} version {} (Ulna knows {} {})", op.type, op.version,
                      newest == 1 ? "only version" : "versions 1 to", newest);
    if (const std::string option = FindUnknownOption(op, GetOptions(op, *entry)); !option.empty())
        return Format("{} with {}", op.type, option);
    // An operator that takes any type only moves the stored numbers.
    const bool takesZeroPoints =
        Includes(entry->takes, Takes::ChannelZeroPoints) || Includes(entry->takes, Takes::AnyType);
    bool hasBlocks = false;
    for (const std::vector<std::int32_t>* side : {&op.inputs, &op.outputs})
    {
        for (std::size_t k = 0; k < side->size(); ++k)
        {
            if ((*side)[k] == NoTensor)
                continue;
            const FileTensor& tensor = graph.TensorAt((*side)[k]);
            if (tensor.blocks && side == &op.inputs && Includes(entry->takes, Takes::BlockWeights))
                hasBlocks = true;
            else if (!tensor.unsupportedReason.empty())
                return Format("{} on {} tensors", op.type, tensor.unsupportedReason);
            if (tensor.isResource && entry->lower)
                return Format("{} on resource tensors", op.type);
            if (!takesZeroPoints && tensor.quantization.HasChannelZeroPoints())
                return Format("{} on tensors with a zero point for each channel", op.type);
        }
    }
    const Takes form = FindForm(graph, op, entry->main);
    return hasBlocks || Includes(entry->GetForms(), form) ? "" : Format("{} on {} tensors", op.type, GetFormName(form));
}

std::string FindUnsupportedReason(const FileTensor& ioTensor)
{
    if (ioTensor.isResource)
        return "resource inputs and outputs";
    return ioTensor.unsupportedReason.empty() ? "" : Format("{} inputs and outputs", ioTensor.unsupportedReason);
}

} // namespace ulna::tflite
