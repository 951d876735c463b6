#include "readers/onnx/file/Tensors.hpp"

#include "base/File.hpp"
#include "base/Format.hpp"
#include "graph/ir/Constants.hpp"
#include "graph/ir/PackedIntegers.hpp"
#include "readers/Impostors.hpp"

#include <charconv>
#include <cstring>

namespace ulna::onnx
{
namespace
{

struct TensorProto
{
    enum : Message::Field
    {
        Dims = 1,
        Type = 2,
        FloatData = 4,
        Int32Data = 5,
        Int64Data = 7,
        Name = 8,
        RawData = 9,
        DoubleData = 10,
        Uint64Data = 11,
        ExternalData = 13,
        IsExternal = 14,
    };
};

struct SparseTensorProto
{
    enum : Message::Field
    {
        Values = 1,
        Indices = 2,
        Dims = 3,
    };
};

struct StringStringEntryProto
{
    enum : Message::Field
    {
        Key = 1,
        Value = 2,
    };
};

void RequireBytes(const TensorInfo& info, std::uint64_t bytes)
{
    if (bytes != info.GetNumBytes())
        Throw<ParseException>("{} takes {} bytes, but the file has {}", info, info.GetNumBytes(), bytes);
}

/// Every type but float32, float64 and complex64 has one varint for the bits of each element.
ConstantPtr ReadVarints(const Message& tensor, const TensorInfo& info)
{
    const DataType type = info.GetDataType();
    const bool isWideUnsigned = type == DataType::Unsigned32 || type == DataType::Unsigned64;
    const std::vector<std::int64_t> values = tensor.Integers(type == DataType::Signed64 ? TensorProto::Int64Data
                                                             : isWideUnsigned           ? TensorProto::Uint64Data
                                                                                        : TensorProto::Int32Data);
    const std::size_t width = GetDataTypeSize(type);
    std::vector<std::byte> bytes(values.size() * width);
    RequireBytes(info, bytes.size());
    for (std::size_t k = 0; k < values.size(); ++k)
    {
        const std::int64_t value = type == DataType::Boolean && values[k] != 0 ? 1 : values[k];
        std::memcpy(&bytes[k * width], &value, width);
    }
    return MakeConstant(info, bytes.data());
}

/// Returns the flat index in the dense tensor of each of a sparse tensor's values. The file gives either flat indices
/// or coordinates.
std::vector<std::uint64_t> FindPlaces(const Constant& indices, std::uint64_t count, const TensorShape& shape)
{
    const TensorInfo& info = indices.GetInfo();
    const std::uint64_t depth = info.GetNumDimensions() == 1 ? 1 : shape.GetNumDimensions();
    if (info.GetDataType() != DataType::Signed64 || info.GetNumElements() != count * depth)
        Throw<ParseException>("{} cannot be the indices of {} values in {}", info, count, shape);
    const std::shared_ptr<const void> held = indices.Read();
    const auto* next = static_cast<const std::uint64_t*>(held.get());
    std::vector<std::uint64_t> places(count);
    for (std::uint64_t& place : places)
    {
        for (unsigned axis = 0; axis < depth; ++axis, ++next)
        {
            const std::uint64_t size = depth == 1 ? shape.GetNumElements() : shape[axis];
            if (*next >= size)
                Throw<ParseException>("the index {} lies outside {}", static_cast<std::int64_t>(*next), shape);
            place = place * size + *next;
        }
    }
    return places;
}

std::uint64_t ParseCount(std::string_view key, std::string_view text)
{
    std::uint64_t count = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, count);
    if (error != std::errc() || stop != end)
        Throw<ParseException>("the {} of its external data is '{}', which is no count of bytes", key, text);
    return count;
}

/// With its final slash, and empty for a bare name.
std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

} // namespace

TensorShape ReadShape(Span<std::int64_t> sizes)
{
    if (sizes.size() > MaxNumOfTensorDimensions)
        Throw<UnimplementedException>("it has {} axes, and Ulna takes {}", sizes.size(), MaxNumOfTensorDimensions);
    try
    {
        TensorShape shape;
        for (const std::int64_t size : sizes)
            shape.Append(size);
        shape.GetNumElements(); // Refuses a tensor that is too large to count.
        return shape;
    }
    catch (const InvalidArgumentException& error)
    {
        throw ParseException(error.what());
    }
}

TensorReader::TensorReader(platform::Bytes model, std::optional<std::string> path)
    : m_Model(std::move(model)), m_Path(std::move(path))
{}

std::string_view TensorReader::GetName(const Message& tensor) { return tensor.Text(TensorProto::Name); }

std::string_view TensorReader::GetSparseName(const Message& sparse)
{
    return GetName(sparse.Child(SparseTensorProto::Values));
}

FileTensor TensorReader::Read(const Message& tensor)
{
    using enum ElementType;
    const auto type = static_cast<ElementType>(tensor.Integer(TensorProto::Type));
    const auto read = [&]() -> ConstantPtr {
        const TensorShape shape = ReadShape(tensor.Integers(TensorProto::Dims));
        if (const std::optional<DataType> plain = FindDataType(type))
            return ReadElements(tensor, {shape, *plain});
        const unsigned bits = type == Int4 || type == Uint4 ? 4 : type == Int2 || type == Uint2 ? 2 : 0;
        if (bits == 0)
            return nullptr;
        const TensorShape packed = ReadShape({static_cast<std::int64_t>((shape.GetNumElements() * bits + 7) / 8)});
        return MakeUnpackedConstant(ReadElements(tensor, {packed, DataType::Unsigned8}),
                                    {shape, type == Int4 || type == Int2 ? DataType::Signed8 : DataType::Unsigned8},
                                    bits);
    };
    ConstantPtr constant = WithContext([&] { return Format("tensor '{}'", GetName(tensor)); }, read);
    if (constant && constant->GetInfo().GetNumBytes() <= TinyBytes)
        constant = m_Tiny.try_emplace(constant->GetIdentity(), constant).first->second;
    return {type, std::move(constant)};
}

FileTensor TensorReader::ReadSparse(const Message& sparse)
{
    const FileTensor values = Read(sparse.Child(SparseTensorProto::Values));
    if (!values.constant)
        return values;
    const auto read = [&] {
        const TensorInfo& listed = values.constant->GetInfo();
        const TensorInfo info(ReadShape(sparse.Integers(SparseTensorProto::Dims)), listed.GetDataType());
        std::vector<std::uint64_t> places;
        if (listed.GetNumElements() > 0)
        {
            const ConstantPtr indices = Read(sparse.Child(SparseTensorProto::Indices)).constant;
            if (!indices)
                throw ParseException("it has no indices");
            places = FindPlaces(*indices, listed.GetNumElements(), info.GetShape());
        }
        Fingerprint identity;
        identity.Add(values.constant->GetIdentity())
            .Add(info)
            .AddBytes(places.data(), places.size() * sizeof places[0]);
        return MakeGeneratedConstant(info, identity.Get(), [values, info, places](void* memory) {
            const std::size_t width = GetDataTypeSize(info.GetDataType());
            const std::shared_ptr<const void> held = values.constant->Read();
            std::memset(memory, 0, info.GetNumBytes());
            for (std::size_t k = 0; k < places.size(); ++k)
                std::memcpy(static_cast<char*>(memory) + places[k] * width,
                            static_cast<const char*>(held.get()) + k * width, width);
        });
    };
    return {values.type, WithContext([&] { return Format("sparse tensor '{}'", GetSparseName(sparse)); }, read)};
}

ConstantPtr TensorReader::ReadElements(const Message& tensor, const TensorInfo& info)
{
    if (info.GetNumElements() == 0)
        return MakeConstant(info, nullptr);
    if (tensor.Integer(TensorProto::IsExternal) != 0)
        return ReadExternal(tensor, info);
    if (const std::string_view raw = tensor.Text(TensorProto::RawData); !raw.empty())
        return InModel(raw, info);
    const DataType type = info.GetDataType();
    if (type != DataType::Float32 && type != DataType::Float64 && type != DataType::Complex64)
        return ReadVarints(tensor, info);

    const std::vector<std::string_view> runs = type == DataType::Float64
                                                   ? tensor.FixedRuns(TensorProto::DoubleData, sizeof(double))
                                                   : tensor.FixedRuns(TensorProto::FloatData, sizeof(float));
    if (runs.size() == 1)
        return InModel(runs[0], info);
    std::string bytes;
    for (const std::string_view run : runs)
    {
        bytes.resize(bytes.size() + run.size());
        platform::CopyBytes(m_Model, {OffsetOf(run), run.size()}, bytes.data() + bytes.size() - run.size());
    }
    RequireBytes(info, bytes.size());
    return MakeConstant(info, bytes.data());
}

ConstantPtr TensorReader::InModel(std::string_view bytes, const TensorInfo& info) const
{
    RequireBytes(info, bytes.size());
    return MakeModelConstant(info, m_Model, OffsetOf(bytes));
}

std::uint64_t TensorReader::OffsetOf(std::string_view bytes) const
{
    return static_cast<std::uint64_t>(reinterpret_cast<const std::byte*>(bytes.data()) - m_Model.data.get());
}

ConstantPtr TensorReader::ReadExternal(const Message& tensor, const TensorInfo& info)
{
    std::string_view location;
    std::uint64_t offset = 0;
    for (const Message& entry : tensor.Children(TensorProto::ExternalData))
    {
        const std::string_view key = entry.Text(StringStringEntryProto::Key);
        const std::string_view value = entry.Text(StringStringEntryProto::Value);
        if (key == "location")
            location = value;
        else if (key == "offset")
            offset = ParseCount(key, value);
        else if (key == "length")
            RequireBytes(info, ParseCount(key, value));
    }
    const auto read = [&] {
        const auto [known, isNew] = m_ExternalFiles.try_emplace(location);
        if (isNew)
            known->second = OpenExternal(std::string(location));
        const platform::Bytes& file = known->second;
        if (offset > file.size || info.GetNumBytes() > file.size - offset)
        {
            RefuseImpostor(file);
            Throw<ParseException>("it is truncated: it has {} bytes, but the tensor takes {} from byte {}", file.size,
                                  info.GetNumBytes(), offset);
        }
        // Small constants, such as shapes, are read on every compilation.
        const platform::ByteRange range = {offset, info.GetNumBytes()};
        if (range.size < platform::FileImage::PageBytes)
            file.image->Load(range);
        else
            file.image->GetFile()->Sample(range);
        std::array<std::byte, 1024> start = {};
        platform::CopyBytes(file, {offset, std::min<std::uint64_t>(range.size, start.size())}, start.data());
        m_ExternalDigest.AddBytes(start.data(), start.size());
        return MakeModelConstant(info, file, offset, location);
    };
    return WithContext([&] { return Format("external data file '{}'", location); }, read);
}

platform::Bytes TensorReader::OpenExternal(const std::string& location) const
{
    if (!m_Path)
        throw ParseException("a model that is given as bytes has no folder to find it in: load the model by its path");
    if (location.empty() || location.find('\0') != std::string::npos)
        throw ParseException("that is not the name of a file");
    // Refused by its name alone, so that a model cannot even learn whether a file elsewhere exists.
    if (location.starts_with('/') || ('/' + location + '/').find("/../") != std::string::npos)
        throw ParseException("it must lie within the model's folder, and be named from there");

    const std::string folder = FolderOf(*m_Path);
    std::string file;
    try
    {
        file = platform::ResolvePath(folder + location);
    }
    catch (const FileNotFoundException& error)
    {
        Throw<FileNotFoundException>("{}; it is missing, and belongs in the model's folder", error.what());
    }
    // A download cache such as Hugging Face's makes both the model and its data symbolic links into one other folder.
    // That is tried second, because a model that is restored from its bytes need not have a file.
    const bool isWithin = file.starts_with(platform::ResolvePath(folder + '.') + '/') ||
                          file.starts_with(FolderOf(platform::ResolvePath(*m_Path)));
    if (!isWithin)
        throw ParseException("it must lie within the model's folder, but a link leads out of that");
    return platform::LoadFileStart(file);
}

} // namespace ulna::onnx
