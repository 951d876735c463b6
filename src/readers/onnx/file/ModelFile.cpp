#include "readers/onnx/file/ModelFile.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "readers/onnx/file/Schemas.hpp"
#include "readers/onnx/file/Tensors.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

// The numbers of the fields that Ulna reads.
// clang-format off
struct ModelProto
{
    enum : Message::Field { IrVersion = 1, Producer = 2, Domain = 4, Version = 5, Description = 6, Graph = 7,
                            Opsets = 8, Properties = 14, Functions = 25 };
};
struct PropertyProto { enum : Message::Field { Key = 1, Value = 2 }; };
struct OpsetProto { enum : Message::Field { Domain = 1, Version = 2 }; };
struct GraphProto
{
    enum : Message::Field { Nodes = 1, Name = 2, Initializers = 5, Description = 10, Inputs = 11, Outputs = 12,
                            Sparse = 15 };
};
struct ValueInfoProto { enum : Message::Field { Name = 1, Type = 2 }; };
struct TypeProto { enum : Message::Field { Tensor = 1, Sequence = 4, Map = 5, Opaque = 7, Sparse = 8, Optional = 9 }; };
struct TensorTypeProto { enum : Message::Field { ElementType = 1, Shape = 2 }; };
struct ShapeProto { enum : Message::Field { Dimensions = 1 }; };
struct DimensionProto { enum : Message::Field { Size = 1, Name = 2, Denotation = 3 }; };
struct NodeProto
{
    enum : Message::Field { Inputs = 1, Outputs = 2, Name = 3, Type = 4, Attributes = 5, Domain = 7, Overload = 8 };
};
struct AttributeProto
{
    enum : Message::Field { Name = 1, Float = 2, Int = 3, Text = 4, Tensor = 5, Graph = 6, Floats = 7, Ints = 8,
                            Texts = 9, Kind = 20, Reference = 21, SparseTensor = 22 };
    enum : std::int64_t { FloatKind = 1, IntKind = 2, TextKind = 3 };
};
struct FunctionProto
{
    enum : Message::Field { Name = 1, Inputs = 4, Outputs = 5, Nodes = 7, Opsets = 9, Domain = 10, Defaults = 11,
                            Overload = 13 };
};
// clang-format on

std::string_view ReadDomain(const Message& message, Message::Field field)
{
    const std::string_view domain = message.Text(field);
    return domain == "ai.onnx" ? "" : domain;
}

Opsets ReadOpsets(const std::vector<Message>& imports)
{
    constexpr std::int64_t largest = std::numeric_limits<int>::max();
    Opsets opsets;
    for (const Message& opset : imports)
        opsets[ReadDomain(opset, OpsetProto::Domain)] =
            static_cast<int>(std::clamp<std::int64_t>(opset.Integer(OpsetProto::Version), 0, largest));
    return opsets;
}

void ReadDimensions(const std::vector<Message>& dimensions, TensorSpec& spec)
{
    std::vector<std::int64_t> sizes;
    for (const Message& dimension : dimensions)
    {
        // Paddle writes -1 for an open size.
        const bool isFixed = dimension.Has(DimensionProto::Size) && dimension.Integer(DimensionProto::Size) >= 0;
        if (!isFixed)
        {
            const std::string_view name = dimension.Text(DimensionProto::Name);
            spec.dimensionNames.resize(dimensions.size());
            spec.dimensionNames[sizes.size()] = name.empty() ? "?" : name;
        }
        sizes.push_back(isFixed ? dimension.Integer(DimensionProto::Size) : 1);
    }
    spec.info.SetShape(ReadShape(sizes));
    spec.hasRank = true;
}

FileValue ReadValue(const Message& message)
{
    FileValue value = {message.Text(ValueInfoProto::Name)};
    value.spec = {.name = std::string(value.name), .info = {}, .hasRank = false};
    const Message type = message.Child(ValueInfoProto::Type);
    value.isSequence = type.Has(TypeProto::Sequence);
    value.unsupportedReason = value.isSequence                ? "sequence"
                              : type.Has(TypeProto::Map)      ? "map"
                              : type.Has(TypeProto::Opaque)   ? "opaque"
                              : type.Has(TypeProto::Sparse)   ? "sparse"
                              : type.Has(TypeProto::Optional) ? "optional"
                                                              : "";
    if (!value.unsupportedReason.empty())
        return value;

    const Message tensor = type.Child(TypeProto::Tensor);
    const auto elements = static_cast<ElementType>(tensor.Integer(TensorTypeProto::ElementType));
    if (const std::optional<DataType> known = FindDataType(elements))
        value.spec.info.SetDataType(*known);
    else
        value.unsupportedReason = GetTypeName(elements);
    const std::vector<Message> dimensions = tensor.Child(TensorTypeProto::Shape).Children(ShapeProto::Dimensions);
    if (dimensions.size() > MaxNumOfTensorDimensions)
        value.unsupportedReason = Format("rank-{}", dimensions.size());
    else if (tensor.Has(TensorTypeProto::Shape))
        WithContext([&] { return Format("'{}'", value.name); }, [&] { ReadDimensions(dimensions, value.spec); });
    for (const Message& dimension : dimensions)
        value.denotations.push_back(dimension.Text(DimensionProto::Denotation));
    return value;
}

class Parser
{
public:
    Parser(ModelFile& file, const std::optional<std::string>& path) : m_File(file), m_Tensors(file.bytes, path) {}

    FileGraph ReadGraph(const Message& message, unsigned depth)
    {
        budget::CheckNesting(depth);
        FileGraph graph;
        for (const Message& tensor : message.Children(GraphProto::Initializers))
            graph.initializers.emplace_back(TensorReader::GetName(tensor), m_Tensors.Read(tensor));
        for (const Message& tensor : message.Children(GraphProto::Sparse))
            graph.initializers.emplace_back(TensorReader::GetSparseName(tensor), m_Tensors.ReadSparse(tensor));
        std::vector<std::string_view> initialized;
        for (const auto& [name, tensor] : graph.initializers)
            initialized.push_back(name);
        std::ranges::sort(initialized);

        for (const Message& input : message.Children(GraphProto::Inputs))
        {
            const bool isInitialized = std::ranges::binary_search(initialized, input.Text(ValueInfoProto::Name));
            (isInitialized ? graph.initializedInputs : graph.inputs).push_back(ReadValue(input));
        }
        for (const Message& output : message.Children(GraphProto::Outputs))
            graph.outputs.push_back(ReadValue(output));
        for (const Message& node : message.Children(GraphProto::Nodes))
            graph.nodes.push_back(ReadNode(node, depth));
        SortNodes(graph);
        return graph;
    }

    void ReadFunction(const Message& message)
    {
        FileFunction function;
        for (const std::string_view name : message.Texts(FunctionProto::Inputs))
            function.body.inputs.push_back({name});
        for (const std::string_view name : message.Texts(FunctionProto::Outputs))
            function.body.outputs.push_back({name});
        for (const Message& node : message.Children(FunctionProto::Nodes))
            function.body.nodes.push_back(ReadNode(node, 0));
        SortNodes(function.body);
        for (const Message& attribute : message.Children(FunctionProto::Defaults))
            function.defaults.push_back(ReadAttribute(attribute, 0));
        function.opsets = ReadOpsets(message.Children(FunctionProto::Opsets));
        m_File.functions[{ReadDomain(message, FunctionProto::Domain), message.Text(FunctionProto::Name),
                          message.Text(FunctionProto::Overload)}] = std::move(function);
    }

    const TensorReader& GetTensors() const { return m_Tensors; }

private:
    FileNode ReadNode(const Message& message, unsigned depth)
    {
        budget::CheckLayers(++m_Layers);
        FileNode node = {message.Text(NodeProto::Name),          message.Text(NodeProto::Type),
                         ReadDomain(message, NodeProto::Domain), message.Text(NodeProto::Overload),
                         message.Texts(NodeProto::Inputs),       message.Texts(NodeProto::Outputs)};
        for (std::size_t k = 0; node.name.empty() && k < node.outputs.size(); ++k)
            node.name = node.outputs[k];
        for (const Message& attribute : message.Children(NodeProto::Attributes))
            node.attributes.push_back(ReadAttribute(attribute, depth));
        return node;
    }

    Attribute ReadAttribute(const Message& message, unsigned depth)
    {
        using Proto = AttributeProto;
        Attribute attribute = {message.Text(Proto::Name), message.Integers(Proto::Ints), message.Floats(Proto::Floats),
                               message.Texts(Proto::Texts)};
        attribute.reference = message.Text(Proto::Reference);

        // The oldest files do not give the kind, and writers that use proto3 leave out a value of zero.
        const std::int64_t kind = attribute.kind = message.Integer(Proto::Kind);
        const auto holds = [&](std::int64_t wanted, Message::Field field) {
            return kind == 0 ? message.Has(field) : kind == wanted;
        };
        if (holds(Proto::IntKind, Proto::Int))
            attribute.integers = {message.Integer(Proto::Int)};
        else if (holds(Proto::FloatKind, Proto::Float))
            attribute.floats = message.Has(Proto::Float) ? message.Floats(Proto::Float) : std::vector{0.0F};
        else if (holds(Proto::TextKind, Proto::Text))
            attribute.texts = {message.Text(Proto::Text)};
        else if (message.Has(Proto::Tensor))
            attribute.tensor = m_Tensors.Read(message.Child(Proto::Tensor));
        else if (message.Has(Proto::SparseTensor))
            attribute.tensor = m_Tensors.ReadSparse(message.Child(Proto::SparseTensor));
        else if (message.Has(Proto::Graph))
            attribute.graph = &m_File.subgraphs.emplace_back(ReadGraph(message.Child(Proto::Graph), depth + 1));
        return attribute;
    }

    ModelFile& m_File;
    TensorReader m_Tensors;
    std::uint64_t m_Layers = 0;
};

} // namespace

ModelFile ParseFile(const platform::Bytes& bytes, const std::optional<std::string>& path)
{
    const Message model({reinterpret_cast<const char*>(bytes.data.get()), bytes.size});
    if (!model.Has(ModelProto::Graph))
        throw ParseException("it has no graph: the file is truncated, or not an ONNX model");
    RequireKnownIrVersion(model.Integer(ModelProto::IrVersion));
    ModelFile file;
    file.bytes = bytes;
    file.opsets = ReadOpsets(model.Children(ModelProto::Opsets));
    if (file.opsets.empty() && model.Integer(ModelProto::IrVersion) >= 3)
        throw ParseException("it names no opset: the file is truncated or damaged");
    if (file.opsets.empty())
        file.opsets[""] = 1;
    // ONNX Runtime needs no import for its own operators, so its quantizers have written files without one.
    file.opsets.try_emplace(MicrosoftDomain, 1);

    Parser parser(file, path);
    file.graph = parser.ReadGraph(model.Child(ModelProto::Graph), 0);
    // Before IR version 4, every initializer had to be listed as an input, so that did not mark it as a default.
    if (model.Integer(ModelProto::IrVersion) < 4)
        file.graph.initializedInputs.clear();
    for (const Message& function : model.Children(ModelProto::Functions))
        parser.ReadFunction(function);
    file.externalDigest = parser.GetTensors().GetExternalDigest();
    for (const auto& [location, external] : parser.GetTensors().GetExternalFiles())
        file.externalFiles.push_back(external);
    return file;
}

Metadata ParseMetadata(const platform::Bytes& bytes)
{
    const Message model({reinterpret_cast<const char*>(bytes.data.get()), bytes.size});
    const Message graph = model.Child(ModelProto::Graph);
    Metadata metadata = {.name = std::string(graph.Text(GraphProto::Name)),
                         .description = std::string(model.Text(ModelProto::Description)),
                         .graphDescription = std::string(graph.Text(GraphProto::Description)),
                         .version =
                             model.Has(ModelProto::Version) ? std::to_string(model.Integer(ModelProto::Version)) : "",
                         .producer = std::string(model.Text(ModelProto::Producer)),
                         .domain = std::string(model.Text(ModelProto::Domain))};
    for (const Message& property : model.Children(ModelProto::Properties))
        metadata.properties[std::string(property.Text(PropertyProto::Key))] = property.Text(PropertyProto::Value);
    return metadata;
}

} // namespace ulna::onnx
