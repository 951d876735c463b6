#include "runtime/Device.hpp"

#include "Text.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <deque>

namespace ulna::opencl
{
namespace
{

/// What the ICD loader says when no driver is installed.
constexpr cl_int PlatformNotFound = -1001;

template <typename T>
T Ask(cl_device_id device, cl_device_info property)
{
    T value = {};
    ULNA_CL(GetDeviceInfo, device, property, sizeof value, &value, nullptr);
    return value;
}

template <typename Function, typename Object>
std::string AskText(Function function, const char* name, Object object, cl_uint property)
{
    std::size_t size = 0;
    Check(function(object, property, 0, nullptr, &size), name);
    std::string text(size + 1, '\0');
    Check(function(object, property, size, text.data(), nullptr), name);
    return text.c_str();
}

std::string AskText(cl_device_id device, cl_device_info property)
{
    return AskText(Cl().GetDeviceInfo, "clGetDeviceInfo", device, property);
}

std::string AskText(cl_platform_id platform, cl_platform_info property)
{
    return AskText(Cl().GetPlatformInfo, "clGetPlatformInfo", platform, property);
}

std::string FindUnsupportedReason(cl_device_id device)
{
    if (!Ask<cl_bool>(device, CL_DEVICE_AVAILABLE))
        return "it is not available";
    if (!Ask<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE))
        return "it has no compiler";
    if (const std::string version = AskText(device, CL_DEVICE_VERSION);
        version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1"))
        return "it is older than OpenCL 1.2";
    if (AskText(device, CL_DEVICE_PROFILE) != "FULL_PROFILE" &&
        AskText(device, CL_DEVICE_EXTENSIONS).find("cles_khr_int64") == std::string::npos)
        return "it has no 64-bit integers";
    if ((Ask<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) != CL_FALSE) != (std::endian::native == std::endian::little))
        return "its byte order is not the CPU's";
    return {};
}

DeviceLimits AskLimits(cl_device_id device, bool isCpu)
{
    std::vector<std::size_t> sizes(std::max(Ask<cl_uint>(device, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS), 3U), 1);
    ULNA_CL(GetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes.size() * sizeof sizes[0], sizes.data(),
            nullptr);
    return {.groupItems = Ask<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
            .groupSize = {sizes[0], sizes[1], sizes[2]},
            .localBytes = Ask<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE),
            .hasFastLocalMemory = Ask<cl_device_local_mem_type>(device, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL,
            .isCpu = isCpu,
            .computeUnits = Ask<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)};
}

struct Census
{
    std::deque<Device> devices;
    std::string failure; ///< Why there may be none.
};

void AddDevices(cl_platform_id platform, std::deque<Device>& devices)
{
    cl_uint count = 0;
    const cl_int status = Cl().GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    if (status == CL_DEVICE_NOT_FOUND || (status == CL_SUCCESS && count == 0))
        return;
    Check(status, "clGetDeviceIDs");
    std::vector<cl_device_id> ids(count);
    ULNA_CL(GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr);
    for (cl_device_id id : ids)
        devices.emplace_back(platform, id, devices.size());
}

std::vector<cl_platform_id> FindPlatforms()
{
    cl_uint count = 0;
    const cl_int status = Cl().GetPlatformIDs(0, nullptr, &count);
    if (status == PlatformNotFound || (status == CL_SUCCESS && count == 0))
        throw RuntimeException("no OpenCL driver is installed");
    Check(status, "clGetPlatformIDs");
    std::vector<cl_platform_id> platforms(count);
    ULNA_CL(GetPlatformIDs, count, platforms.data(), nullptr);
    return platforms;
}

const Census& GetCensus()
{
    static const Census* const census = [] {
        auto* found = new Census{{}, "the OpenCL drivers have no device"};
        const auto attempt = [found](const auto& action) {
            try
            {
                action();
            }
            catch (const RuntimeException& error)
            {
                found->failure = error.what();
            }
        };
        // One broken driver does not hide the devices of the others.
        attempt([&] {
            for (cl_platform_id platform : FindPlatforms())
                attempt([&] { AddDevices(platform, found->devices); });
        });
        return found;
    }();
    return *census;
}

std::string ToLower(std::string text)
{
    std::ranges::transform(text, text.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    return text;
}

} // namespace

Device::Device(cl_platform_id platform, cl_device_id id, std::size_t index)
    : m_Platform(platform), m_Id(id), m_Index(index), m_Type(Ask<cl_device_type>(id, CL_DEVICE_TYPE)),
      m_Name(AskText(id, CL_DEVICE_NAME)),
      m_Identity(Format("{}\n{}\n{}\n{}\n{}\n{}\n", AskText(platform, CL_PLATFORM_NAME),
                        AskText(platform, CL_PLATFORM_VERSION), AskText(id, CL_DEVICE_VENDOR), m_Name,
                        AskText(id, CL_DEVICE_VERSION), AskText(id, CL_DRIVER_VERSION))),
      m_UnsupportedReason(FindUnsupportedReason(id)),
      m_Limits(AskLimits(id, (m_Type & CL_DEVICE_TYPE_CPU) != 0 && (m_Type & CL_DEVICE_TYPE_GPU) == 0)),
      m_MaxBufferBytes(Ask<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      m_SharesMemory(Ask<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE),
      m_DividesExactly((Ask<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT))
{}

bool Device::Matches(const std::string& wanted) const
{
    if (wanted == "gpu" || wanted == "cpu")
        return (m_Type & (wanted == "gpu" ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU)) != 0;
    if (!wanted.empty() && wanted.find_first_not_of("0123456789") == std::string::npos)
        return wanted == std::to_string(m_Index);
    return ToLower(m_Name).find(wanted) != std::string::npos;
}

std::string Device::Describe() const
{
    const char* kind = m_Type & CL_DEVICE_TYPE_GPU ? "a GPU" : m_Limits.isCpu ? "a CPU" : "an accelerator";
    return Format("{}: {}, {}{}{}", m_Index, m_Name, kind, m_UnsupportedReason.empty() ? "" : ", but ",
                  m_UnsupportedReason);
}

const Device& Device::Choose(const std::string& wanted)
{
    const Census& census = GetCensus();
    if (census.devices.empty())
        throw RuntimeException(census.failure);
    // GPUs first, and among those one with memory of its own, which is usually the faster.
    const auto merit = [](const Device& device) {
        return std::tuple((device.m_Type & CL_DEVICE_TYPE_GPU) != 0, !device.m_Limits.isCpu, !device.m_SharesMemory);
    };
    const Device* best = nullptr;
    for (const Device& device : census.devices)
    {
        if (device.m_UnsupportedReason.empty() && device.Matches(ToLower(wanted)) &&
            (!best || merit(device) > merit(*best)))
            best = &device;
    }
    if (!best)
        throw RuntimeException(Format("no OpenCL device {}; there is {}",
                                      wanted.empty() ? "can be used" : Format("fits '{}'", wanted), DescribeAll()));
    return *best;
}

std::string Device::DescribeAll()
{
    std::string text;
    for (const Device& device : GetCensus().devices)
        text += (text.empty() ? "device " : "; device ") + device.Describe();
    return text;
}

cl_context Device::GetContext() const
{
    const std::scoped_lock lock(m_Mutex);
    const std::array<cl_context_properties, 3> properties = {CL_CONTEXT_PLATFORM,
                                                             reinterpret_cast<cl_context_properties>(m_Platform), 0};
    if (!m_Context)
        m_Context = ULNA_CL_MAKE(CreateContext, properties.data(), 1U, &m_Id, nullptr, nullptr);
    return m_Context;
}

} // namespace ulna::opencl
