// The static description of an ONNX node: its type, attributes, and which inputs and outputs it has.
#pragma once

#include "internal/SmallVector.hpp"

#include <ulna/Span.hpp>
#include <ulna/backends/Constant.hpp>

#include <optional>
#include <string_view>

namespace ulna::onnx
{

/// TensorProto.DataType, as far as Ulna tells its members apart.
enum class ElementType : std::int64_t
{
    Undefined,
    Float32,
    Uint8,
    Int8,
    Uint16,
    Int16,
    Int32,
    Int64,
    String,
    Bool,
    Float16,
    Float64,
    Uint32,
    Uint64,
    Complex64,
    Complex128,
    BFloat16,
    Uint4 = 21,
    Int4 = 22,
    Uint2 = 25,
    Int2 = 26,
};

/// In NumPy's words: "float8_e5m2".
std::string GetTypeName(ElementType type);
/// Nothing if Ulna has no such tensors. Integers are the plain ones, never the quantized types.
std::optional<DataType> FindDataType(ElementType type);
/// The same, but it throws UnimplementedException.
DataType GetDataType(ElementType type);

/// Integers of two or four bits are widened to int8 or uint8, which only a constant can be.
struct FileTensor
{
    ElementType type = ElementType::Undefined;
    ConstantPtr constant = {}; ///< Null if Ulna lacks the type.
};

struct FileGraph;

/// A single number or text is a list of one. Texts lie in the model's bytes.
struct Attribute
{
    std::string_view name;
    std::vector<std::int64_t> integers = {};
    std::vector<float> floats = {};
    std::vector<std::string_view> texts = {};
    std::optional<FileTensor> tensor = {};
    const FileGraph* graph = nullptr;
    /// Inside a function, the name of the function's attribute that this one refers to. References are resolved before
    /// a NodeAttributes is built.
    std::string_view reference = {};
    std::int64_t kind = 0; ///< AttributeProto.AttributeType, or 0 in the oldest files.
};

/// Each getter throws LayerValidationException if the attribute is of another kind, or is absent and has no fallback.
struct NodeAttributes
{
    std::string_view type; ///< The operator's name, without its domain.
    int opset = 0;         ///< The version of its domain.
    SmallVector<const Attribute*, 2> attributes = {};
    /// For each input and output that it lists, false if it is left out by an empty name.
    SmallVector<bool, 8> givenInputs = {};
    SmallVector<bool, 8> wantedOutputs = {};
    /// Of each input, the type in the file if it is an initializer or a Constant node's output, or else Undefined.
    /// It is the only way to tell a widened 4-bit zero point from an 8-bit one.
    SmallVector<ElementType, 3> constantTypes = {};

    bool Has(std::size_t input) const { return input < givenInputs.size() && givenInputs[input]; }
    bool Wants(std::size_t output) const { return output < wantedOutputs.size() && wantedOutputs[output]; }
    std::size_t CountInputs() const { return givenInputs.size(); }
    std::size_t CountOutputs() const { return wantedOutputs.size(); }
    ElementType ConstantType(std::size_t input) const
    {
        return input < constantTypes.size() ? constantTypes[input] : ElementType::Undefined;
    }

    /// Null if it is absent.
    const Attribute* Find(std::string_view name) const;
    bool HasAttribute(std::string_view name) const { return Find(name) != nullptr; }

    std::int64_t Int(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
    bool Flag(std::string_view name, bool fallback = false) const { return Int(name, fallback ? 1 : 0) != 0; }
    float Float(std::string_view name, std::optional<float> fallback = {}) const;
    std::string_view Text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
    /// The place of a text among `choices`, of which the first is the default.
    std::size_t Choice(std::string_view name, Span<std::string_view> choices) const;
    /// A type's number, such as Cast's `to`. Also 0 gives the fallback. Throws as GetDataType() does.
    DataType Type(std::string_view name, std::optional<DataType> fallback = {}) const;
    ConstantPtr Tensor(std::string_view name) const;
    const FileGraph& Subgraph(std::string_view name) const;

    /// A list that is absent is empty.
    std::vector<std::int64_t> Ints(std::string_view name) const;
    std::vector<float> Floats(std::string_view name) const;
    std::vector<std::string_view> Texts(std::string_view name) const;
};

} // namespace ulna::onnx
