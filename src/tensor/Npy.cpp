#include <ulna/Npy.hpp>

#include "base/Format.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

namespace ulna
{
namespace
{

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view NpyMagic = "\x93NUMPY";

struct TypeCode
{
    std::string_view code;
    DataType type;
};

/// NumPy has no bfloat16: the ml_dtypes package saves it as two opaque bytes.
constexpr auto TypeCodes = std::to_array<TypeCode>({
    {"b1", DataType::Boolean},
    {"i1", DataType::Signed8},
    {"i2", DataType::Signed16},
    {"i4", DataType::Signed32},
    {"i8", DataType::Signed64},
    {"u1", DataType::Unsigned8},
    {"u2", DataType::Unsigned16},
    {"u4", DataType::Unsigned32},
    {"u8", DataType::Unsigned64},
    {"f2", DataType::Float16},
    {"f4", DataType::Float32},
    {"f8", DataType::Float64},
    {"c8", DataType::Complex64},
    {"V2", DataType::BFloat16},
});

struct NpyHeader
{
    TensorInfo info;
    bool isBigEndian = false;
    bool isFortran = false;
};

/// Reads the Python dictionary that heads a file: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }
class HeaderParser
{
public:
    explicit HeaderParser(std::string_view text) : m_Rest(text) {}

    NpyHeader Parse()
    {
        std::optional<std::string_view> descr;
        std::optional<bool> isFortran;
        std::optional<TensorShape> shape;
        Expect("{");
        while (!Accept("}"))
        {
            const std::string_view key = ReadString();
            Expect(":");
            if (key == "descr")
                descr = ReadDescr();
            else if (key == "fortran_order")
                isFortran = ReadBool();
            else if (key == "shape")
                shape = ReadShape();
            else
                Throw<ParseException>("its .npy header is damaged: it has the unknown key '{}'", key.substr(0, 20));
            Accept(",");
        }
        if (!descr || !isFortran || !shape)
            Throw<ParseException>("its .npy header is damaged: it needs 'descr', 'fortran_order' and 'shape'");
        return {TensorInfo(*shape, FindType(*descr)), descr->starts_with('>'), *isFortran};
    }

private:
    static DataType FindType(std::string_view descr)
    {
        const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
        const auto found = std::ranges::find(TypeCodes, code, &TypeCode::code);
        if (found == TypeCodes.end())
            Throw<ParseException>("it holds NumPy's type '{}', which no model takes: convert the array with astype()",
                                  descr.substr(0, 20));
        return found->type;
    }

    bool Accept(std::string_view token)
    {
        m_Rest.remove_prefix(std::min(m_Rest.find_first_not_of(" \t\r\n"), m_Rest.size()));
        const bool found = m_Rest.starts_with(token);
        m_Rest.remove_prefix(found ? token.size() : 0);
        return found;
    }

    [[noreturn]] void FailExpecting(std::string_view what) const
    {
        Throw<ParseException>("its .npy header is damaged: expected {} at '{}'", what,
                              m_Rest.substr(0, std::min<std::size_t>(m_Rest.find('\0'), 20)));
    }

    void Expect(std::string_view token)
    {
        if (!Accept(token))
            FailExpecting(token);
    }

    std::string_view ReadString()
    {
        const std::size_t end = Accept("'") ? m_Rest.find('\'') : Accept("\"") ? m_Rest.find('"') : m_Rest.npos;
        const std::string_view text = m_Rest.substr(0, end);
        if (end == m_Rest.npos || text.find('\0') != text.npos)
            FailExpecting("a quoted word");
        m_Rest.remove_prefix(end + 1);
        return text;
    }

    std::string_view ReadDescr()
    {
        if (Accept("["))
            Throw<ParseException>("it holds records with named fields, which no model takes: save one field");
        return ReadString();
    }

    bool ReadBool()
    {
        if (Accept("True"))
            return true;
        if (!Accept("False"))
            FailExpecting("True or False");
        return false;
    }

    TensorShape ReadShape()
    {
        TensorShape shape;
        Expect("(");
        while (!Accept(")"))
        {
            unsigned size = 0;
            const auto [end, error] = std::from_chars(m_Rest.data(), m_Rest.data() + m_Rest.size(), size);
            if (error != std::errc())
                FailExpecting("a size below 2^32");
            m_Rest.remove_prefix(static_cast<std::size_t>(end - m_Rest.data()));
            shape.Append(size);
            Accept("L"); // Python 2 wrote this after a long integer.
            if (!Accept(","))
            {
                Expect(")");
                break;
            }
        }
        return shape;
    }

    std::string_view m_Rest;
};

/// Removes the header from `file`, which leaves the elements.
NpyHeader TakeHeader(std::string_view& file)
{
    const auto take = [&](std::size_t count) {
        if (file.size() < count)
            Throw<ParseException>("the file is truncated: it ends inside its .npy header");
        const std::string_view taken = file.substr(0, count);
        file.remove_prefix(count);
        return taken;
    };
    if (!NpyMagic.starts_with(file.substr(0, NpyMagic.size())))
        Throw<ParseException>("this is not a .npy file");
    take(NpyMagic.size());
    const auto version = static_cast<unsigned char>(take(2)[0]);
    if (version < 1 || version > 3)
        Throw<ParseException>("it has version {} of the .npy format, but Ulna reads versions 1 to 3", version);
    std::uint32_t length = 0;
    const std::string_view lengthBytes = take(version == 1 ? 2 : 4);
    std::memcpy(&length, lengthBytes.data(), lengthBytes.size());
    return HeaderParser(take(length)).Parse();
}

void CopyFromColumnMajor(const char* source, const Tensor& tensor)
{
    const TensorShape& shape = tensor.GetShape();
    const unsigned size = GetDataTypeSize(tensor.GetDataType());
    const std::uint64_t count = tensor.GetNumElements();
    for (std::uint64_t from = 0; from < count; ++from)
    {
        std::uint64_t to = 0;
        std::uint64_t rest = from;
        for (const unsigned extent : shape)
        {
            to = to * extent + rest % extent;
            rest /= extent;
        }
        std::memcpy(static_cast<char*>(tensor.GetMemoryArea()) + to * size, source + from * size, size);
    }
}

void SwapBytes(const Tensor& tensor)
{
    const DataType type = tensor.GetDataType();
    const unsigned size = type == DataType::Complex64 ? sizeof(float) : GetDataTypeSize(type);
    char* word = static_cast<char*>(tensor.GetMemoryArea());
    for (const char* end = word + tensor.GetNumBytes(); word != end; word += size)
        std::reverse(word, word + size);
}

} // namespace

OwnedTensor DecodeNpy(std::string_view file)
{
    const NpyHeader header = TakeHeader(file);
    if (const std::uint64_t bytes = header.info.GetNumBytes(); file.size() != bytes)
        Throw<ParseException>("the file is {}: {} takes {} bytes, but its header is followed by {}",
                              file.size() < bytes ? "truncated" : "damaged, or holds several arrays",
                              ToString(header.info), bytes, file.size());
    OwnedTensor tensor(header.info);
    if (header.isFortran)
        CopyFromColumnMajor(file.data(), tensor);
    else
        std::memcpy(tensor.GetMemoryArea(), file.data(), file.size());
    if (header.isBigEndian)
        SwapBytes(tensor);
    return tensor;
}

std::string EncodeNpyHeader(const TensorInfo& info)
{
    const std::string_view storage = GetStorageName(info.GetDataType());
    const auto found =
        std::ranges::find(TypeCodes, storage, [](const TypeCode& row) { return GetStorageName(row.type); });
    if (found == TypeCodes.end())
        Throw<InvalidArgumentException>("a .npy file cannot hold {}", storage);
    // As Python writes a tuple.
    std::string sizes;
    for (const unsigned size : info.GetShape())
        sizes += Format("{}{}", sizes.empty() ? "" : ", ", size);
    sizes += info.GetNumDimensions() == 1 ? "," : "";
    std::string text = Format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                              GetDataTypeSize(found->type) == 1 ? '|' : '<', found->code, sizes);
    // The format pads the header so that the elements start at a multiple of 64 bytes.
    constexpr std::size_t preamble = NpyMagic.size() + 4;
    text.append(63 - (preamble + text.size()) % 64, ' ').push_back('\n');
    const std::array<char, 4> versionAndLength = {1, 0, static_cast<char>(text.size() & 0xFF),
                                                  static_cast<char>(text.size() >> 8)};
    return std::string(NpyMagic).append(versionAndLength.data(), versionAndLength.size()) + text;
}

} // namespace ulna
