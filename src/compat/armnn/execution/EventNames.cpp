#include "compat/armnn/execution/EventNames.hpp"

#include "base/Format.hpp"

#include <cctype>
#include <map>

namespace armnn
{
namespace
{

/// The layer that Arm NN's parsers make of an operator. Arm NN's own types stay as they are.
std::string NameLayerType(const ulna::WorkloadReport& workload)
{
    // clang-format off
    static const std::map<std::string_view, std::vector<std::string_view>> operators = {
        {"Activation", {"RELU", "RELU6", "RELU_N1_TO_1", "LOGISTIC", "TANH", "ELU", "GELU", "HARD_SWISH", "LEAKY_RELU",
                        "Relu", "Clip", "Sigmoid", "Tanh", "Elu", "Gelu", "HardSwish", "LeakyRelu"}},
        {"Addition", {"ADD", "Add"}},
        {"ArgMinMax", {"ARG_MAX", "ARG_MIN", "ArgMax", "ArgMin"}},
        {"BatchMatMul", {"BATCH_MATMUL"}},
        {"Comparison", {"EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "Equal", "Greater", "Less"}},
        {"Concat", {"CONCATENATION"}},
        {"Convolution2d", {"CONV_2D", "Conv", "QLinearConv"}},
        {"Convolution3d", {"CONV_3D"}},
        {"DepthwiseConvolution2d", {"DEPTHWISE_CONV_2D"}},
        {"Dequantize", {"DequantizeLinear"}},
        {"DetectionPostProcess", {"TFLite_Detection_PostProcess"}},
        {"Division", {"DIV", "Div"}},
        {"FullyConnected", {"Gemm", "MatMul"}},
        {"Multiplication", {"MUL", "Mul"}},
        {"Normalization", {"LOCAL_RESPONSE_NORMALIZATION", "LRN"}},
        {"Pad", {"PADV2", "MIRROR_PAD"}},
        {"Pooling2d", {"AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D", "AveragePool", "GlobalAveragePool", "MaxPool"}},
        {"Quantize", {"QuantizeLinear"}},
        {"Reduce", {"SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"}},
        {"Reshape", {"SQUEEZE", "EXPAND_DIMS", "Flatten", "Squeeze", "Unsqueeze"}},
        {"Resize", {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}},
        {"Splitter", {"SPLIT", "SPLIT_V", "UNPACK", "Split"}},
        {"Stack", {"PACK"}},
        {"Subtraction", {"SUB", "Sub"}},
        {"TransposeConvolution2d", {"TRANSPOSE_CONV", "ConvTranspose"}},
    };
    // clang-format on
    const std::string& type = workload.originType;
    if (type.ends_with("Conv") && workload.kernel.find("depthwise") != std::string::npos)
        return "DepthwiseConvolution2d";
    for (const auto& [layer, names] : operators)
    {
        if (std::ranges::count(names, type) > 0)
            return std::string(layer);
    }
    if (std::ranges::any_of(type, [](unsigned char letter) { return std::islower(letter) != 0; }))
        return type;
    // TFLite's other operators have Arm NN's words: FULLY_CONNECTED is FullyConnected.
    std::string name;
    for (std::size_t k = 0; k < type.size(); ++k)
    {
        if (type[k] != '_')
            name += k == 0 || type[k - 1] == '_' ? type[k]
                                                 : static_cast<char>(std::tolower(static_cast<unsigned char>(type[k])));
    }
    return name;
}

} // namespace

std::string NameEvent(const ulna::WorkloadReport& workload)
{
    if (workload.type == "MemCopy")
        return "CopyMemGeneric_Execute";
    static const std::map<std::string, std::string> prefixes = {
        {"CpuAcc", "Neon"}, {"CpuRef", "Ref"}, {"GpuAcc", "Cl"}};
    const auto prefix = prefixes.find(workload.backend);
    std::string type =
        workload.type == "PreCompiled" && prefix == prefixes.end() ? workload.type : NameLayerType(workload);
    // Only CpuRef's workload has the layer's whole name.
    if (type == "DepthwiseConvolution2d" && workload.backend != "CpuRef")
        type = "DepthwiseConvolution";
    return ulna::Format("{}_{}{}Workload_Execute", ulna::Join(workload.origins, "+"),
                        prefix == prefixes.end() ? workload.backend : prefix->second, type);
}

} // namespace armnn
