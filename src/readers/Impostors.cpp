#include "readers/Impostors.hpp"

#include "base/Format.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

struct Signature
{
    std::string_view bytes;
    const char* what;
    const char* remedy;
    std::size_t offset = 0;
};

constexpr const char* Unpack = "unpack it first";
constexpr const char* Convert = "convert it to TFLite or ONNX";
constexpr const char* UnpackOrConvert =
    "unpack it first or, if it is a PyTorch or Keras file, convert it to TFLite or ONNX";

constexpr auto Signatures = std::to_array<Signature>({
    {"version https://git-lfs", "a Git LFS pointer", "run 'git lfs pull'"},
    {"/annex/objects/", "a git-annex pointer", "run 'git annex get'"},
    {"\x1F\x8B", "a gzip archive", Unpack},
    {"PK\3\4", "a zip archive", UnpackOrConvert},
    {"PK\5\6", "an empty zip archive", "download it again"},
    {.bytes = "PK\3\4", .what = "a zip archive", .remedy = Unpack, .offset = 2}, // MediaPipe pads its bundles.
    {"\xFD\x37zXZ", "an xz archive", Unpack},
    {"BZh", "a bzip2 archive", Unpack},
    {"\x28\xB5\x2F\xFD", "a Zstandard archive", Unpack},
    {.bytes = "ustar", .what = "a tar archive", .remedy = Unpack, .offset = 257},
    {"\x89HDF", "an HDF5 file", Convert},
    {"GGUF", "a GGUF file", Convert},
    {.bytes = "ORTM",
     .what = "a file in ONNX Runtime's own format",
     .remedy = "use the .onnx file that it was made from",
     .offset = 4},
    {"\x93NUMPY", "a NumPy array", "it may be an input"},
});

/// As a server sends with an error, a sign-in form, or a page about the file.
bool IsWebPage(std::string_view text)
{
    const std::size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF"); // The last three are a byte order mark.
    return first != std::string_view::npos && text[first] == '<' && text.find('>') != std::string_view::npos;
}

} // namespace

void RefuseImpostor(const platform::Bytes& file)
{
    constexpr std::uint64_t headBytes = 4096;
    const std::string_view head(reinterpret_cast<const char*>(file.data.get()), std::min(file.size, headBytes));
    if (head.empty())
        throw ParseException("the file is empty");
    for (const auto& [bytes, what, remedy, offset] : Signatures)
    {
        if (offset < head.size() && head.substr(offset).starts_with(bytes))
            Throw<ParseException>("this is {}, not a model: {}", what, remedy);
    }
    if (IsWebPage(head))
        throw ParseException("this is an HTML page or XML, not a model: download the file itself, by its raw link");
}

} // namespace ulna
