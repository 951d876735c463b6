#include "compat/tflite/NodeGroup.hpp"

#include "base/Format.hpp"
#include "internal/Interface.hpp"

#include <map>
#include <set>

namespace armnnDelegate
{
namespace
{

using ulna::flatbuffer::TableWriter;
using Offset = TableWriter::Offset;

// Field numbers in TFLite's schema.
// clang-format off
namespace model { enum { Version, OperatorCodes, Subgraphs, Buffers = 4 }; }
namespace subgraph { enum { Tensors, Inputs, Outputs, Operators }; }
namespace tensor { enum { Shape, Type, Buffer, Name, Quantization, Sparsity = 6, Signature }; }
namespace buffer { enum { Offset = 1, Size }; }
namespace quantization { enum { Scale = 2, ZeroPoint, DetailsType, Dimension = 6 }; }
namespace sparsity { enum { TraversalOrder, BlockMap, Dimensions }; }
namespace dimension { enum { Format, DenseSize, SegmentsType, Segments, IndicesType, Indices }; }
namespace code { enum { Custom = 1, Version, Builtin }; }
namespace op { enum { Code, Inputs, Outputs, OptionsType, Options, CustomOptions, Intermediates = 8 }; }
// clang-format on

/// From the interpreter's number for a type to the schema's. Any that is newer than Ulna gives one that it refuses.
std::uint8_t ToSchemaType(int type)
{
    constexpr std::array<std::uint8_t, 11> first = {255, 0, 2, 3, 4, 5, 6, 7, 8, 9, 1};
    return type < std::ssize(first) ? first.at(static_cast<std::size_t>(type)) : static_cast<std::uint8_t>(type - 1);
}

std::vector<int> Copy(const TfLiteIntArray* array) { return {View(array).begin(), View(array).end()}; }

/// Writes a TFLite file without its weights, whose buffers have offsets from the lowest address that any has.
class ModelWriter
{
public:
    ModelWriter(const TfLiteContext& context, const NodeGroup& group, const Shapes& assumed)
        : m_Context(context), m_Group(group), m_Assumed(assumed)
    {
        for (const Operator& node : group.operators)
        {
            for (const std::vector<int>* side : {&node.inputs, &node.outputs, &node.intermediates})
                std::ranges::for_each(*side, std::bind_front(&ModelWriter::Include, this));
        }
    }

    ulna::Model Write()
    {
        std::vector<Offset> tensors;
        for (const int index : m_Tensors)
            tensors.push_back(WriteTensor(index));
        std::vector<Offset> operators;
        for (const Operator& node : m_Group.operators)
            operators.push_back(WriteOperator(node));
        const std::array graphs = {Table()
                                       .Vector(subgraph::Tensors, tensors)
                                       .Vector(subgraph::Inputs, Renumber(m_Group.inputs))
                                       .Vector(subgraph::Outputs, Renumber(m_Group.outputs))
                                       .Vector(subgraph::Operators, operators)
                                       .Finish()};
        m_Builder.Finish(Table()
                             .Scalar(model::Version, 3)
                             .Vector(model::OperatorCodes, m_Codes)
                             .Vector(model::Subgraphs, graphs)
                             .Vector(model::Buffers, m_Buffers)
                             .Finish());
        const auto* bytes = reinterpret_cast<const std::byte*>(m_Builder.GetBufferPointer());
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the weights need not be parts of one object.
        const auto* weights = reinterpret_cast<const void*>(m_Low);
        return ulna::internal::BuildTfLiteModel(std::string(GroupName), {bytes, bytes + m_Builder.GetSize()}, weights,
                                                m_High - std::min(m_Low, m_High));
    }

private:
    TableWriter Table() { return TableWriter(m_Builder); }

    void Include(int index)
    {
        if (index < 0 || !m_Places.try_emplace(index, static_cast<int>(m_Tensors.size())).second)
            return;
        m_Tensors.push_back(index);
        if (const TfLiteTensor& tensor = m_Context.tensors[index]; IsConstant(tensor))
        {
            // The offsets 0 and 1 would mean that the data are within the file.
            constexpr std::uintptr_t margin = 16;
            m_Low = std::min(m_Low, reinterpret_cast<std::uintptr_t>(tensor.data.data) - margin);
            m_High = std::max(m_High, reinterpret_cast<std::uintptr_t>(tensor.data.data) + tensor.bytes);
        }
    }

    std::vector<int> Renumber(std::vector<int> indices) const
    {
        for (int& index : indices)
            index = index < 0 ? index : m_Places.at(index);
        return indices;
    }

    Offset WriteQuantization(const TfLiteTensor& given)
    {
        const auto [kind, parameters] = given.quantization;
        if (kind == kTfLiteNoQuantization || !parameters)
            return {};
        if (kind != kTfLiteAffineQuantization)
            throw ulna::UnimplementedException("an operator on tensors that are quantized in blocks");
        const auto& affine = *static_cast<const TfLiteAffineQuantization*>(parameters);
        const std::span<const int> zeroPoints = View(affine.zero_point);
        return Table()
            .Vector(quantization::Scale, View(affine.scale))
            .Vector(quantization::ZeroPoint, std::vector<std::int64_t>(zeroPoints.begin(), zeroPoints.end()))
            .Scalar(quantization::Dimension, affine.quantized_dimension)
            .Finish();
    }

    Offset WriteSparsity(const TfLiteSparsity& given)
    {
        constexpr std::uint8_t int32Vector = 1;
        const auto wrap = [&](const TfLiteIntArray* numbers) { return Table().Vector(0, View(numbers)).Finish(); };
        std::vector<Offset> dimensions;
        for (const TfLiteDimensionMetadata& own :
             std::span(given.dim_metadata, static_cast<std::size_t>(given.dim_metadata_size)))
        {
            TableWriter table = Table();
            table.Scalar(dimension::Format, static_cast<std::uint8_t>(own.format));
            if (own.format == kTfLiteDimDense)
                table.Scalar(dimension::DenseSize, own.dense_size);
            else
                table.Scalar(dimension::SegmentsType, int32Vector)
                    .Child(dimension::Segments, wrap(own.array_segments))
                    .Scalar(dimension::IndicesType, int32Vector)
                    .Child(dimension::Indices, wrap(own.array_indices));
            dimensions.push_back(table.Finish());
        }
        return Table()
            .Vector(sparsity::TraversalOrder, View(given.traversal_order))
            .Vector(sparsity::BlockMap, View(given.block_map))
            .Vector(sparsity::Dimensions, dimensions)
            .Finish();
    }

    Offset WriteTensor(int index)
    {
        const TfLiteTensor& given = m_Context.tensors[index];
        std::vector<int> sizes = Copy(given.dims);
        if (const auto found = m_Assumed.find(index); found != m_Assumed.end())
            sizes.assign(found->second.begin(), found->second.end());
        TableWriter table = Table();
        table.Vector(tensor::Shape, sizes)
            .Scalar(tensor::Type, ToSchemaType(given.type))
            .String(tensor::Name, given.name ? given.name : "")
            .Child(tensor::Quantization, WriteQuantization(given))
            .Vector(tensor::Signature, View(given.dims_signature));
        if (!IsConstant(given))
            return table.Finish();
        table.Scalar(tensor::Buffer, static_cast<std::uint32_t>(m_Buffers.size()));
        if (given.sparsity)
            table.Child(tensor::Sparsity, WriteSparsity(*given.sparsity));
        m_Buffers.push_back(
            Table()
                .Scalar(buffer::Offset, std::uint64_t{reinterpret_cast<std::uintptr_t>(given.data.data) - m_Low})
                .Scalar(buffer::Size, std::uint64_t{given.bytes})
                .Finish());
        return table.Finish();
    }

    Offset WriteOperator(const Operator& node)
    {
        TableWriter table = Table();
        table.Scalar(op::Code, static_cast<std::uint32_t>(m_Codes.size()))
            .Vector(op::Inputs, Renumber(node.inputs))
            .Vector(op::Outputs, Renumber(node.outputs))
            .Vector(op::Intermediates, Renumber(node.intermediates))
            .Vector(op::CustomOptions, node.customOptions);
        m_Codes.push_back(Table()
                              .String(code::Custom, node.customName)
                              .Scalar(code::Version, node.version)
                              .Scalar(code::Builtin, node.code)
                              .Finish());
        if (node.options && node.options->GetMember() != 0)
        {
            TableWriter options = Table();
            node.options->Write(options);
            table.Scalar(op::OptionsType, node.options->GetMember()).Child(op::Options, options.Finish());
        }
        return table.Finish();
    }

    const TfLiteContext& m_Context;
    const NodeGroup& m_Group;
    const Shapes& m_Assumed;
    std::vector<int> m_Tensors;  ///< The context's index of each of the file's tensors.
    std::map<int, int> m_Places; ///< The reverse.
    std::uintptr_t m_Low = UINTPTR_MAX;
    std::uintptr_t m_High = 0;
    flatbuffers::FlatBufferBuilder m_Builder;
    std::vector<Offset> m_Codes;
    std::vector<Offset> m_Buffers = {Table().Finish()}; ///< The first stands for no data.
};

} // namespace

bool IsConstant(const TfLiteTensor& tensor) { return tensor.allocation_type == kTfLiteMmapRo && tensor.data.data; }

ulna::TensorShape GetShape(const TfLiteTensor& tensor)
{
    ulna::TensorShape shape;
    for (const int size : View(tensor.dims))
        shape.Append(size);
    return shape;
}

Operator::Operator(TfLiteContext& context, int index)
{
    TfLiteNode* node = nullptr;
    TfLiteRegistration* kernel = nullptr;
    if (context.GetNodeAndRegistration(&context, index, &node, &kernel) != kTfLiteOk)
        ulna::Throw<ulna::RuntimeException>("the interpreter does not describe its node {}", index);
    code = kernel->builtin_code;
    // The interpreter offers the delegate each subgraph that these call, by itself.
    static const std::map<std::int32_t, const char*> control = {
        {kTfLiteBuiltinIf, "IF"},
        {kTfLiteBuiltinWhile, "WHILE"},
        {kTfLiteBuiltinCallOnce, "CALL_ONCE"},
        {kTfLiteBuiltinVarHandle, "VAR_HANDLE"},
        {kTfLiteBuiltinReadVariable, "READ_VARIABLE"},
        {kTfLiteBuiltinAssignVariable, "ASSIGN_VARIABLE"},
        {kTfLiteBuiltinStablehloComposite, "STABLEHLO_COMPOSITE"}};
    if (control.contains(code))
        ulna::Throw<ulna::UnimplementedException>("{} (the interpreter keeps the subgraphs and the variables)",
                                                  control.at(code));
    if (code == kTfLiteBuiltinDelegate)
        throw ulna::UnimplementedException("the node of another delegate");
    inputs = Copy(node->inputs);
    outputs = Copy(node->outputs);
    intermediates = Copy(node->intermediates);
    // The kernel of a custom operator that the interpreter lacks has no version.
    version = std::max(kernel->version, 1);
    if (code != kTfLiteBuiltinCustom)
    {
        options.emplace(code, version, node->builtin_data);
        return;
    }
    customName = kernel->custom_name ? kernel->custom_name : "";
    const auto* bytes = static_cast<const std::uint8_t*>(node->custom_initial_data);
    customOptions.assign(bytes, bytes + node->custom_initial_data_size);
}

NodeGroup::NodeGroup(const TfLiteContext& context, std::vector<Operator> members, std::span<const int> results)
    : operators(std::move(members)), outputs(results.begin(), results.end())
{
    std::set<int> known;
    for (const Operator& node : operators)
    {
        for (const int input : node.inputs)
        {
            if (input < 0 || IsConstant(context.tensors[input]) || !known.insert(input).second)
                continue;
            inputs.push_back(input);
            if (context.tensors[input].is_variable && std::ranges::count(outputs, input) == 0)
                outputs.push_back(input);
        }
        known.insert(node.outputs.begin(), node.outputs.end());
    }
}

ulna::Model NodeGroup::MakeModel(const TfLiteContext& context, const Shapes& assumed) const
{
    return ModelWriter(context, *this, assumed).Write();
}

} // namespace armnnDelegate
