#include "io/Inputs.hpp"

#include "io/Elements.hpp"
#include "io/Files.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace ulna::cli
{
namespace
{

std::string ListInputs(const std::vector<TensorSpec>& specs)
{
    std::vector<std::string> items;
    for (const TensorSpec& spec : specs)
    {
        std::string alias = spec.signatureName.empty() ? "" : Format(" or '{}'", Escape(spec.signatureName));
        for (const std::string& further : spec.signatureAliases)
            alias += Format(" or '{}'", Escape(further));
        items.push_back(Format("'{}'{} ({})", Escape(spec.name), alias, ToString(spec)));
    }
    return Format("it has {}{}{}", Count(items.size(), "input"), items.empty() ? "" : ": ", Join(items));
}

struct Match
{
    std::size_t input;
    std::size_t nameLength;
};

/// The input whose name, or name in the signature, and an equals sign start `word`. Names may hold that sign too, so
/// the longest wins. Of equals, a signature's does.
std::optional<Match> FindNamed(const std::vector<TensorSpec>& specs, const std::string& word)
{
    std::optional<Match> best;
    const auto consider = [&](std::size_t input, const std::string& name) {
        if (word.starts_with(name + '=') && name.size() > (best ? best->nameLength : 0))
            best = {input, name.size()};
    };
    for (std::size_t k = 0; k < specs.size(); ++k)
    {
        consider(k, specs[k].signatureName);
        for (const std::string& alias : specs[k].signatureAliases)
            consider(k, alias);
    }
    for (std::size_t k = 0; k < specs.size(); ++k)
        consider(k, specs[k].name);
    return best;
}

/// Gives each [NAME=]VALUE to an input: the named ones first, then the rest in the model's order.
std::vector<std::optional<std::string>> Assign(const Model& model, const std::vector<TensorSpec>& specs,
                                               const char* flag, const std::vector<std::string>& words, bool areFiles)
{
    std::vector<std::optional<std::string>> values(specs.size());
    std::vector<std::string> unnamed;
    for (const std::string& word : words)
    {
        if (const std::optional<Match> match = FindNamed(specs, word))
        {
            if (values[match->input])
                Fail("{}: {} names input '{}' twice", model.GetName(), flag, Escape(specs[match->input].name));
            values[match->input] = word.substr(match->nameLength + 1);
        }
        else if (const std::size_t sign = word.find('='); sign != word.npos && !(areFiles && Exists(word)))
            Fail("{}: there is no input '{}'{}; {}", model.GetName(), word.substr(0, sign),
                 areFiles ? Format(" and no file '{}'", word) : "", ListInputs(specs));
        else
            unnamed.push_back(word);
    }
    if (words.size() > specs.size())
        Fail("{}: {} is given {}, but {}", model.GetName(), flag, Count(words.size(), "time"), ListInputs(specs));
    auto next = unnamed.begin();
    for (std::optional<std::string>& value : values)
    {
        if (!value && next != unnamed.end())
            value = *next++;
    }
    return values;
}

std::string SpellSizes(const TensorShape& shape)
{
    std::vector<std::string> sizes;
    for (const unsigned size : shape)
        sizes.push_back(std::to_string(size));
    return Join(sizes, "x");
}

} // namespace

std::optional<TensorShape> ParseSizes(std::string_view text)
{
    TensorShape shape;
    const char* const end = text.data() + text.size();
    for (const char* next = text.data(); shape.GetNumDimensions() < MaxNumOfTensorDimensions;)
    {
        unsigned size = 0;
        const auto [stop, error] = std::from_chars(next, end, size);
        if (error != std::errc() || (stop != end && *stop != 'x'))
            break;
        shape.Append(size);
        if (stop == end)
            return shape;
        next = stop + 1;
    }
    return std::nullopt;
}

Inputs::Inputs(const Model& model, const Options& options, bool takesFolders)
    : m_Model(model), m_Signature(options.signature), m_Specs(model.GetInputs(m_Signature)),
      m_ImageOptions(options.image), m_AllowsResize(options.allowResize),
      m_Dims(ReadDims(model.GetName(), m_Specs, options.dims))
{
    ReadMetadata();
    const auto files = Assign(model, m_Specs, "-i", options.inputs, true);
    const auto shapes = Assign(model, m_Specs, "--shape", options.shapes, false);
    for (std::size_t k = 0; k < files.size(); ++k)
    {
        Input& input = m_Inputs.emplace_back(Input{m_Specs[k].info});
        input.isGiven = files[k] || shapes[k];
        if (shapes[k])
            input.info.SetShape(input.shape.emplace(ParseShape(m_Specs[k], *shapes[k])));
        if (!files[k])
            continue;
        if (!IsFolder(*files[k]))
            Load(k, *files[k]);
        else if (takesFolders)
            input.folder = *files[k];
        else
            Fail("{} is a folder, which only 'ulna run' takes: give one of its files", *files[k]);
    }
    FillOpenSizes();
    if (GetFolders().empty())
        Note(TakeNotes());
}

void Inputs::ReadMetadata()
{
    try
    {
        m_Metadata = m_Model.ReadMetadata(m_Signature);
        m_Yolo = ReadUltralyticsInfo(m_Model, m_Metadata);
    }
    catch (const Exception& error)
    {
        Tell("warning", Format("{}; going on without it", error.what()));
        m_Metadata.inputs.resize(m_Specs.size());
        m_Metadata.outputs.resize(m_Model.GetOutputs(m_Signature).size());
    }
}

const Picture* Inputs::FindPicture() const
{
    for (const Input& input : m_Inputs)
    {
        if (input.picture)
            return &*input.picture;
    }
    return nullptr;
}

std::vector<std::string> Inputs::GetFolders() const
{
    std::vector<std::string> folders;
    for (const Input& input : m_Inputs)
    {
        if (!input.folder.empty())
            folders.push_back(input.folder);
    }
    return folders;
}

std::vector<std::string> Inputs::LoadItem(const std::vector<std::string>& files)
{
    auto file = files.begin();
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        if (!m_Inputs[k].folder.empty())
            Load(k, *file++);
    }
    return TakeNotes();
}

std::vector<std::string> Inputs::TakeNotes()
{
    constexpr const char* unused =
        "--mean, --std, --fit and --bgr apply only to images, and not to arrays or raw elements";
    const bool isGiven = m_ImageOptions.HasNormalization() || m_ImageOptions.fit || m_ImageOptions.isBgr;
    if (isGiven && !FindPicture() && m_Noted.insert(unused).second)
        m_Notes.emplace_back(unused);
    return std::exchange(m_Notes, {});
}

void Inputs::FillOpenSizes()
{
    m_Known = m_Dims;
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        for (unsigned axis = 0; m_Inputs[k].isGiven && axis < m_Specs[k].info.GetNumDimensions(); ++axis)
        {
            if (const std::string name = NameSize(m_Specs[k], axis); !name.empty())
                m_Known.emplace(name, m_Inputs[k].info.GetShape()[axis]);
        }
    }
    SetOpenSizes(m_Known);
}

void Inputs::SetOpenSizes(const NamedSizes& sizes)
{
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        for (unsigned axis = 0; !m_Inputs[k].isGiven && axis < m_Specs[k].info.GetNumDimensions(); ++axis)
        {
            if (const auto size = sizes.find(NameSize(m_Specs[k], axis)); size != sizes.end())
                m_Inputs[k].info.GetShape()[axis] = size->second;
        }
    }
}

void Inputs::RequireDims(const TensorSpec& spec, const TensorShape& shape, const std::string& source) const
{
    for (unsigned axis = 0; axis < spec.info.GetNumDimensions(); ++axis)
    {
        if (const auto dim = m_Dims.find(NameSize(spec, axis)); dim != m_Dims.end() && dim->second != shape[axis])
            Fail("{}: input '{}' is {} and --dim gives '{}' as {}, but {}", m_Model.GetName(), Escape(spec.name),
                 Escape(ToString(spec)), Escape(dim->first), dim->second, source);
    }
}

std::vector<std::string> Inputs::ListMissingSizes() const
{
    std::vector<std::string> lines;
    std::set<std::string> listed;
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        const TensorSpec& spec = m_Specs[k];
        // A decoder has tens of inputs with the same few sizes, so each name is listed once.
        std::vector<std::string> names;
        for (unsigned axis = 0; axis < spec.info.GetNumDimensions(); ++axis)
        {
            const std::string name = NameSize(spec, axis);
            if (spec.IsOpen(axis) && !m_Known.contains(name) && listed.insert(name).second)
                names.push_back(Format("'{}'", Escape(name)));
        }
        if (m_Inputs[k].isGiven || (spec.hasRank && names.empty()))
            continue;
        lines.push_back(Format("input '{0}' is {1}, and nothing gives {2}: use {3}, or --shape as in --shape {0}={4}",
                               Escape(spec.name), Escape(ToString(spec)), spec.hasRank ? Join(names) : "its shape",
                               spec.hasRank ? "--dim NAME=N, -i" : "-i",
                               spec.hasRank ? SpellSizes(m_Inputs[k].info.GetShape()) : "1x3"));
    }
    return lines;
}

void Inputs::RequireSizes() const
{
    if (const std::vector<std::string> lines = ListMissingSizes(); !lines.empty())
        Fail("{}: {}", m_Model.GetName(), Join(lines, "\n  "));
}

TensorShape Inputs::ParseShape(const TensorSpec& spec, const std::string& sizes) const
{
    const std::optional<TensorShape> shape = ParseSizes(sizes);
    if (!shape || (spec.hasRank && shape->GetNumDimensions() != spec.info.GetNumDimensions()))
        Fail("{}: input '{}' expects {}, but --shape gives {}", m_Model.GetName(), Escape(spec.name), ToString(spec),
             sizes);
    RequireDims(spec, *shape, Format("--shape gives {}", sizes));
    return *shape;
}

void Inputs::Load(std::size_t index, const std::string& path)
{
    Input& input = m_Inputs[index];
    const std::string name = Escape(m_Specs[index].name);
    input.picture.reset(); // So that two large images are not held at once.
    const TensorSpec sized = FixSizes(m_Specs[index], m_Dims);
    const Fitted fitted =
        FitFile({m_Model.GetName(), sized, input.shape, m_ImageOptions, m_Metadata.inputs[index], m_Yolo}, path);
    RequireDims(m_Specs[index], fitted.tensor.GetShape(), fitted.source);
    if (input.shape && *input.shape != fitted.tensor.GetShape())
        Fail("{}: --shape gives {} for input '{}', but {}", m_Model.GetName(), SpellSizes(*input.shape), name,
             fitted.source);
    if (!input.shape && !m_AllowsResize && !m_Specs[index].Declares(fitted.tensor.GetShape()))
        Fail("{0}: input '{1}' expects {2}, but {3}; the model fixes its size, so to resize it, use --shape {1}={4}",
             m_Model.GetName(), name, ToString(m_Specs[index]), fitted.source, SpellSizes(fitted.tensor.GetShape()));
    input.info = fitted.tensor.GetInfo();
    input.tensor = fitted.tensor;
    input.source = fitted.source;
    input.picture = fitted.picture;
    const std::string done = Format("for input '{}', {}", name, Join(fitted.changes, "; "));
    if (!fitted.changes.empty() && m_Noted.insert(done).second)
        m_Notes.push_back(Format("{}; {}", fitted.source, done));
}

void Inputs::RequireFiles() const
{
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        const TensorSpec& spec = m_Specs[k];
        if (!m_Inputs[k].tensor && m_Inputs[k].folder.empty())
            Fail("{}: input '{}' expects {}, but has no file: give one with -i", m_Model.GetName(), Escape(spec.name),
                 ToString(spec));
    }
}

std::vector<TensorInfo> Inputs::GetInfos() const
{
    std::vector<TensorInfo> infos(m_Inputs.size());
    std::ranges::transform(m_Inputs, infos.begin(), &Input::info);
    return infos;
}

std::optional<std::vector<TensorInfo>> Inputs::Compile(Engine& engine) const
{
    RequireSizes();
    try
    {
        if (!engine.KnowsOutputInfos(GetInfos(), m_Signature))
            return std::nullopt;
        return engine.GetOutputInfos(GetInfos(), m_Signature);
    }
    catch (const Exception& error)
    {
        throw Exception(BlameFiles(error));
    }
}

PlanReport Inputs::Inspect(Engine& engine)
{
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        if (!m_Specs[k].hasRank && !m_Inputs[k].isGiven)
            RequireSizes();
    }
    const std::vector<std::string> missing = ListMissingSizes();
    const std::vector<NamedSizes> guesses = GuessSizes(m_Specs, m_Known);
    std::string firstError;
    for (const NamedSizes& guess : guesses)
    {
        SetOpenSizes(m_Assumed = guess);
        try
        {
            return engine.Inspect(GetInfos(), m_Signature);
        }
        catch (const Exception& error)
        {
            if (firstError.empty())
                firstError = BlameFiles(error);
        }
    }
    if (missing.empty())
        throw Exception(firstError);
    Fail("{}\n  that is with the assumed sizes {}, and no other guess fits\n  {}", firstError,
         DescribeSizes(guesses.front()), Join(missing, "\n  "));
}

std::string Inputs::BlameFiles(const Exception& error) const
{
    std::string message = error.what();
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        const TensorSpec& spec = m_Specs[k];
        if (m_Inputs[k].tensor && !spec.Declares(m_Inputs[k].info.GetShape()))
            message +=
                Format("\n  input '{}' expects {}, but {}", Escape(spec.name), ToString(spec), m_Inputs[k].source);
    }
    return message;
}

std::vector<ConstTensor> Inputs::GetTensors()
{
    std::vector<ConstTensor> tensors;
    for (Input& input : m_Inputs)
    {
        if (!input.tensor)
            input.tensor = MakeSeeded(input.info, static_cast<unsigned>(tensors.size()));
        tensors.emplace_back(input.info, input.tensor->GetMemoryArea());
    }
    return tensors;
}

} // namespace ulna::cli
