// The reference model reads a JSON description that names the graph's file and one .npy file for each tensor.
#include "ReferenceModel.hpp"

#include "Serialize.hpp"
#include "System.hpp"

#include <ulna/Exceptions.hpp>
#include <ulna/Npy.hpp>

#include <cstring>

namespace ulna::tosa
{
namespace
{

std::string ToNpy(const Tensor& tensor)
{
    return EncodeNpyHeader(tensor.GetInfo())
        .append(static_cast<const char*>(tensor.GetMemoryArea()), tensor.GetNumBytes());
}

/// Copies the file's array into `tensor`, whose element type and size it must have.
void FromNpy(const std::string& file, const Tensor& tensor)
{
    const OwnedTensor array = DecodeNpy(file);
    if (std::strcmp(GetStorageName(array.GetDataType()), GetStorageName(tensor.GetDataType())) != 0 ||
        array.GetNumBytes() != tensor.GetNumBytes())
        throw RuntimeException("it wrote an output that is not " + ToString(tensor.GetInfo()) + " but " +
                               ToString(array.GetInfo()));
    std::memcpy(tensor.GetMemoryArea(), array.GetMemoryArea(), tensor.GetNumBytes());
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
    catch (const Exception& error)
    {
        throw RuntimeException("the TOSA reference model " + executable + " gave no result: " + error.what());
    }
}

} // namespace ulna::tosa
