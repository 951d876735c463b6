#include <ulna/Model.hpp>

#include "base/Fork.hpp"
#include "base/Format.hpp"
#include "readers/Impostors.hpp"
#include "readers/armnn/Reader.hpp"
#include "readers/onnx/Reader.hpp"
#include "readers/tflite/Reader.hpp"
#include "runtime/ModelState.hpp"
#include "runtime/cache/WeightCache.hpp"

#include <algorithm>
#include <cstring>

namespace ulna
{
namespace
{

std::unique_ptr<const FrontEnd> Parse(const platform::Bytes& file, const std::optional<std::string>& path)
{
    if (tflite::Recognise(file))
        return tflite::Read(file);
    if (armnn_file::Recognise(file))
        return armnn_file::Read(file);
    if (onnx::Recognise(file))
        return onnx::Read(file, path);
    RefuseImpostor(file);
    if (file.size < 8)
        Throw<ParseException>("the file has only {} bytes: it is truncated, or not a model", file.size);
    throw ParseException("this is not a TFLite model, which has TFL3 at byte 4, nor an ONNX one, which starts with its "
                         "version, nor an .armnn file");
}

/// What need not be read before a plan does. For a file that is no model, the first page tells all.
std::vector<platform::ByteRange> FindWeights(platform::FileImage& file)
{
    const platform::Bytes start = {{std::shared_ptr<void>(), file.GetData()}, file.GetSize()};
    if (tflite::Recognise(start))
        return tflite::FindWeights(file);
    if (armnn_file::Recognise(start))
        return armnn_file::FindWeights(file);
    if (onnx::Recognise(start))
        return onnx::FindWeights(file);
    return {{0, file.GetSize()}};
}

template <typename GetBytes>
Model Make(const std::string& name, const std::optional<std::string>& path, const Limits& limits,
           const GetBytes& getBytes)
{
    const DelayForks delay;
    const auto account = std::make_shared<budget::Account>(limits);
    const budget::Scope scope(&account);
    const auto read = [&] {
        const platform::Bytes file = getBytes();
        ModelState state = {.name = name, .frontEnd = Parse(file, path), .account = account, .file = file};
        std::vector<platform::Bytes> files = onnx::GetExternalFiles(*state.frontEnd);
        files.insert(files.begin(), file);
        state.cache = std::make_shared<WeightCache>(std::move(files));
        return state;
    };
    return ModelState::Wrap(WithContext([&] { return name; }, read));
}

void RequireBytes(const void* bytes, std::size_t size)
{
    if (!bytes && size > 0)
        throw InvalidArgumentException("the pointer to its bytes is null");
}

platform::Bytes CopyFromCaller(const void* bytes, std::size_t size)
{
    RequireBytes(bytes, size);
    const auto memory = std::static_pointer_cast<std::byte>(platform::Allocate(size));
    if (size > 0)
        std::memcpy(memory.get(), bytes, size);
    return {memory, size};
}

platform::Bytes BorrowFromCaller(const void* bytes, std::size_t size, const std::shared_ptr<const void>& owner)
{
    RequireBytes(bytes, size);
    platform::Bytes file = {{owner, static_cast<const std::byte*>(bytes)}, size};
    // FlatBuffers reads its 32-bit offsets in place. Every other value is copied out if it is misaligned.
    constexpr std::uintptr_t alignment = 4;
    if (const std::uintptr_t excess = reinterpret_cast<std::uintptr_t>(bytes) % alignment;
        excess != 0 && (tflite::Recognise(file) || armnn_file::Recognise(file)))
        Throw<InvalidArgumentException>("{} model that is read in place must start at a multiple of {} bytes, but "
                                        "its address is {} past one: align it, or copy it with Model::FromBytes()",
                                        tflite::Recognise(file) ? "a TFLite" : "an .armnn", alignment, excess);
    return file;
}

} // namespace

bool TensorSpec::Declares(const TensorShape& shape) const
{
    bool fits = shape.GetNumDimensions() == info.GetNumDimensions();
    for (unsigned axis = 0; fits && axis < shape.GetNumDimensions(); ++axis)
        fits = IsOpen(axis) || (resizableAxes >> axis & 1) != 0 || shape[axis] == info.GetShape()[axis];
    return fits || !hasRank;
}

std::string ToString(const TensorSpec& spec)
{
    std::vector<std::string> sizes(spec.info.GetNumDimensions());
    for (unsigned axis = 0; axis < sizes.size(); ++axis)
        sizes[axis] = spec.IsOpen(axis) ? spec.dimensionNames[axis] : std::to_string(spec.info.GetShape()[axis]);
    return Format("{} [{}]", spec.info.GetDataType(), spec.hasRank ? Join(sizes, ",") : "...");
}

Model Model::Load(const std::string& path, const Limits& limits)
{
    return Make(path, path, limits, [&] { return platform::LoadFile(path, FindWeights); });
}

Model Model::FromBytes(const void* bytes, std::size_t size, const std::string& name, const Limits& limits)
{
    return Make(name, std::nullopt, limits, [&] { return CopyFromCaller(bytes, size); });
}

Model Model::FromBorrowedBytes(const void* bytes, std::size_t size, const std::shared_ptr<const void>& owner,
                               const std::string& name, const Limits& limits)
{
    return Make(name, std::nullopt, limits, [&] { return BorrowFromCaller(bytes, size, owner); });
}

Model internal::RestoreModel(const void* bytes, std::size_t size, const std::shared_ptr<const void>& owner,
                             const std::string& path, const Limits& limits)
{
    return Make(path, path, limits, [&] { return BorrowFromCaller(bytes, size, owner); });
}

const std::string& Model::GetName() const { return m_State->name; }

std::vector<std::string> Model::GetSignatures() const
{
    const std::vector<Entry>& entries = m_State->frontEnd->GetProgram().entries;
    std::vector<std::string> keys;
    for (std::size_t k = 1; k < entries.size(); ++k)
        keys.push_back(entries[k].signature);
    return keys;
}

void RequireSupported(const Model& model)
{
    constexpr std::size_t maxPlaces = 3;
    std::vector<std::string> lines;
    for (const auto& [name, layers] : model.GetUnsupportedOperators())
    {
        const std::size_t shown = std::min(layers.size(), maxPlaces);
        lines.push_back(Format("{}, at '{}'{}", name, Join(Span<std::string>(layers.data(), shown), "', '"),
                               shown < layers.size() ? Format(" and {} more", layers.size() - shown) : ""));
    }
    if (!lines.empty())
        Throw<UnimplementedException>("{}: Ulna does not support {} that this model uses:\n  {}", model.GetName(),
                                      lines.size() == 1 ? "an operator" : Format("{} operators", lines.size()),
                                      Join(lines, "\n  "));
}

const Entry& FindEntry(const Model& model, std::string_view signature)
{
    for (const Entry& entry : ModelState::Of(model).frontEnd->GetProgram().entries)
    {
        if (entry.signature == signature)
            return entry;
    }
    const std::vector<std::string> keys = model.GetSignatures();
    Throw<InvalidArgumentException>("{}: there is no signature '{}'; it has {}", model.GetName(), signature,
                                    keys.empty() ? "none" : Format("'{}'", Join(keys, "', '")));
}

const std::vector<TensorSpec>& Model::GetInputs(std::string_view signature) const
{
    return FindEntry(*this, signature).inputs;
}

const std::vector<TensorSpec>& Model::GetOutputs(std::string_view signature) const
{
    return FindEntry(*this, signature).outputs;
}

const std::vector<UnsupportedOperator>& Model::GetUnsupportedOperators() const
{
    return m_State->frontEnd->GetUnsupported();
}

Metadata Model::ReadMetadata(std::string_view signature) const
{
    const Entry& entry = FindEntry(*this, signature);
    const budget::Scope scope(&m_State->account);
    Metadata metadata = WithContext([&] { return GetName() + ": its metadata"; },
                                    [&] { return m_State->frontEnd->ReadMetadata(entry); });
    metadata.inputs.resize(entry.inputs.size());
    metadata.outputs.resize(entry.outputs.size());
    return metadata;
}

std::string Model::ReadPackedFile(std::string_view name) const
{
    const budget::Scope scope(&m_State->account);
    std::optional<std::string> content =
        WithContext([&] { return GetName(); }, [&] { return m_State->frontEnd->ReadPackedFile(name); });
    if (!content)
        Throw<InvalidArgumentException>("{}: it has no packed file '{}'", GetName(), name);
    return std::move(*content);
}

} // namespace ulna
