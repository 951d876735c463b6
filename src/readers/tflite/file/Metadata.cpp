// TFLITE_METADATA is a FlatBuffer of its own schema, which lies in one of the model's buffers.
#include "readers/tflite/file/Metadata.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "readers/metadata/PackedFiles.hpp"
#include "readers/tflite/file/Buffers.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::tflite
{
namespace
{

// Field numbers and enums, in the model's schema and then in the metadata's.
// clang-format off
namespace outer { enum { Description = 3, Buffers, Entries = 6 }; enum { EntryName, EntryBuffer }; }
namespace about_model { enum { Name, Description, Version, Subgraphs, Author, License }; }
namespace about_graph { enum { Name, Description, Inputs, Outputs }; }
namespace about_tensor { enum { Name, Description, Content = 3, ProcessUnits, Files = 6 }; }
namespace about_file { enum { Name, Type = 2, Locale }; enum { AxisLabels = 2, ValueLabels }; }
namespace content { enum { Type, Properties }; enum { Image = 2, BoundingBox }; }
namespace box { enum { Order, Type, Coordinates }; enum { UpperLeft = 2, Center }; enum { Pixel = 1 }; }
namespace process_unit { enum { Type, Options }; enum { Normalization = 1, Thresholding = 3 };
                         enum { Mean, Deviation }; enum { Threshold }; }
// clang-format on

BoxFormat ReadBoxFormat(const Table& table)
{
    const int type = table.Enum(box::Type);
    BoxFormat format = {.kind = type == box::UpperLeft ? BoxFormat::Kind::UpperLeft
                                : type == box::Center  ? BoxFormat::Kind::Center
                                                       : BoxFormat::Kind::Corners,
                        .order = {0, 1, 2, 3},
                        .isInPixels = table.Enum(box::Coordinates) == box::Pixel};
    if (table.Count(box::Order) == 0)
        return format;
    const std::vector<unsigned> order = table.Vector<unsigned>(box::Order);
    if (!std::ranges::is_permutation(order, format.order))
        throw ParseException("the order of a box's numbers must list each of 0 to 3 once");
    std::ranges::copy(order, format.order.begin());
    return format;
}

/// The schema has no field for these roles, so TFLite's own libraries tell a detector's outputs apart by their names.
TensorRole FindRoleByName(std::string_view name)
{
    if (name == "category" || name == "classes")
        return TensorRole::Classes;
    if (name == "score" || name == "scores")
        return TensorRole::Scores;
    return name == "number of detections" ? TensorRole::Count : TensorRole::Unknown;
}

/// These outrank the metadata's roles: converters have reordered a detector's outputs and left its metadata as it was.
void TakeDetectionRoles(const FileSubgraph& graph, std::vector<TensorMetadata>& outputs)
{
    constexpr std::array inOrder = {TensorRole::Boxes, TensorRole::Classes, TensorRole::Scores, TensorRole::Count};
    std::map<std::int32_t, TensorRole> roles;
    for (const FileOperator& op : graph.operators)
    {
        if (op.type == "TFLite_Detection_PostProcess")
        {
            for (std::size_t k = 0; k < std::min(op.outputs.size(), inOrder.size()); ++k)
                roles[op.outputs[k]] = inOrder[k];
        }
        else if ((op.type == "QUANTIZE" || op.type == "DEQUANTIZE") && op.inputs.size() == 1 &&
                 op.outputs.size() == 1 && roles.contains(op.inputs[0]))
            roles[op.outputs[0]] = roles[op.inputs[0]];
    }
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        if (const auto found = roles.find(graph.outputs[k]); found != roles.end())
        {
            outputs[k].role = found->second;
            outputs[k].boxFormat = {};
        }
    }
}

class MetadataParser
{
public:
    explicit MetadataParser(const ModelFile& file) : m_File(file), m_Packed(file.bytes) {}

    Metadata Parse(std::size_t subgraph)
    {
        const FileSubgraph& graph = m_File.subgraphs[subgraph];
        const Table model = Table::Root(m_File.bytes.data.get(), m_File.bytes.size);
        Metadata result = {.producer = model.String(outer::Description),
                           .inputs = std::vector<TensorMetadata>(graph.inputs.size()),
                           .outputs = std::vector<TensorMetadata>(graph.outputs.size()),
                           .files = m_Packed.ListNames()};
        const std::vector<Table> buffers = model.Children(outer::Buffers);
        for (const Table& entry : model.Children(outer::Entries))
        {
            const std::string name = ReadText(entry, outer::EntryName);
            const auto buffer = entry.Scalar<std::uint32_t>(outer::EntryBuffer);
            if (buffer >= buffers.size())
                Throw<ParseException>("'{}' is in buffer {}, and there is none", name, buffer);
            const std::string bytes = ReadBuffer(buffers[buffer], name);
            // A version is padded with nulls.
            const std::string_view text(bytes.data(), bytes.find_last_not_of('\0') + 1);
            const auto isBinary = [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; };
            if (name == "TFLITE_METADATA")
                ParseModel(Table::Root(reinterpret_cast<const std::byte*>(bytes.data()), bytes.size()), subgraph,
                           result);
            else if (!text.empty() && std::ranges::none_of(text, isBinary))
                result.properties[name] = text;
        }
        TakeDetectionRoles(graph, result.outputs);
        return result;
    }

private:
    /// Counts memory against the limit, since any number of offsets may point to one string, list or packed file.
    void Spend(std::uint64_t bytes) { budget::CheckProgramBytes(m_Spent += bytes); }

    std::string ReadText(const Table& table, int field)
    {
        Spend(table.Bytes(field).size());
        return table.String(field);
    }

    std::vector<Table> ReadChildren(const Table& table, int field)
    {
        Spend(table.Count(field) * sizeof(Table));
        return table.Children(field);
    }

    /// A large buffer is not loaded with the rest of the file, so it is copied out as weights are.
    std::string ReadBuffer(const Table& buffer, std::string_view name)
    {
        const auto [file, range] = LocateBuffer(buffer, m_File.bytes, m_File.bytes, name);
        Spend(range.size);
        std::string bytes(range.size, '\0');
        platform::CopyBytes(file, range, bytes.data());
        return bytes;
    }

    void ParseModel(const Table& table, std::size_t subgraph, Metadata& result)
    {
        result.name = ReadText(table, about_model::Name);
        result.description = ReadText(table, about_model::Description);
        result.version = ReadText(table, about_model::Version);
        result.author = ReadText(table, about_model::Author);
        result.license = ReadText(table, about_model::License);
        const std::vector<Table> graphs = ReadChildren(table, about_model::Subgraphs);
        if (subgraph >= graphs.size())
            return;
        result.graphDescription = ReadText(graphs[subgraph], about_graph::Description);
        const auto parseTensors = [&](int field, const char* kind, std::vector<TensorMetadata>& tensors) {
            const std::vector<Table> tables = ReadChildren(graphs[subgraph], field);
            if (!tables.empty() && tables.size() != tensors.size())
                Throw<ParseException>("it describes {} {}s, but the model has {}", tables.size(), kind, tensors.size());
            for (std::size_t k = 0; k < tables.size(); ++k)
                tensors[k] =
                    WithContext([&] { return Format("{} {}", kind, k); }, [&] { return ParseTensor(tables[k]); });
        };
        parseTensors(about_graph::Inputs, "input", result.inputs);
        parseTensors(about_graph::Outputs, "output", result.outputs);
    }

    TensorMetadata ParseTensor(const Table& table)
    {
        TensorMetadata tensor = {.name = ReadText(table, about_tensor::Name),
                                 .description = ReadText(table, about_tensor::Description)};
        tensor.role = FindRoleByName(tensor.name);
        const Table held = table.Child(about_tensor::Content);
        if (held.Enum(content::Type) == content::Image)
            tensor.role = TensorRole::Image;
        if (held.Enum(content::Type) == content::BoundingBox)
        {
            tensor.role = TensorRole::Boxes;
            tensor.boxFormat = ReadBoxFormat(held.Child(content::Properties));
        }
        for (const Table& unit : ReadChildren(table, about_tensor::ProcessUnits))
        {
            if (unit.Enum(process_unit::Type) == process_unit::Normalization)
                ParseNormalization(unit.Child(process_unit::Options), tensor);
            if (unit.Enum(process_unit::Type) == process_unit::Thresholding)
                tensor.scoreThreshold = unit.Child(process_unit::Options).Scalar<float>(process_unit::Threshold);
        }
        ParseLabelFiles(ReadChildren(table, about_tensor::Files), tensor);
        return tensor;
    }

    void ParseNormalization(const Table& options, TensorMetadata& tensor)
    {
        Spend((options.Count(process_unit::Mean) + options.Count(process_unit::Deviation)) * sizeof(float));
        tensor.mean = options.Vector<float>(process_unit::Mean);
        tensor.deviation = options.Vector<float>(process_unit::Deviation);
        if (!std::ranges::all_of(tensor.mean, [](float x) { return std::isfinite(x); }) ||
            !std::ranges::all_of(tensor.deviation, [](float x) { return std::isnormal(x); }))
            throw ParseException("its mean and deviation must be finite, and the deviation not zero");
    }

    /// A file that is named but was never packed is passed over.
    void ParseLabelFiles(const std::vector<Table>& files, TensorMetadata& tensor)
    {
        Table chosen;
        const auto isEnglish = [](const Table& file) { return file.Bytes(about_file::Locale).starts_with("en"); };
        for (const Table& file : files)
        {
            const int type = file.Enum(about_file::Type);
            if ((type == about_file::AxisLabels || type == about_file::ValueLabels) &&
                m_Packed.FindSize(file.Bytes(about_file::Name)) && (!chosen || (isEnglish(file) && !isEnglish(chosen))))
                chosen = file;
        }
        if (!chosen)
            return;
        if (tensor.role == TensorRole::Unknown)
            tensor.role =
                chosen.Enum(about_file::Type) == about_file::AxisLabels ? TensorRole::Scores : TensorRole::Classes;
        tensor.labelFile = ReadText(chosen, about_file::Name);
        // At worst, each byte is a line.
        Spend(m_Packed.FindSize(tensor.labelFile).value_or(0) * sizeof(std::string));
        const std::string text = m_Packed.Read(tensor.labelFile).value_or("");
        tensor.labels = WithContext([&] { return tensor.labelFile; }, [&] { return ParseLabels(text); });
    }

    const ModelFile& m_File;
    PackedFiles m_Packed;
    std::uint64_t m_Spent = 0;
};

} // namespace

Metadata ReadMetadata(const ModelFile& file, std::size_t subgraph) { return MetadataParser(file).Parse(subgraph); }

} // namespace ulna::tflite
