#include "readers/onnx/file/Schemas.hpp"

#include "base/Format.hpp"
#include "readers/onnx/ops/Operators.hpp"

#include <algorithm>
#include <cctype>

namespace ulna::onnx
{
namespace
{

/// One operator, from one opset until that of its next row.
struct Schema
{
    std::string_view name;
    int since;
    /// Words of the form "axis:int". Null from the opset that has removed the operator.
    const char* attributes;
};

#include "readers/onnx/file/SchemaTable.inc"

/// The values of a string attribute, in any opset. The first row that fits counts.
struct TextChoices
{
    std::string_view type; ///< The operator's name without its domain. Empty for any that has the attribute.
    std::string_view attribute;
    std::string_view choices;
};

constexpr TextChoices AllTextChoices[] = {
    {"", "auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID"},
    {"", "approximate", "none tanh"},
    {"", "round_mode", "up down nearest"},
    {"BitShift", "direction", "LEFT RIGHT"},
    {"", "direction", "forward reverse bidirectional"},
    {"", "activations",
     "relu tanh sigmoid affine leakyrelu thresholdedrelu scaledtanh hardsigmoid elu softsign softplus"},
    {"CausalConvWithState", "activation", "none silu swish"},
    {"GatedRMSNorm", "activation", "silu swish sigmoid"},
    {"", "activation_type", "relu gelu silu identity swiglu relu2 geglu"},
    {"", "update_rule", "linear gated delta gated_delta"},
    {"", "k_quant_type", "NONE PER_TENSOR PER_CHANNEL"},
    {"", "v_quant_type", "NONE PER_TENSOR PER_CHANNEL"},
    {"FusedConv", "activation", "Relu Tanh Sigmoid LeakyRelu Clip HardSigmoid HardSwish"},
    {"DepthToSpace", "mode", "DCR CRD"},
    {"SpaceToDepth", "mode", "DCR CRD"},
    {"GridSample", "mode", "linear bilinear nearest cubic bicubic"},
    {"GridSample", "padding_mode", "zeros border reflection"},
    {"Pad", "mode", "constant reflect edge wrap"},
    {"Resize", "mode", "nearest linear bilinear cubic"},
    {"Resize", "coordinate_transformation_mode",
     "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_crop_and_resize "
     "tf_half_pixel_for_nn"},
    {"Resize", "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"},
    {"Resize", "keep_aspect_ratio_policy", "stretch not_larger not_smaller"},
    {"Upsample", "mode", "nearest linear bilinear cubic"},
    {"RoiAlign", "mode", "avg max"},
    {"RoiAlign", "coordinate_transformation_mode", "half_pixel output_half_pixel"},
    {"ScatterElements", "reduction", "none add mul max min mean"},
    {"ScatterND", "reduction", "none add mul max min mean"},
    {"", "reduction", "mean sum none"},
    {"TensorScatter", "mode", "linear circular"},
};

/// The name of an AttributeProto.AttributeType, as SchemaTable.inc writes it.
std::string_view GetKindName(std::int64_t kind)
{
    constexpr std::string_view names[] = {
        "undefined", "float",   "int",    "string",        "tensor",         "graph",      "floats",     "ints",
        "strings",   "tensors", "graphs", "sparse_tensor", "sparse_tensors", "type_proto", "type_protos"};
    return kind >= 0 && kind < std::ssize(names) ? names[kind] : "unknown";
}

/// Returns the first of the space-separated words that passes the test, or an empty string.
template <typename Test>
std::string_view FindWord(std::string_view words, const Test& test)
{
    while (!words.empty())
    {
        const std::string_view word = words.substr(0, words.find(' '));
        if (test(word))
            return word;
        words.remove_prefix(std::min(word.size() + 1, words.size()));
    }
    return {};
}

/// Empty if the schema has no such attribute.
std::string_view FindAttributeKind(const Schema& schema, std::string_view name)
{
    const std::string_view word = FindWord(schema.attributes ? schema.attributes : "", [&](std::string_view next) {
        return next.substr(0, next.find(':')) == name;
    });
    return word.empty() ? word : word.substr(name.size() + 1);
}

void RequireKnownTexts(const NodeAttributes& attrs, const Attribute& attribute)
{
    // ONNX Runtime reads it only where it has a meaning.
    if (const Attribute* mode = attribute.name == "nearest_mode" ? attrs.Find("mode") : nullptr;
        mode && std::ranges::count(mode->texts, "nearest") == 0)
        return;
    const auto* known = std::ranges::find_if(AllTextChoices, [&](const TextChoices& row) {
        return row.attribute == attribute.name && (row.type.empty() || row.type == attrs.type);
    });
    for (const std::string_view given : attribute.texts)
    {
        if (attrs.type == "FusedGemm" && std::ranges::count(ElementwiseOperators(), given, &OperatorEntry::name) == 0)
            Throw<LayerValidationException>("the attribute '{}' has the unknown value '{}'", attribute.name, given);
        // Exporters write an empty text for these defaults, and differ in the case of a recurrent layer's functions.
        if (known == std::end(AllTextChoices) ||
            (given.empty() && (attribute.name == "auto_pad" || attrs.type == "FusedConv")))
            continue;
        std::string text(given);
        if (attribute.name == "activations")
            std::ranges::transform(text, text.begin(),
                                   [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
        if (FindWord(known->choices, [&](std::string_view choice) { return choice == text; }).empty())
            Throw<LayerValidationException>("the attribute '{}' has the unknown value '{}'; it must be one of: {}",
                                            attribute.name, given, known->choices);
    }
}

std::string CheckAttributeSupport(Span<Schema> versions, const Schema& schema, const NodeAttributes& attrs,
                                  const Attribute& attribute)
{
    // ONNX leaves such names to tools, for their own notes.
    if (attribute.name.starts_with("__"))
        return {};
    const std::string_view kind = FindAttributeKind(schema, attribute.name);
    if (kind.empty())
    {
        const auto hasIt = [&](const Schema& other) { return !FindAttributeKind(other, attribute.name).empty(); };
        return std::ranges::any_of(versions, hasIt)
                   ? Format("with the attribute '{}', which it does not have at opset {}", attribute.name, attrs.opset)
                   : Format("with the unknown attribute '{}'", attribute.name);
    }
    if (attribute.kind != 0 && GetKindName(attribute.kind) != kind)
        Throw<LayerValidationException>("the attribute '{}' must be of type {}, but is of type {}", attribute.name,
                                        kind, GetKindName(attribute.kind));
    if (attrs.Find(attribute.name) != &attribute)
        Throw<LayerValidationException>("the attribute '{}' is given twice", attribute.name);
    if (!attribute.texts.empty())
        RequireKnownTexts(attrs, attribute);
    return {};
}

} // namespace

void RequireKnownIrVersion(std::int64_t version)
{
    if (version < 1 || version > NewestIrVersion)
        Throw<UnimplementedException>("it has IR version {} of ONNX's format, and Ulna knows 1 to {}: export the model "
                                      "for an older version, or update Ulna",
                                      version, NewestIrVersion);
}

std::string CheckSchemaSupport(std::string_view name, const NodeAttributes& attrs)
{
    if (const int newest = name.starts_with(MicrosoftDomain) ? 1 : NewestOpset; attrs.opset > newest)
        return Format("at the unknown opset {} (export the model for opset {} or older)", attrs.opset, newest);
    const auto rows = std::ranges::equal_range(Schemas, name, {}, &Schema::name);
    const Span<Schema> versions(rows.begin(), rows.size());
    const Schema* next = std::ranges::upper_bound(rows, attrs.opset, {}, &Schema::since);
    if (rows.empty())
        return "(Ulna does not know its attributes)";
    if (next == rows.begin())
        return Format("at opset {} (it exists from opset {} on)", attrs.opset, next->since);
    const Schema& schema = next[-1];
    if (!schema.attributes)
        return Format("at opset {} (it was removed in opset {})", attrs.opset, schema.since);
    for (const Attribute* attribute : attrs.attributes)
    {
        if (std::string reason = CheckAttributeSupport(versions, schema, attrs, *attribute); !reason.empty())
            return reason;
    }
    return {};
}

} // namespace ulna::onnx
