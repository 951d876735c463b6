#include "readers/onnx/Reader.hpp"

#include "base/Format.hpp"
#include "readers/onnx/Translator.hpp"

namespace ulna::onnx
{
namespace
{

class OnnxFrontEnd final : public FrontEnd
{
public:
    OnnxFrontEnd(const platform::Bytes& bytes, const std::optional<std::string>& path) : m_File(ParseFile(bytes, path))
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

    const ModelFile m_File;
    std::deque<Attribute> m_PassedAttributes;
};

} // namespace

bool Recognise(const platform::Bytes& file)
{
    // Writers emit fields in numerical order, and field 1 is the IR version, which every model must have.
    constexpr std::byte versionTag{0x08};
    return file.size > 0 && *file.data == versionTag;
}

std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file, const std::optional<std::string>& path)
{
    return std::make_unique<OnnxFrontEnd>(file, path);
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

} // namespace ulna::onnx
