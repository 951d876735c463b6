#include "readers/tflite/Obstacles.hpp"

#include "readers/tflite/Operators.hpp"
#include "tensor/Format.hpp"

namespace ulna::tflite
{

std::string FindObstacle(const FileSubgraph& graph, const FileOperator& op)
{
    const OperatorEntry* entry = FindOperator(op);
    // These stand for a whole network, in the accelerator's own instructions.
    if (op.isCustom && (op.type == "edgetpu-custom-op" || op.type == "ethos-u"))
        return Format("{} (the model is compiled for an {}: use the file that was given to that compiler)", op.type,
                      op.type == "ethos-u" ? "Ethos-U" : "Edge TPU");
    if (!entry)
        return op.isCustom ? Format("{} (custom)", op.type) : op.type;
    for (const std::vector<std::int32_t>* side : {&op.inputs, &op.outputs})
    {
        for (std::size_t k = 0; k < side->size(); ++k)
        {
            if ((*side)[k] == NoTensor)
                continue;
            const FileTensor& tensor = graph.TensorAt((*side)[k]);
            if (!tensor.obstacle.empty())
                return Format("{} on {} tensors", op.type, tensor.obstacle);
            if (tensor.isResource && entry->lower)
                return Format("{} on resource tensors", op.type);
        }
    }
    const Takes form = FindForm(graph, op, entry->main);
    return Includes(entry->takes, form) ? "" : Format("{} on {} tensors", op.type, GetFormName(form));
}

std::string FindObstacle(const FileTensor& terminal)
{
    if (terminal.isResource)
        return "resource inputs and outputs";
    return terminal.obstacle.empty() ? "" : Format("{} inputs and outputs", terminal.obstacle);
}

} // namespace ulna::tflite
