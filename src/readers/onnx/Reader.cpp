#include "readers/onnx/Reader.hpp"

#include "base/Format.hpp"
#include "readers/onnx/Translator.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

void OpenInput(FileGraph& graph, const std::string& name)
{
    if (const auto input = std::ranges::find(graph.inputs, name, &FileValue::name); input != graph.inputs.end())
    {
        input->spec = {.name = name, .info = TensorInfo({}, input->spec.info.GetDataType()), .hasRank = false};
        return;
    }
    const auto found = std::ranges::find_if(graph.initializers, [&](const auto& named) { return named.first == name; });
    if (found == graph.initializers.end())
        Throw<InvalidArgumentException>("it has no input or initializer '{}'", name);
    const std::optional<DataType> type = FindDataType(found->second.type);
    if (!type)
        Throw<UnimplementedException>("'{}' is {}, which an input cannot be", name, GetTypeName(found->second.type));
    graph.inputs.push_back({found->first, {.name = name, .info = TensorInfo({}, *type), .hasRank = false}});
    graph.initializers.erase(found);
}

class OnnxFrontEnd final : public FrontEnd
{
public:
    /// If `file` is a copy, its attributes still point to the original's subgraphs, so `original` keeps those alive.
    explicit OnnxFrontEnd(std::shared_ptr<const ModelFile> file, std::shared_ptr<const ModelFile> original = {})
        : m_Owner(std::move(file)), m_Original(std::move(original)), m_File(*m_Owner)
    {
        const FileGraph& graph = m_File.graph;
        Translation translation = {m_File, m_Program, m_PassedAttributes,
                                   [this](const auto& name, const auto& layer) { NoteUnsupported(name, layer); }};
        const auto describe = [&](const FileValue& value, const std::string& reason) {
            if (!reason.empty())
                translation.Refuse(Format("{} inputs and outputs", reason), value.spec.name);
            return value.spec;
        };

        Entry entry;
        RoutineMaker routine(translation);
        Symbols inputs;
        for (const FileValue& input : graph.inputs)
        {
            entry.inputs.push_back(describe(input, input.unsupportedReason));
            inputs.push_back({std::vector<LocalId>(input.isSequence ? 2 : 1)});
        }
        const Symbols outputs = TranslateGraph(routine, {m_File.opsets}, graph, routine.AddInputs(inputs));
        for (std::size_t k = 0; k < outputs.size(); ++k)
            entry.outputs.push_back(describe(graph.outputs[k], FindUnsupportedReason(graph.outputs[k], outputs[k])));
        if (outputs.empty())
            throw ParseException("its graph has no output");
        entry.routine = std::move(routine).Finish(outputs);
        m_Program.entries.push_back(std::move(entry));
    }

    const ModelFile& GetFile() const { return m_File; }
    Metadata ReadMetadata(const Entry& /*entry*/) const override { return ParseMetadata(m_File.bytes); }

    std::unique_ptr<const FrontEnd> Open(const std::vector<std::string>& names) const
    {
        const auto copy = std::make_shared<ModelFile>(m_File);
        for (const std::string& name : names)
            OpenInput(copy->graph, name);
        return std::make_unique<OnnxFrontEnd>(copy, m_Original ? m_Original : m_Owner);
    }

private:
    /// Unlike an input, an output need not declare its type.
    static std::string FindUnsupportedReason(const FileValue& output, const Symbol& made)
    {
        if (made.locals.empty())
            Throw<ParseException>("nothing makes the output '{}'", output.name);
        if (made.IsSequence())
            return "sequence";
        if (made.constant && !FindDataType(made.constant->type))
            return GetTypeName(made.constant->type);
        return output.unsupportedReason == GetTypeName(ElementType::Undefined) ? "" : output.unsupportedReason;
    }

    const std::shared_ptr<const ModelFile> m_Owner;
    const std::shared_ptr<const ModelFile> m_Original;
    const ModelFile& m_File;
    std::deque<Attribute> m_PassedAttributes;
};

const OnnxFrontEnd& RequireOnnx(const FrontEnd& frontEnd)
{
    const auto* own = dynamic_cast<const OnnxFrontEnd*>(&frontEnd);
    if (!own)
        throw ParseException("it is not an ONNX model");
    return *own;
}

} // namespace

bool Recognise(const platform::Bytes& file)
{
    // Writers emit fields in numerical order, and field 1 is the IR version, which every model must have.
    constexpr std::byte versionTag{0x08};
    return file.size > 0 && *file.data == versionTag;
}

std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file, const std::optional<std::string>& path)
{
    return std::make_unique<OnnxFrontEnd>(std::make_shared<ModelFile>(ParseFile(file, path)));
}

ConstantId GetExternalDigest(const FrontEnd& frontEnd)
{
    const auto* own = dynamic_cast<const OnnxFrontEnd*>(&frontEnd);
    return own ? own->GetFile().externalDigest : ConstantId{};
}

std::vector<platform::Bytes> GetExternalFiles(const FrontEnd& frontEnd)
{
    const auto* own = dynamic_cast<const OnnxFrontEnd*>(&frontEnd);
    return own ? own->GetFile().externalFiles : std::vector<platform::Bytes>();
}

internal::OnnxInputs ListOnnxInputs(const FrontEnd& frontEnd)
{
    const FileGraph& graph = RequireOnnx(frontEnd).GetFile().graph;
    internal::OnnxInputs inputs;
    for (const FileValue& input : graph.inputs)
        inputs.denotations.emplace_back(input.denotations.begin(), input.denotations.end());
    for (const FileValue& input : graph.initializedInputs)
    {
        if (input.unsupportedReason.empty())
            inputs.overridable.push_back(input.spec);
    }
    for (const auto& [name, tensor] : graph.initializers)
        inputs.initializers.emplace_back(name);
    return inputs;
}

std::unique_ptr<const FrontEnd> OpenOnnxInputs(const FrontEnd& frontEnd, const std::vector<std::string>& names)
{
    return RequireOnnx(frontEnd).Open(names);
}

} // namespace ulna::onnx
