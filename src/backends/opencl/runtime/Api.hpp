// Loads OpenCL's functions at run time, so that the plug-in can load, and report the problem, on a machine with no
// OpenCL library.
#pragma once

#include <CL/cl.h>

#include <memory>
#include <type_traits>

namespace ulna::opencl
{

// clang-format off
#define ULNA_OPENCL_FUNCTIONS(X) \
    X(BuildProgram) X(CreateBuffer) X(CreateCommandQueue) X(CreateContext) X(CreateKernel) X(CreateProgramWithBinary) \
    X(CreateProgramWithSource) X(EnqueueMapBuffer) X(EnqueueNDRangeKernel) X(EnqueueReadBuffer) \
    X(EnqueueUnmapMemObject) X(EnqueueWriteBuffer) X(Finish) X(Flush) X(GetDeviceIDs) X(GetDeviceInfo) \
    X(GetEventProfilingInfo) X(GetKernelWorkGroupInfo) X(GetPlatformIDs) X(GetPlatformInfo) X(GetProgramBuildInfo) \
    X(GetProgramInfo) X(ReleaseCommandQueue) X(ReleaseEvent) X(ReleaseKernel) X(ReleaseMemObject) X(ReleaseProgram) \
    X(SetKernelArg) X(WaitForEvents)
// clang-format on

struct Api
{
#define ULNA_POINTER(Name) decltype(&::cl##Name) Name;
    ULNA_OPENCL_FUNCTIONS(ULNA_POINTER)
#undef ULNA_POINTER
};

/// Opens the library on the first call. Throws RuntimeException, with the reason, if there is none.
const Api& Cl();

/// Throws RuntimeException, which names the function and the status, unless that is CL_SUCCESS.
void Check(cl_int status, const char* function);

/// Calls a function that returns its status, and checks that: ULNA_CL(Finish, queue).
#define ULNA_CL(Name, ...) ::ulna::opencl::Check(::ulna::opencl::Cl().Name(__VA_ARGS__), "cl" #Name)

/// The same for a function that returns an object, and its status through a last parameter, which is left out here.
#define ULNA_CL_MAKE(Name, ...) ::ulna::opencl::Make("cl" #Name, ::ulna::opencl::Cl().Name, __VA_ARGS__)

template <typename Function, typename... Args>
auto Make(const char* name, Function function, Args... args)
{
    cl_int status = CL_SUCCESS;
    const auto object = function(args..., &status);
    Check(status, name);
    return object;
}

/// A release fails only for an invalid object, and a destructor could tell no one, so these statuses are dropped.
struct Releaser
{
    void operator()(cl_command_queue queue) const { Cl().ReleaseCommandQueue(queue); }
    void operator()(cl_event event) const { Cl().ReleaseEvent(event); }
    void operator()(cl_kernel kernel) const { Cl().ReleaseKernel(kernel); }
    void operator()(cl_mem buffer) const { Cl().ReleaseMemObject(buffer); }
    void operator()(cl_program program) const { Cl().ReleaseProgram(program); }
};

template <typename Object>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, Releaser>;

} // namespace ulna::opencl
