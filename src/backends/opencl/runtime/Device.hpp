#pragma once

#include "generator/Family.hpp"
#include "runtime/Api.hpp"

#include <mutex>
#include <string>

namespace ulna::opencl
{

/// One OpenCL device, with the one context that all engines share on it. It lasts as long as the process, since
/// drivers may shut down before any destructor of ours could run. Any thread may use it.
class Device
{
public:
    /// `wanted` is empty for the best device, or else "gpu", "cpu", an index, or a part of a name. Throws
    /// RuntimeException with the reason if there is no such device that GpuAcc can use.
    static const Device& Choose(const std::string& wanted);
    /// One line on all the devices. Empty if there is none.
    static std::string DescribeAll();

    Device(cl_platform_id platform, cl_device_id id, std::size_t index);

    cl_device_id GetId() const { return m_Id; }
    std::size_t GetIndex() const { return m_Index; }
    /// It is made on the first call, so that a plan which is only inspected needs none.
    cl_context GetContext() const;

    const std::string& GetName() const { return m_Name; }
    /// The platform, the device and the driver with their versions: all that a compiled program depends on.
    const std::string& GetIdentity() const { return m_Identity; }
    const DeviceLimits& GetDeviceLimits() const { return m_Limits; }
    std::uint64_t GetMaxBufferBytes() const { return m_MaxBufferBytes; }
    bool SharesMemory() const { return m_SharesMemory; }
    bool DividesExactly() const { return m_DividesExactly; }

private:
    bool Matches(const std::string& wanted) const;
    std::string Describe() const;

    cl_platform_id m_Platform;
    cl_device_id m_Id;
    std::size_t m_Index;
    cl_device_type m_Type;
    std::string m_Name;
    std::string m_Identity;
    std::string m_UnsupportedReason; ///< Why GpuAcc cannot use it, if it cannot.
    DeviceLimits m_Limits;
    std::uint64_t m_MaxBufferBytes;
    bool m_SharesMemory;
    bool m_DividesExactly;

    mutable std::mutex m_Mutex;
    mutable cl_context m_Context = nullptr;
};

} // namespace ulna::opencl
