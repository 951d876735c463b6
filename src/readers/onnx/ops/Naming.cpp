// Operators that only give a name to a value that is there already.
#include "readers/onnx/Translator.hpp"

namespace ulna::onnx
{
namespace
{

template <typename T>
FileTensor MakeList(ElementType type, const std::vector<T>& values, bool isScalar)
{
    const TensorShape shape = isScalar ? TensorShape() : TensorShape{static_cast<unsigned>(values.size())};
    return {type, MakeConstant({shape, GetDataType(type)}, values.data())};
}

FileTensor ReadConstant(const NodeAttributes& attrs)
{
    for (const char* name : {"value", "sparse_value"})
    {
        if (const Attribute* attribute = attrs.Find(name); attribute && attribute->tensor)
            return *attribute->tensor;
    }
    if (attrs.HasAttribute("value_int"))
        return MakeList(ElementType::Int64, std::vector{attrs.Int("value_int")}, true);
    if (attrs.HasAttribute("value_ints"))
        return MakeList(ElementType::Int64, attrs.Ints("value_ints"), false);
    if (attrs.HasAttribute("value_float"))
        return MakeList(ElementType::Float32, std::vector{attrs.Float("value_float")}, true);
    if (attrs.HasAttribute("value_floats"))
        return MakeList(ElementType::Float32, attrs.Floats("value_floats"), false);
    if (attrs.HasAttribute("value_string") || attrs.HasAttribute("value_strings"))
        return {ElementType::String};
    throw LayerValidationException("it has no value");
}

Symbols TranslateConstant(const Site& site)
{
    return {site.routine.AddConstant(site.OutputName(0), ReadConstant(site))};
}

Symbols TranslateIdentity(const Site& site)
{
    if (!site.Has(0))
        throw LayerValidationException("input 0 is missing");
    return {site.inputs[0]};
}

// A caller cannot pass an optional, and the Optional operator must be given its element. So every optional has an
// element, and is represented by it.

std::string FindEmptyOptional(const NodeAttributes& attrs) { return attrs.Has(0) ? "" : "without an element"; }

Symbols TranslateHasElement(const Site& site)
{
    const std::vector<std::uint8_t> hasElement = {site.Has(0)};
    return {site.routine.AddConstant(site.OutputName(0), MakeList(ElementType::Bool, hasElement, true))};
}

} // namespace

Span<StructureEntry> NamingOperators()
{
    static const std::vector<StructureEntry> entries = {
        {"Constant", TranslateConstant},
        {"Identity", TranslateIdentity},
        {.name = "Optional",
         .translate = TranslateIdentity,
         .limitations = "no element",
         .findUnsupportedReason = FindEmptyOptional},
        {"OptionalGetElement", TranslateIdentity},
        {"OptionalHasElement", TranslateHasElement},
    };
    return entries;
}

} // namespace ulna::onnx
