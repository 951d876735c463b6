#include "Inputs.hpp"

#include "Elements.hpp"
#include "Files.hpp"
#include "Npy.hpp"
#include "Text.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>

namespace ulna::cli
{
namespace
{

std::string ListInputs(const std::vector<TensorSpec>& specs)
{
    std::vector<std::string> items;
    for (const TensorSpec& spec : specs)
    {
        const std::string alias = spec.signatureName.empty() ? "" : Format(" or '{}'", Escape(spec.signatureName));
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
    for (const auto field : {&TensorSpec::signatureName, &TensorSpec::name})
    {
        for (std::size_t k = 0; k < specs.size(); ++k)
        {
            const std::string& name = specs[k].*field;
            if (word.starts_with(name + '=') && name.size() > (best ? best->nameLength : 0))
                best = {k, name.size()};
        }
    }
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

/// The innermost sizes must agree, or [1,28,28] would pass for one item of [1,28,28,1].
bool LacksBatch(const TensorShape& given, const TensorSpec& spec)
{
    const unsigned rank = given.GetNumDimensions();
    return rank + 1 == spec.info.GetNumDimensions() &&
           (rank == 0 || spec.IsOpen(rank) || given[rank - 1] == spec.info.GetShape()[rank]);
}

TensorShape AddBatch(const TensorShape& shape)
{
    TensorShape batched = {1};
    for (const unsigned size : shape)
        batched.Append(size);
    return batched;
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

Inputs::Inputs(const Model& model, const Options& options)
    : m_Model(model), m_Signature(options.signature), m_Specs(model.GetInputs(m_Signature))
{
    const auto files = Assign(model, m_Specs, "-i", options.inputs, true);
    const auto shapes = Assign(model, m_Specs, "--shape", options.shapes, false);
    for (std::size_t k = 0; k < files.size(); ++k)
    {
        const TensorSpec& spec = m_Specs[k];
        m_Inputs.push_back(files[k] ? Load(spec, *files[k]) : Input{spec.info});
        if (shapes[k])
            Resize(spec, *shapes[k], m_Inputs.back());
        m_Inputs.back().isGiven = files[k] || shapes[k];
    }
    FillOpenSizes();
}

void Inputs::FillOpenSizes()
{
    std::map<std::string, unsigned> known;
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        const std::vector<std::string>& names = m_Specs[k].dimensionNames;
        for (unsigned axis = 0; m_Inputs[k].isGiven && axis < names.size(); ++axis)
        {
            if (m_Specs[k].IsOpen(axis) && names[axis] != "?")
                known.emplace(names[axis], m_Inputs[k].info.GetShape()[axis]);
        }
    }
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        const std::vector<std::string>& names = m_Specs[k].dimensionNames;
        for (unsigned axis = 0; !m_Inputs[k].isGiven && axis < names.size(); ++axis)
        {
            if (const auto size = known.find(names[axis]); size != known.end())
                m_Inputs[k].info.GetShape()[axis] = size->second;
            else if (m_Specs[k].IsOpen(axis))
                m_Inputs[k].unknownSizes.push_back(Format("'{}'", Escape(names[axis])));
        }
    }
}

void Inputs::RequireSizes() const
{
    std::vector<std::string> lines;
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        const TensorSpec& spec = m_Specs[k];
        const Input& input = m_Inputs[k];
        if (input.isGiven || (spec.hasRank && input.unknownSizes.empty()))
            continue;
        std::vector<std::string> sizes;
        for (const unsigned size : input.info.GetShape())
            sizes.push_back(std::to_string(size));
        lines.push_back(Format("input '{0}' is {1}, and nothing gives {2}: use -i, or --shape as in --shape {0}={3}",
                               Escape(spec.name), Escape(ToString(spec)),
                               spec.hasRank ? Join(input.unknownSizes) : "its shape",
                               spec.hasRank ? Join(sizes, "x") : "1x3"));
    }
    if (!lines.empty())
        Fail("{}: {}", m_Model.GetName(), Join(lines, "\n  "));
}

Inputs::Input Inputs::Load(const TensorSpec& spec, const std::string& path) const
{
    OwnedTensor tensor = ReadNpy(path);
    const std::string source = Format("{} holds {}", path, ToString(tensor.GetInfo()));
    const std::string name = Escape(spec.name);
    const auto refuse = [&](const char* detail) {
        Fail("{}: input '{}' expects {}, but {}{}", m_Model.GetName(), name, ToString(spec), source, detail);
    };

    std::vector<std::string> changes;
    if (LacksBatch(tensor.GetShape(), spec))
    {
        tensor.GetInfo().SetShape(AddBatch(tensor.GetShape()));
        changes.emplace_back("added a batch dimension");
    }
    if (spec.hasRank && tensor.GetNumDimensions() != spec.info.GetNumDimensions())
        refuse("");

    TensorInfo info = spec.info;
    info.SetShape(tensor.GetShape());
    if (tensor.GetDataType() == DataType::Float64 && info.GetDataType() == DataType::Float32)
    {
        tensor = ToFloat32(tensor);
        changes.emplace_back("converted float64 to float32");
    }
    else if (IsFloatType(tensor.GetDataType()) && info.IsQuantized())
    {
        const auto [quantized, clipped, hasNan] = Quantize(tensor, info);
        if (hasNan)
            refuse(" with a NaN, which cannot be quantized");
        tensor = quantized;
        changes.push_back(Format("quantized it to {}", DescribeTensor(info)));
        if (clipped > 0)
            changes.push_back(Format("clipped {} of {}", clipped, Count(info.GetNumElements(), "value")));
    }
    else if (std::strcmp(GetStorageName(tensor.GetDataType()), GetStorageName(info.GetDataType())) != 0)
        refuse("");

    if (!changes.empty())
        Tell("note", Format("{}; for input '{}', {}", source, name, Join(changes, "; ")));
    return {info, tensor, source};
}

void Inputs::Resize(const TensorSpec& spec, const std::string& sizes, Input& input) const
{
    const std::optional<TensorShape> shape = ParseSizes(sizes);
    if (!shape || (spec.hasRank && shape->GetNumDimensions() != spec.info.GetNumDimensions()))
        Fail("{}: input '{}' expects {}, but --shape gives {}", m_Model.GetName(), Escape(spec.name), ToString(spec),
             sizes);
    if (input.tensor && *shape != input.info.GetShape())
        Fail("{}: --shape gives {} for input '{}', but {}", m_Model.GetName(), sizes, Escape(spec.name), input.source);
    input.info.SetShape(*shape);
}

void Inputs::RequireFiles() const
{
    for (std::size_t k = 0; k < m_Inputs.size(); ++k)
    {
        const TensorSpec& spec = m_Specs[k];
        if (!m_Inputs[k].tensor)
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
        std::string message = error.what();
        for (std::size_t k = 0; k < m_Inputs.size(); ++k)
        {
            const TensorSpec& spec = m_Specs[k];
            if (m_Inputs[k].tensor && !spec.Declares(m_Inputs[k].info.GetShape()))
                message +=
                    Format("\n  input '{}' expects {}, but {}", Escape(spec.name), ToString(spec), m_Inputs[k].source);
        }
        throw Exception(message);
    }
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
