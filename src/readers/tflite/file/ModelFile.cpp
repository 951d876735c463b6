#include "readers/tflite/file/ModelFile.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "base/Rounding.hpp"
#include "graph/ir/Constants.hpp"
#include "graph/ir/PackedIntegers.hpp"
#include "readers/tflite/file/Buffers.hpp"
#include "readers/tflite/file/Builtins.hpp"
#include "readers/tflite/file/Sparsity.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::tflite
{
namespace
{

// Field numbers in the schema.
// clang-format off
namespace model { enum { Version, OperatorCodes, Subgraphs, Description, Buffers, Signatures = 7 }; }
namespace signature { enum { Inputs, Outputs, Key, Subgraph = 4 }; }
namespace tensor_map { enum { Name, Tensor }; }
namespace subgraph { enum { Tensors, Inputs, Outputs, Operators }; }
namespace tensor { enum { Shape, Type, Buffer, Name, Quantization, IsVariable, Sparsity, Signature,
                          ExternalBuffer = 10 }; }
namespace quantization { enum { Min, Max, Scale, ZeroPoint, DetailsType, Details, Dimension }; }
namespace blockwise { enum { Scales, ZeroPoints, BlockSize, BlockShape }; }
namespace code { enum { DeprecatedBuiltin, Custom, Version, Builtin }; }
namespace op { enum { Code, Inputs, Outputs, OptionsType, Options, CustomOptions, Intermediates = 8,
                      LargeCustomOffset, LargeCustomSize, SecondOptionsType, SecondOptions }; }
// clang-format on

/// In the order of the schema's TensorType.
struct TypeEntry
{
    const char* name;
    std::optional<DataType> plain = {};
    std::optional<DataType> quantized = {};
};

constexpr auto Types = std::to_array<TypeEntry>({
    {"float32", DataType::Float32},
    {"float16", DataType::Float16},
    {"int32", DataType::Signed32},
    {"uint8", DataType::Unsigned8, DataType::QAsymmU8},
    {"int64", DataType::Signed64},
    {"string"},
    {"bool", DataType::Boolean},
    {"int16", DataType::Signed16, DataType::QSymmS16},
    {"complex64", DataType::Complex64},
    {"int8", DataType::Signed8, DataType::QAsymmS8},
    {"float64", DataType::Float64},
    {"complex128"},
    {"uint64", DataType::Unsigned64},
    {"resource"},
    {"variant"},
    {"uint32", DataType::Unsigned32},
    {"uint16", DataType::Unsigned16},
    {"int4", DataType::QSymmS4, DataType::QSymmS4},
    {"bfloat16", DataType::BFloat16},
    {"int2"},
    {"uint4"},
    {"float8_e4m3fn"},
    {"float8_e5m2"},
});

constexpr std::size_t ResourceType = 13;
/// A member of the schema's QuantizationDetails.
constexpr int BlockwiseDetails = 2;

/// The width of the signed integers that may be quantized in blocks, or 0 for any other type.
unsigned GetBlockwiseBits(std::size_t type)
{
    const std::string_view name = type < Types.size() ? Types[type].name : "";
    return name == "int2" ? 2 : name == "int4" ? 4 : name == "int8" ? 8 : 0;
}

template <typename... Args>
void RequireSound(bool condition, std::string_view pattern, const Args&... args)
{
    if (!condition)
        throw ParseException("the file is damaged: " + Format(pattern, args...));
}

class Parser
{
public:
    Parser(const platform::Bytes& bytes, const platform::Bytes& weights)
        : m_Bytes(bytes), m_Weights(weights), m_Model(Table::Root(bytes.data.get(), bytes.size)),
          m_Buffers(m_Model.Children(model::Buffers)), m_Codes(m_Model.Children(model::OperatorCodes))
    {}

    ModelFile Parse()
    {
        if (const std::int32_t version = m_Model.Int(model::Version); version != 3)
            Throw<ParseException>("the file has version {} of TFLite's schema, and Ulna reads version 3", version);
        ModelFile file = {m_Bytes, {}};
        for (const Table& table : m_Model.Children(model::Subgraphs))
            file.subgraphs.push_back(ParseSubgraph(table));
        RequireSound(!file.subgraphs.empty(), "it has no subgraph");
        for (const Table& table : m_Model.Children(model::Signatures))
            file.signatures.push_back(ParseSignature(table, file.subgraphs));
        return file;
    }

private:
    /// Counts memory against the limit. Any number of offsets may point to one table or list, so the file's size does
    /// not bound the size of the parsed model.
    void Spend(std::uint64_t bytes) { budget::CheckProgramBytes(m_Spent += bytes); }

    FileSignature ParseSignature(const Table& table, const std::vector<FileSubgraph>& subgraphs)
    {
        const auto parseNames = [&](int field) {
            FileSignature::Names names;
            for (const Table& entry : table.Children(field))
            {
                Spend(sizeof entry + entry.Bytes(tensor_map::Name).size());
                names.emplace_back(entry.Int(tensor_map::Tensor), entry.String(tensor_map::Name));
            }
            return names;
        };
        const auto index = table.Scalar<std::uint32_t>(signature::Subgraph);
        RequireSound(index < subgraphs.size(), "there is no subgraph {}", index);
        Spend(table.Bytes(signature::Key).size() +
              sizeof(FileTensor) * (subgraphs[index].inputs.size() + subgraphs[index].outputs.size()));
        return {table.String(signature::Key), index, parseNames(signature::Inputs), parseNames(signature::Outputs)};
    }

    FileSubgraph ParseSubgraph(const Table& table)
    {
        FileSubgraph graph;
        const std::vector<Table> tensors = table.Children(subgraph::Tensors);
        for (const Table& entry : tensors)
            graph.tensors.push_back(ParseTensor(entry, graph.tensors.size()));
        for (std::size_t index = 0; index < tensors.size(); ++index)
        {
            if (tensors[index].Child(tensor::Quantization).Enum(quantization::DetailsType) == BlockwiseDetails)
                ReadBlocks(tensors[index], graph, graph.tensors[index]);
        }
        graph.inputs = Indices(table, subgraph::Inputs, graph, 0);
        graph.outputs = Indices(table, subgraph::Outputs, graph, 0);
        const std::vector<Table> operators = table.Children(subgraph::Operators);
        budget::CheckLayers(m_Layers += operators.size());
        for (const Table& entry : operators)
            graph.operators.push_back(ParseOperator(entry, graph));
        return graph;
    }

    std::vector<std::int32_t> Indices(const Table& table, int field, const FileSubgraph& graph, int least)
    {
        std::vector<std::int32_t> indices = table.Vector<std::int32_t>(field);
        for (const std::int32_t index : indices)
        {
            RequireSound(index >= least && index < std::ssize(graph.tensors), "there is no tensor {}", index);
            Spend(sizeof index + (index == NoTensor ? 0 : graph.TensorAt(index).name.size()));
        }
        return indices;
    }

    FileOperator ParseOperator(const Table& table, const FileSubgraph& graph)
    {
        const auto index = table.Scalar<std::uint32_t>(op::Code);
        RequireSound(index < m_Codes.size(), "there is no operator code {}", index);
        // Old files have only the one-byte code. New ones have both, with the old one capped at 127.
        const Table& entry = m_Codes[index];
        FileOperator result;
        result.type = GetBuiltinName(std::max(entry.Enum(code::DeprecatedBuiltin), entry.Int(code::Builtin)));
        result.isCustom = result.type == "CUSTOM";
        if (result.isCustom)
            result.type = entry.String(code::Custom);
        result.version = entry.Int(code::Version, 1);
        Spend(result.type.size());
        result.inputs = Indices(table, op::Inputs, graph, NoTensor);
        result.outputs = Indices(table, op::Outputs, graph, 0);
        result.intermediates = Indices(table, op::Intermediates, graph, 0);
        result.optionsType = table.Enum(op::OptionsType);
        result.options = table.Child(op::Options);
        if (const int second = table.Enum(op::SecondOptionsType); second != 0 && result.optionsType == 0)
        {
            result.optionsType = SecondOptions + second;
            result.options = table.Child(op::SecondOptions);
        }
        const std::string name = result.outputs.empty()
                                     ? Format("operator {}", graph.operators.size())
                                     : graph.tensors[static_cast<std::size_t>(result.outputs[0])].name;
        result.origin = std::make_shared<Origin>(Origin{name, result.type});
        if (result.isCustom)
            result.customOptions = ReadCustomOptions(table, name);
        return result;
    }

    /// A model too large for one flatbuffer keeps them after it, as it does its buffers.
    std::string_view ReadCustomOptions(const Table& table, const std::string& layer) const
    {
        const auto offset = table.Scalar<std::uint64_t>(op::LargeCustomOffset);
        const auto size = table.Scalar<std::uint64_t>(op::LargeCustomSize);
        if (table.Has(op::CustomOptions) || offset <= 1)
            return table.Bytes(op::CustomOptions);
        if (offset > m_Bytes.size || size > m_Bytes.size - offset)
            Throw<ParseException>("the file is truncated: the options of layer '{}' lie past its {} bytes", layer,
                                  m_Bytes.size);
        return {reinterpret_cast<const char*>(m_Bytes.data.get()) + offset, size};
    }

    FileTensor ParseTensor(const Table& table, std::size_t index)
    {
        FileTensor result;
        result.name = table.String(tensor::Name);
        if (result.name.empty())
            result.name = Format("tensor {}", index);
        const std::vector<std::int32_t> sizes = table.Vector<std::int32_t>(tensor::Shape);
        result.shapeSignature = table.Vector<std::int32_t>(tensor::Signature);
        Spend(sizeof result + result.name.size() + (sizes.size() + result.shapeSignature.size()) * sizeof sizes[0]);
        const auto type = static_cast<std::size_t>(table.Enum(tensor::Type));
        const std::optional<DataType> plain = type < Types.size() ? Types[type].plain : std::nullopt;
        result.isResource = type == ResourceType;
        if (result.isResource)
            result.info.SetDataType(DataType::Signed32);
        else if (!plain)
            result.unsupportedReason = type < Types.size() ? Types[type].name : Format("type {}", type);
        else if (sizes.size() > MaxNumOfTensorDimensions)
            result.unsupportedReason = Format("rank {}", sizes.size());
        else if (table.Has(tensor::Sparsity) && *plain == DataType::QSymmS4)
            result.unsupportedReason = "sparse int4";
        else if (table.Int(tensor::ExternalBuffer) != 0)
            result.unsupportedReason = "externally stored";
        else
        {
            result.info.SetDataType(*plain);
            // Some converters write -1 here, and not only in the shape's signature.
            if (result.shapeSignature.empty() && std::ranges::count(sizes, -1) > 0)
                result.shapeSignature = sizes;
            for (const std::int32_t size : sizes)
                result.info.GetShape().Append(size < 0 ? 1 : size);
            if (const std::optional<DataType> quantized = Types[type].quantized)
                ReadQuantization(table.Child(tensor::Quantization), *quantized, result);
            else if (*plain == DataType::Signed32) // Not checked here: most are biases, whose scales nothing reads.
                result.quantization = ParseQuantization(table.Child(tensor::Quantization), result.info);
            result.isVariable = table.Flag(tensor::IsVariable);
            if (!result.isVariable)
                ReadData(table.Scalar<std::uint32_t>(tensor::Buffer), table.Child(tensor::Sparsity), result);
        }
        return result;
    }

    /// A tensor with a range but no scale is not quantized. A zero point that is out of range saturates.
    FileQuantization ParseQuantization(const Table& table, const TensorInfo& info)
    {
        FileQuantization result = {table.Vector<float>(quantization::Scale), {}};
        const std::vector<std::int64_t> zeros = table.Vector<std::int64_t>(quantization::ZeroPoint);
        Spend((result.scales.size() + zeros.size()) * sizeof zeros[0]);
        if (result.scales.empty() || result.scales == std::vector{0.0F})
            return {};
        for (const std::int64_t zero : zeros)
            result.zeroPoints.push_back(
                static_cast<std::int32_t>(std::clamp<std::int64_t>(zero, INT32_MIN, INT32_MAX)));
        if (!result.HasChannelZeroPoints())
            result.zeroPoints = std::vector(result.scales.size(), zeros.empty() ? 0 : result.zeroPoints[0]);
        if (result.scales.size() > 1 && info.GetNumDimensions() != 1)
            result.axis = table.Scalar<std::uint32_t>(quantization::Dimension);
        return result;
    }

    void ReadQuantization(const Table& table, DataType type, FileTensor& result)
    {
        // The first kind of details is a vendor's own, which TFLite ignores. Later kinds replace the scales.
        if (const int details = table.Enum(quantization::DetailsType); details > 1)
            result.unsupportedReason = details == BlockwiseDetails ? "block-quantized" : "multi-axis quantized";
        TensorInfo& info = result.info;
        result.quantization = ParseQuantization(table, info);
        const auto& [scales, zeros, axis] = result.quantization;
        if (scales.empty())
            return;
        RequireSound(std::ranges::all_of(scales, [](float scale) { return std::isfinite(scale) && scale >= 0; }),
                     "'{}' has a scale that is negative or not finite", result.name);
        RequireSound(zeros.size() == scales.size(), "'{}' has {} scales, but {} zero points", result.name,
                     scales.size(), zeros.size());
        for (const std::int32_t zero : zeros)
            RequireSound(zero >= -32768 && zero < 32768, "'{}' has the zero point {}", result.name, zero);
        RequireSound(scales.size() == 1 || (axis < info.GetNumDimensions() && info.GetShape()[axis] == scales.size()),
                     "'{}' is {}, but has {} scales along axis {}", result.name, info, scales.size(), axis);
        if (result.quantization.HasChannelZeroPoints())
            return;
        info.SetDataType(type);
        info.SetQuantizationScales(scales);
        info.SetQuantizationOffset(zeros[0]);
        if (scales.size() > 1)
            info.SetQuantizationDim(axis);
    }

    /// Reads a tensor again as weights in blocks, now that the tensors that it refers to are known. One that is not a
    /// dense constant of signed integers stays unsupported.
    void ReadBlocks(const Table& table, const FileSubgraph& graph, FileTensor& result)
    {
        const unsigned bits = GetBlockwiseBits(static_cast<std::size_t>(table.Enum(tensor::Type)));
        const std::vector<std::int32_t> sizes = table.Vector<std::int32_t>(tensor::Shape);
        if (bits == 0 || sizes.empty() || sizes.size() >= MaxNumOfTensorDimensions || std::ranges::min(sizes) <= 0 ||
            table.Has(tensor::Sparsity) || table.Flag(tensor::IsVariable) || table.Int(tensor::ExternalBuffer) != 0)
            return;
        const Table details = table.Child(tensor::Quantization).Child(quantization::Details);
        // Without a shape, the blocks lie along the last axis.
        std::vector<std::int32_t> block = details.Vector<std::int32_t>(blockwise::BlockShape);
        Spend(block.size() * sizeof block[0]);
        if (block.empty())
        {
            block.assign(sizes.size(), 1);
            block.back() = details.Int(blockwise::BlockSize);
        }
        RequireSound(block.size() == sizes.size() && std::ranges::min(block) > 0,
                     "'{}' is [{}], but has blocks of [{}]", result.name, Join(sizes), Join(block));
        FileBlocks blocks = {details.Int(blockwise::Scales), {}};
        TensorShape shape;
        TensorShape counts;
        for (std::size_t axis = 0; axis < sizes.size(); ++axis)
        {
            shape.Append(sizes[axis]);
            counts.Append(DivideUp<std::int64_t>(sizes[axis], block[axis]));
            blocks.block[axis] = static_cast<unsigned>(block[axis]);
        }
        const auto findPerBlock = [&](std::int32_t index) -> ConstantPtr {
            const FileTensor* other =
                index >= 0 && index < std::ssize(graph.tensors) ? &graph.TensorAt(index) : nullptr;
            const bool fits =
                other && other->unsupportedReason.empty() && other->info.GetNumElements() == counts.GetNumElements();
            return fits ? other->constant : nullptr;
        };
        const ConstantPtr scales = findPerBlock(blocks.scales);
        RequireSound(scales && IsFloatType(scales->GetInfo().GetDataType()),
                     "'{}' needs constant scales {} of a float type, and tensor {} is not that", result.name, counts,
                     blocks.scales);
        // Some of LiteRT's kernels refuse zero points and the others ignore them, so their meaning is not settled. A
        // writer that has none may leave the index at 0.
        const std::int32_t zeroPoints = details.Int(blockwise::ZeroPoints);
        if (const ConstantPtr zeros = zeroPoints == blocks.scales ? nullptr : findPerBlock(zeroPoints);
            zeros && !IsAllZeros(*zeros))
        {
            result.unsupportedReason = "asymmetric block-quantized";
            return;
        }
        FileTensor packed = {
            .name = result.name, .info = {{}, DataType::Unsigned8}, .constant = {}, .unsupportedReason = {}};
        packed.info.GetShape().Append(
            static_cast<std::int64_t>(DivideUp<std::uint64_t>(shape.GetNumElements(), 8 / bits)));
        ReadData(table.Scalar<std::uint32_t>(tensor::Buffer), {}, packed);
        if (!packed.constant)
            return;
        result.info = {shape, DataType::Signed8};
        result.constant =
            bits == 8 ? ViewAs(packed.constant, result.info) : MakeUnpackedConstant(packed.constant, result.info, bits);
        result.unsupportedReason = "block-quantized";
        result.quantization = {};
        result.blocks = blocks;
    }

    bool IsAllZeros(const Constant& constant)
    {
        // Any number of tensors may name the same one, so the limit bounds the reading too.
        const std::uint64_t size = constant.GetInfo().GetNumBytes();
        Spend(size);
        const std::shared_ptr<const void> bytes = constant.Read();
        return std::ranges::all_of(Span<char>(static_cast<const char*>(bytes.get()), size),
                                   [](char byte) { return byte == 0; });
    }

    void ReadData(std::uint32_t index, const Table& sparsity, FileTensor& result) const
    {
        if (index == 0 && !sparsity)
            return;
        RequireSound(index < m_Buffers.size(), "'{}' is in buffer {}, and there is none", result.name, index);
        const BufferPlace place = LocateBuffer(m_Buffers[index], m_Bytes, m_Weights, result.name);
        const std::uint64_t size = place.range.size;
        if (sparsity)
            result.constant = WithContext(
                [&] { return Format("tensor '{}'", result.name); },
                [&] { return MakeSparseConstant(result.info, sparsity, place.holder, place.range.offset, size); });
        if (sparsity || size == 0)
            return;
        RequireSound(size >= result.info.GetNumBytes(), "'{}' is {}, but has only {} bytes", result.name, result.info,
                     size);
        result.constant = MakeModelConstant(result.info, place.holder, place.range.offset);
    }

    const platform::Bytes& m_Bytes;
    const platform::Bytes& m_Weights;
    Table m_Model;
    std::vector<Table> m_Buffers;
    std::vector<Table> m_Codes;
    std::uint64_t m_Layers = 0;
    std::uint64_t m_Spent = 0;
};

} // namespace

bool FileQuantization::HasChannelZeroPoints() const
{
    return std::ranges::adjacent_find(zeroPoints, std::not_equal_to()) != zeroPoints.end();
}

ModelFile ParseFile(const platform::Bytes& bytes, const platform::Bytes* weights)
{
    return Parser(bytes, weights ? *weights : bytes).Parse();
}

} // namespace ulna::tflite
