#include "backends/cpu/dispatch/CpuModel.hpp"

#include <ulna/Exceptions.hpp>

#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <fstream>

namespace ulna::cpu
{
namespace
{

/// L1, L2 and the last-level cache.
using Kib = std::array<Size, 3>;

Kib CachesOf(const CpuModel& model)
{
    return {model.l1Bytes / 1024, model.l2Bytes / 1024, model.lastCacheBytes / 1024};
}

/// A folder that stands for the root of the file system.
class CpuModelOfSys : public testing::Test
{
protected:
    void SetUp() override { ASSERT_NE(mkdtemp(m_Root.data()), nullptr); }
    void TearDown() override { std::filesystem::remove_all(m_Root); }

    void Write(unsigned cpu, const std::string& file, const std::string& text) const
    {
        const std::filesystem::path path = m_Root + "/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/" + file;
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path) << text << '\n';
    }

    /// An empty size is left out, as on a board whose firmware does not give it.
    void Cache(unsigned cpu, unsigned index, const char* level, const char* type, const std::string& size,
               const char* cpus) const
    {
        const std::string folder = "cache/index" + std::to_string(index) + "/";
        Write(cpu, folder + "level", level);
        Write(cpu, folder + "type", type);
        Write(cpu, folder + "shared_cpu_list", cpus);
        if (!size.empty())
            Write(cpu, folder + "size", size);
    }

    CpuModel Read(const char* cacheKib = nullptr) const
    {
        return MakeCpuModel(platform::ReadTopology(m_Root), cacheKib);
    }

    /// Makes a board of so many CPUs of each capacity, and gives its default count of threads.
    unsigned ThreadsOf(std::initializer_list<std::pair<unsigned, unsigned>> clusters,
                       std::vector<unsigned> allowed = {}) const
    {
        std::filesystem::remove_all(m_Root + "/sys");
        std::vector<unsigned> all;
        for (const auto& [count, capacity] : clusters)
        {
            for (unsigned k = 0; k < count; ++k)
            {
                all.push_back(static_cast<unsigned>(all.size()));
                if (capacity > 0)
                    Write(all.back(), "cpu_capacity", std::to_string(capacity));
            }
        }
        return platform::CountUsefulCpus(allowed.empty() ? all : allowed, m_Root);
    }

private:
    std::string m_Root = testing::TempDir() + "ulna-XXXXXX";
};

TEST_F(CpuModelOfSys, KeepsItsDefaultsWhereTheSystemSaysNothingOrNonsense)
{
    EXPECT_EQ(CachesOf(Read()), (Kib{32, 512, 4096}));
    EXPECT_EQ(Read().bigCpus + Read().littleCpus, 0);
    for (const char* size : {"", "0K", "1K", "-64K", "many", "99999999999999999999K"})
    {
        Cache(0, 0, "1", "Data", size, "3-0,,x");
        Cache(0, 1, "2", "Unified", size, "");
        EXPECT_EQ(CachesOf(Read()), (Kib{32, 512, 4096})) << size;
    }
}

TEST_F(CpuModelOfSys, CountsTheThreadsOfACoreAsOne)
{
    Write(0, "topology/thread_siblings_list", "0,56");
    Cache(0, 0, "1", "Data", "48K", "0,56");
    Cache(0, 1, "1", "Instruction", "32K", "0,56");
    Cache(0, 2, "2", "Unified", "2048K", "0,56");
    Cache(0, 3, "3", "Unified", "107520K", "0-111");
    EXPECT_EQ(CachesOf(Read()), (Kib{48, 2048, 4096}));
}

TEST_F(CpuModelOfSys, DividesASharedSecondCacheBetweenItsCores)
{
    Cache(0, 0, "1", "Data", "32K", "0");
    Cache(0, 1, "2", "Unified", "1024K", "0-1,4-5");
    EXPECT_EQ(CachesOf(Read()), (Kib{32, 256, 1024}));
}

TEST_F(CpuModelOfSys, TakesTheCachesOfTheFastestCore)
{
    unsigned cpu = 0;
    for (const char* capacity : {"380", "380", "380", "870", "1024"})
        Write(cpu++, "cpu_capacity", capacity);
    Cache(0, 0, "1", "Data", "32K", "0");
    Cache(0, 1, "2", "Unified", "128K", "0");
    Cache(4, 0, "1", "Data", "64K", "4");
    Cache(4, 1, "2", "Unified", "1024K", "4");
    Cache(4, 2, "3", "Unified", "3072K", "0-4");
    EXPECT_EQ(CachesOf(Read()), (Kib{64, 1024, 3072}));
    EXPECT_EQ(Read().bigCpus, 2);
    EXPECT_EQ(Read().littleCpus, 3);

    EXPECT_EQ(CachesOf(Read("")), (Kib{64, 1024, 3072}));
    EXPECT_EQ(CachesOf(Read("1,2,65536")), (Kib{1, 2, 65536}));
    EXPECT_EQ(Read("1,2,65536").littleCpus, 0);
}

TEST_F(CpuModelOfSys, LeavesOutLittleCoresThatAddLessThanTheBigOnesHave)
{
    EXPECT_EQ(ThreadsOf({{4, 1024}}), 4U) << "Raspberry Pi 5";
    EXPECT_EQ(ThreadsOf({{4, 414}, {4, 1024}}), 4U) << "RK3588";
    EXPECT_EQ(ThreadsOf({{4, 381}, {2, 1024}}), 2U) << "RK3399";
    EXPECT_EQ(ThreadsOf({{2, 592}, {4, 1024}}), 6U) << "Odroid N2, whose small cores have over half the capacity";
    EXPECT_EQ(ThreadsOf({{4, 325}, {3, 828}, {1, 1024}}), 4U) << "a phone with three kinds of core";
    EXPECT_EQ(ThreadsOf({{6, 415}, {2, 1024}}), 8U) << "a phone whose little cores are most of it";
    EXPECT_EQ(ThreadsOf({{2, 1024}, {4, 278}, {6, 1024}}), 8U) << "big cores in no order";
    EXPECT_EQ(ThreadsOf({{16, 0}}), 16U) << "a machine that gives no capacities";
}

TEST_F(CpuModelOfSys, CountsOnlyTheCpusThatTheProcessMayUse)
{
    EXPECT_EQ(ThreadsOf({{4, 414}, {4, 1024}}, {0, 1, 2}), 3U);
    EXPECT_EQ(ThreadsOf({{4, 414}, {4, 1024}}, {2, 3, 4, 7}), 2U);
    EXPECT_EQ(ThreadsOf({{4, 414}, {4, 1024}}, {0, 1, 2, 3, 4}), 5U);
    EXPECT_EQ(ThreadsOf({{1, 414}, {1, 0}, {2, 414}, {4, 1024}}, {0, 2, 3, 4, 5, 6, 7}), 4U) << "CPU 1 is offline";
}

TEST_F(CpuModelOfSys, RefusesSizesThatAreNotThreeRisingNumbers)
{
    for (const char* text : {"32", "32,512", "32K,512K,4M", "32,512,4096,1", "0,512,4096", "-1,512,4096", "512,32,4096",
                             "32,512,256", "32,512,99999999999999999999"})
        EXPECT_THROW(Read(text), InvalidArgumentException) << text;
}

} // namespace
} // namespace ulna::cpu
