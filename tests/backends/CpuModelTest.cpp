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

TEST_F(CpuModelOfSys, RefusesSizesThatAreNotThreeRisingNumbers)
{
    for (const char* text : {"32", "32,512", "32K,512K,4M", "32,512,4096,1", "0,512,4096", "-1,512,4096", "512,32,4096",
                             "32,512,256", "32,512,99999999999999999999"})
        EXPECT_THROW(Read(text), InvalidArgumentException) << text;
}

} // namespace
} // namespace ulna::cpu
