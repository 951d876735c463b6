#include "runtime/Api.hpp"

#include "Text.hpp"

#include <cstdlib>

#include <dlfcn.h>

namespace ulna::opencl
{
namespace
{

void* OpenLibrary()
{
    const char* named = std::getenv("ULNA_OPENCL_LIBRARY");
    // One that the program has linked or preloaded, as oclgrind does, comes before the system's.
    if (!named && dlsym(RTLD_DEFAULT, "clGetPlatformIDs"))
        return RTLD_DEFAULT;
    void* library = dlopen(named ? named : "libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library)
        return library;
    const std::string reason = dlerror();
    // Android, and some board vendors' packages of the Mali driver, have only the name without a version.
    library = named ? nullptr : dlopen("libOpenCL.so", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        throw RuntimeException(Format("there is no OpenCL library ({})", reason));
    return library;
}

Api Load()
{
    void* library = OpenLibrary();
    const auto find = [library](const char* name) {
        void* function = dlsym(library, name);
        if (!function)
            throw RuntimeException(Format("the OpenCL library has no {}", name));
        return function;
    };
    Api api = {};
#define ULNA_FIND(Name) api.Name = reinterpret_cast<decltype(api.Name)>(find("cl" #Name));
    ULNA_OPENCL_FUNCTIONS(ULNA_FIND)
#undef ULNA_FIND
    return api;
}

/// Explains the statuses that a user can act on. The rest are reported by their numbers, which CL/cl.h defines.
const char* Explain(cl_int status)
{
    switch (status)
    {
        case CL_DEVICE_NOT_AVAILABLE: return " (the device is not available)";
        case CL_MEM_OBJECT_ALLOCATION_FAILURE: return " (the device is out of memory)";
        case CL_OUT_OF_RESOURCES: return " (the device is out of resources)";
        case CL_OUT_OF_HOST_MEMORY: return " (the driver is out of host memory)";
        case CL_INVALID_BUFFER_SIZE: return " (the device has no buffers of that size)";
        default: return "";
    }
}

} // namespace

const Api& Cl()
{
    static const Api api = Load();
    return api;
}

void Check(cl_int status, const char* function)
{
    if (status != CL_SUCCESS)
        throw RuntimeException(Format("{} failed with OpenCL status {}{}", function, status, Explain(status)));
}

} // namespace ulna::opencl
