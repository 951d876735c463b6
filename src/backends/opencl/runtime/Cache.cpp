#include "runtime/Cache.hpp"

#include "Text.hpp"

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include <unistd.h>

namespace ulna::opencl
{
namespace
{

namespace fs = std::filesystem;

const char* GetBuildFlags(const Device& device)
{
    return device.DividesExactly() ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt -DEXACT_DIVISION"
                                   : "-cl-std=CL1.2 -w";
}

cl_int Build(const Device& device, cl_program program)
{
    cl_device_id id = device.GetId();
    return Cl().BuildProgram(program, 1, &id, GetBuildFlags(device), nullptr, nullptr);
}

Owned<cl_program> Compile(const Device& device, const std::string& source)
{
    const char* text = source.c_str();
    Owned<cl_program> program(ULNA_CL_MAKE(CreateProgramWithSource, device.GetContext(), 1U, &text, nullptr));
    const cl_int status = Build(device, program.get());
    if (status == CL_BUILD_PROGRAM_FAILURE)
    {
        std::size_t size = 0;
        ULNA_CL(GetProgramBuildInfo, program.get(), device.GetId(), CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
        std::string log(size + 1, '\0');
        ULNA_CL(GetProgramBuildInfo, program.get(), device.GetId(), CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
        throw RuntimeException(Format("the driver of {} cannot compile a kernel:\n{}", device.GetName(), log.c_str()));
    }
    Check(status, "clBuildProgram");
    return program;
}

/// Returns null if the driver refuses the binary for any reason. The caller then compiles from source.
Owned<cl_program> Restore(const Device& device, std::string_view binary)
{
    cl_device_id id = device.GetId();
    const std::size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    cl_int status = CL_SUCCESS;
    Owned<cl_program> program(
        Cl().CreateProgramWithBinary(device.GetContext(), 1, &id, &size, &bytes, nullptr, &status));
    return status == CL_SUCCESS && Build(device, program.get()) == CL_SUCCESS ? std::move(program) : nullptr;
}

/// Empty if the driver keeps none.
std::string GetBinary(cl_program program)
{
    std::size_t size = 0;
    ULNA_CL(GetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
    std::string binary(size, '\0');
    char* bytes = binary.data();
    if (size > 0)
        ULNA_CL(GetProgramInfo, program, CL_PROGRAM_BINARIES, sizeof bytes, static_cast<void*>(&bytes), nullptr);
    return binary;
}

/// A cache file holds the whole key, the binary, and the binary's digest. Drivers trust the binaries that they are
/// given, so damage must be detected here.
std::string_view FindBinary(std::string_view file, std::string_view key)
{
    const std::size_t digestSize = Digest({}).size();
    if (!file.starts_with(key) || file.size() < key.size() + digestSize)
        return {};
    const std::string_view binary = file.substr(key.size(), file.size() - key.size() - digestSize);
    return file.ends_with(Digest(binary)) ? binary : std::string_view();
}

Owned<cl_program> RestoreOrCompile(const Device& device, const std::string& source, const std::string& folder)
{
    const std::string key = Format("Ulna {}\n{}{}\n{}\n{}", ULNA_VERSION, device.GetIdentity(), GetBuildFlags(device),
                                   source.size(), source);
    const std::string path = Format("{}/{}.program", folder, Digest(key));
    const std::string file = ReadCacheFile(path);
    if (const std::string_view binary = FindBinary(file, key); !binary.empty())
    {
        if (Owned<cl_program> program = Restore(device, binary))
            return program;
    }
    Owned<cl_program> program = Compile(device, source);
    if (const std::string binary = GetBinary(program.get()); !binary.empty())
        WriteCacheFile(path, key + binary + Digest(binary));
    return program;
}

} // namespace

std::string ReadCacheFile(const std::string& path)
{
    std::error_code error;
    std::ostringstream content;
    if (fs::is_regular_file(path, error))
        content << std::ifstream(path, std::ios::binary).rdbuf();
    return std::move(content).str();
}

void WriteCacheFile(const std::string& path, const std::string& content)
{
    std::error_code error;
    // A rename would replace a device such as /dev/null as readily as a file.
    if (fs::exists(path, error) && !fs::is_regular_file(path, error))
        return;
    fs::create_directories(fs::path(path).parent_path(), error);
    std::string temporary = path + ".XXXXXX";
    const int descriptor = mkstemp(temporary.data());
    if (descriptor < 0)
        return;
    const bool isWhole = write(descriptor, content.data(), content.size()) == static_cast<ssize_t>(content.size());
    if (close(descriptor) != 0 || !isWhole || rename(temporary.c_str(), path.c_str()) != 0)
        unlink(temporary.c_str());
}

cl_program GetProgram(const Device& device, const std::string& source, const std::string& folder)
{
    struct Entry
    {
        std::mutex building;
        Owned<cl_program> program;
    };
    static std::mutex mutex;
    // Never destroyed, for the same reason as a Device.
    static auto* const entries = new std::map<std::tuple<std::size_t, std::string, std::string>, Entry>;

    std::unique_lock lookup(mutex);
    Entry& entry = (*entries)[{device.GetIndex(), folder, source}];
    lookup.unlock();
    const std::scoped_lock lock(entry.building);
    if (!entry.program)
        entry.program = folder.empty() ? Compile(device, source) : RestoreOrCompile(device, source, folder);
    return entry.program.get();
}

} // namespace ulna::opencl
