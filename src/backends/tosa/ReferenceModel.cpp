// The reference model reads a JSON description that names the graph's file and one .npy file for each tensor.
#include "ReferenceModel.hpp"

#include "Serialize.hpp"
#include "System.hpp"

#include <ulna/Exceptions.hpp>

#include <cstring>

namespace ulna::tosa
{
namespace
{

constexpr std::string_view NpyMagic("\x93NUMPY\x01\x00", 8);
constexpr std::size_t NpyPreamble = NpyMagic.size() + 2; // Then comes the header's length.

std::string DescribeType(DataType type)
{
    switch (type)
    {
        case DataType::Boolean: return "'|b1'";
        case DataType::Signed8: return "'|i1'";
        case DataType::Signed32: return "'<i4'";
        default: return "'<f4'";
    }
}

std::string ToNpy(const Tensor& tensor)
{
    std::string header = "{'descr': " + DescribeType(tensor.GetDataType()) + ", 'fortran_order': False, 'shape': (";
    for (const unsigned size : tensor.GetShape())
        header += std::to_string(size) + ","; // It would take a space after the last comma for a size.
    header += "), }\n";
    std::string file(NpyMagic);
    file += {static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
    return (file + header).append(static_cast<const char*>(tensor.GetMemoryArea()), tensor.GetNumBytes());
}

/// The file must hold just such a tensor.
void FromNpy(const std::string& file, const Tensor& tensor)
{
    const TensorInfo& info = tensor.GetInfo();
    if (file.starts_with(NpyMagic) && file.size() >= NpyPreamble)
    {
        const auto byte = [&](std::size_t at) { return std::size_t{static_cast<std::uint8_t>(file[at])}; };
        const std::size_t start = NpyPreamble + byte(NpyMagic.size()) + 256 * byte(NpyMagic.size() + 1);
        if (file.size() == start + info.GetNumBytes() && file.find(DescribeType(info.GetDataType())) < start)
        {
            std::memcpy(tensor.GetMemoryArea(), file.data() + start, info.GetNumBytes());
            return;
        }
    }
    throw RuntimeException("it wrote an output that is not " + ToString(info));
}

/// "ifm" or "ofm" members of the description.
std::string DescribeTensors(const std::string& side, std::size_t count, std::string (*nameOf)(std::size_t))
{
    const auto list = [&](const char* member, const char* extension) {
        std::string text = ", \"" + side + member + "\": [";
        for (std::size_t k = 0; k < count; ++k)
            text += (k > 0 ? ", \"" : "\"") + nameOf(k) + extension + "\"";
        return text + "]";
    };
    return list("_name", "") + list("_file", ".npy");
}

/// The start of the log, where the cause is.
std::string Excerpt(const std::string& log)
{
    constexpr unsigned maxLines = 6;
    constexpr std::size_t maxWidth = 300;
    std::string excerpt;
    std::size_t start = 0;
    for (unsigned line = 0; line < maxLines && start < log.size(); ++line)
    {
        const std::size_t end = std::min(log.find('\n', start), log.size());
        excerpt += "\n  " + log.substr(start, std::min(end - start, maxWidth));
        start = end + 1;
    }
    return excerpt;
}

} // namespace

void ReferenceModel::Run(const std::string& file, Span<OwnedTensor> inputs, Span<OwnedTensor> outputs) const
{
    const PrivateFolder folder;
    WriteFile(folder / "graph.tosa", file);
    for (std::size_t k = 0; k < inputs.size(); ++k)
        WriteFile(folder / InputName(k) + ".npy", ToNpy(inputs[k]));
    WriteFile(folder / "desc.json", R"({"tosa_file": "graph.tosa")" + DescribeTensors("ifm", inputs.size(), InputName) +
                                        DescribeTensors("ofm", outputs.size(), OutputName) + "}\n");

    // Its signal handlers would start a debugger for a backtrace.
    const std::vector<std::string> settings = {"OMP_NUM_THREADS=" + std::to_string(threads), "FUNC_NO_SIG_HANDLERS=1"};
    const std::string failure = RunProgram({executable, "--test_desc", folder / "desc.json"}, settings, folder / "log");
    if (!failure.empty())
        throw RuntimeException("the TOSA reference model " + executable + " " + failure +
                               Excerpt(ReadFile(folder / "log")));

    try
    {
        for (std::size_t k = 0; k < outputs.size(); ++k)
            FromNpy(ReadFile(folder / OutputName(k) + ".npy"), outputs[k]);
    }
    catch (RuntimeException& error)
    {
        error.AddContext("the TOSA reference model " + executable + " gave no result");
        throw;
    }
}

} // namespace ulna::tosa
