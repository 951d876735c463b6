#include "base/Quotas.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace ulna::platform
{
namespace
{

/// A folder that stands for the root of the file system.
class CpuQuota : public testing::Test
{
protected:
    void SetUp() override { ASSERT_NE(mkdtemp(m_Root.data()), nullptr); }
    void TearDown() override { std::filesystem::remove_all(m_Root); }

    void Write(const std::string& path, const char* text) const
    {
        std::filesystem::create_directories(std::filesystem::path(m_Root + path).parent_path());
        std::ofstream(m_Root + path) << text;
    }
    unsigned Find() const { return FindCpuQuota(m_Root); }
    std::uint64_t FindMemory() const { return FindMemoryQuota(m_Root); }

private:
    std::string m_Root = testing::TempDir() + "ulna-XXXXXX";
};

TEST_F(CpuQuota, IsTheLeastOfAGroupAndItsAncestors)
{
    EXPECT_EQ(Find(), NoCpuQuota);
    Write("/proc/self/cgroup", "0::/pods/one\n");
    Write("/sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
    EXPECT_EQ(Find(), NoCpuQuota);
    Write("/sys/fs/cgroup/pods/cpu.max", "350000 100000\n");
    EXPECT_EQ(Find(), 3U);
    Write("/sys/fs/cgroup/pods/one/cpu.max", "800000 100000\n");
    EXPECT_EQ(Find(), 3U);
    Write("/sys/fs/cgroup/cpu.max", "5000 100000\n");
    EXPECT_EQ(Find(), 1U);
}

TEST_F(CpuQuota, ComesFromVersionOneWhereOnlyTheContainersGroupIsMounted)
{
    Write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a:b\n0::/\n");
    Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
    Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    EXPECT_EQ(Find(), NoCpuQuota);
    Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
    EXPECT_EQ(Find(), 2U);
}

TEST_F(CpuQuota, IgnoresWhatItCannotRead)
{
    Write("/proc/self/cgroup", "nonsense\n1:\n0::no-slash");
    for (const char* text : {"", "100000", "100000 0", "99999999999999999999999 1"})
    {
        Write("/sys/fs/cgroup/cpu.max", text);
        EXPECT_EQ(Find(), NoCpuQuota) << text;
    }
}

using MemoryQuota = CpuQuota;

TEST_F(MemoryQuota, IsTheLeastOfTheMachinesAndItsGroups)
{
    const std::uint64_t machine = FindMemory();
    Write("/proc/self/cgroup", "3:memory:/old\n0::/pods/one\n");
    Write("/sys/fs/cgroup/pods/one/memory.max", "max\n");
    Write("/sys/fs/cgroup/memory/old/memory.limit_in_bytes", "9223372036854771712\n");
    EXPECT_EQ(FindMemory(), machine);
    Write("/sys/fs/cgroup/pods/memory.max", "8192\n");
    EXPECT_EQ(FindMemory(), 8192U);
    Write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
    EXPECT_EQ(FindMemory(), 4096U);
}

} // namespace
} // namespace ulna::platform
