#include "readers/onnx/file/NodeAttributes.hpp"

#include "base/Format.hpp"

namespace ulna::onnx
{
namespace
{

struct TypeEntry
{
    const char* name;
    std::optional<DataType> type = {};
};

/// In the order of their numbers.
constexpr TypeEntry Types[] = {
    {"untyped"},
    {"float32", DataType::Float32},
    {"uint8", DataType::Unsigned8},
    {"int8", DataType::Signed8},
    {"uint16", DataType::Unsigned16},
    {"int16", DataType::Signed16},
    {"int32", DataType::Signed32},
    {"int64", DataType::Signed64},
    {"string"},
    {"bool", DataType::Boolean},
    {"float16", DataType::Float16},
    {"float64", DataType::Float64},
    {"uint32", DataType::Unsigned32},
    {"uint64", DataType::Unsigned64},
    {"complex64", DataType::Complex64},
    {"complex128"},
    {"bfloat16", DataType::BFloat16},
    {"float8_e4m3fn"},
    {"float8_e4m3fnuz"},
    {"float8_e5m2"},
    {"float8_e5m2fnuz"},
    {"uint4"},
    {"int4"},
    {"float4_e2m1fn"},
    {"float8_e8m0fnu"},
    {"uint2"},
    {"int2"},
    {"float6_e2m3"},
    {"float6_e3m2"},
};

const TypeEntry* FindType(ElementType type)
{
    const auto number = static_cast<std::uint64_t>(type);
    return number < std::size(Types) ? &Types[number] : nullptr;
}

const Attribute& RequireAttribute(const NodeAttributes& attrs, std::string_view name)
{
    const Attribute* attribute = attrs.Find(name);
    if (!attribute)
        Throw<LayerValidationException>("the attribute '{}' is missing", name);
    return *attribute;
}

[[noreturn]] void ThrowWrongKind(std::string_view name, const char* kind)
{
    Throw<LayerValidationException>("the attribute '{}' must be {}", name, kind);
}

template <typename T>
T GetOne(const NodeAttributes& attrs, std::string_view name, const std::optional<T>& fallback,
         std::vector<T> Attribute::* list, const char* kind)
{
    if (fallback && !attrs.HasAttribute(name))
        return *fallback;
    const std::vector<T>& values = RequireAttribute(attrs, name).*list;
    if (values.size() != 1)
        ThrowWrongKind(name, kind);
    return values[0];
}

template <typename T>
std::vector<T> GetList(const NodeAttributes& attrs, std::string_view name, std::vector<T> Attribute::* list,
                       const char* kind)
{
    const Attribute* found = attrs.Find(name);
    if (!found)
        return {};
    const std::size_t items = found->integers.size() + found->floats.size() + found->texts.size();
    if (items != (found->*list).size() || found->tensor || found->graph)
        ThrowWrongKind(name, kind);
    return found->*list;
}

} // namespace

std::string GetTypeName(ElementType type)
{
    const TypeEntry* entry = FindType(type);
    return entry ? entry->name : Format("type-{}", static_cast<std::int64_t>(type));
}

std::optional<DataType> FindDataType(ElementType type)
{
    const TypeEntry* entry = FindType(type);
    return entry ? entry->type : std::nullopt;
}

DataType GetDataType(ElementType type)
{
    const std::optional<DataType> found = FindDataType(type);
    if (!found)
        Throw<UnimplementedException>("{} tensors are not supported", GetTypeName(type));
    return *found;
}

const Attribute* NodeAttributes::Find(std::string_view name) const
{
    for (const Attribute* attribute : attributes)
    {
        if (attribute->name == name)
            return attribute;
    }
    return nullptr;
}

std::int64_t NodeAttributes::Int(std::string_view name, std::optional<std::int64_t> fallback) const
{
    return GetOne(*this, name, fallback, &Attribute::integers, "one integer");
}

float NodeAttributes::Float(std::string_view name, std::optional<float> fallback) const
{
    return GetOne(*this, name, fallback, &Attribute::floats, "one float");
}

std::string_view NodeAttributes::Text(std::string_view name, std::optional<std::string_view> fallback) const
{
    return GetOne(*this, name, fallback, &Attribute::texts, "one string");
}

std::size_t NodeAttributes::Choice(std::string_view name, Span<std::string_view> choices) const
{
    const std::string_view text = Text(name, choices[0]);
    for (std::size_t k = 0; k < choices.size(); ++k)
    {
        if (choices[k] == text)
            return k;
    }
    Throw<LayerValidationException>("the attribute '{}' must be one of {}, but is '{}'", name, Join(choices), text);
}

DataType NodeAttributes::Type(std::string_view name, std::optional<DataType> fallback) const
{
    if (fallback && Int(name, 0) == 0)
        return *fallback;
    return GetDataType(static_cast<ElementType>(Int(name)));
}

ConstantPtr NodeAttributes::Tensor(std::string_view name) const
{
    const std::optional<FileTensor>& tensor = RequireAttribute(*this, name).tensor;
    if (!tensor)
        ThrowWrongKind(name, "a tensor");
    if (!tensor->constant)
        Throw<UnimplementedException>("{} tensors are not supported", GetTypeName(tensor->type));
    return tensor->constant;
}

const FileGraph& NodeAttributes::Subgraph(std::string_view name) const
{
    const FileGraph* graph = RequireAttribute(*this, name).graph;
    if (!graph)
        ThrowWrongKind(name, "a graph");
    return *graph;
}

std::vector<std::int64_t> NodeAttributes::Ints(std::string_view name) const
{
    return GetList(*this, name, &Attribute::integers, "a list of integers");
}

std::vector<float> NodeAttributes::Floats(std::string_view name) const
{
    return GetList(*this, name, &Attribute::floats, "a list of floats");
}

std::vector<std::string_view> NodeAttributes::Texts(std::string_view name) const
{
    return GetList(*this, name, &Attribute::texts, "a list of strings");
}

} // namespace ulna::onnx
