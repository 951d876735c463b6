// The CPU touches a DMA-BUF only between its sync calls. A memfd stands in for one, and this file for its driver.
#include "support/Expect.hpp"
#include "support/MemoryFile.hpp"
#include "support/MockBackend.hpp"

#include <ulna/backends/HostMemory.hpp>

#include <cstdarg>

#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace ulna::test
{
namespace
{

/// As on a machine whose caches a device does not see: the CPU finds the device's elements only after a start, and the
/// device finds the CPU's only after an end that says that it has written.
class FakeDmaBuf : public MemoryFile
{
public:
    explicit FakeDmaBuf(const Floats& elements) : MemoryFile(Floats(elements.size(), Stale)), onDevice(elements)
    {
        all.push_back(this);
    }
    ~FakeDmaBuf() { std::erase(all, this); }

    /// Null for any other file.
    static FakeDmaBuf* Find(int descriptor)
    {
        const auto inode = [](int of) {
            struct stat status = {};
            fstat(of, &status);
            return status.st_ino;
        };
        const auto found =
            std::ranges::find(all, inode(descriptor), [&](const FakeDmaBuf* next) { return inode(next->descriptor); });
        return found == all.end() ? nullptr : *found;
    }

    int Sync(std::uint64_t flags)
    {
        if (!errors.empty())
        {
            errno = errors.back();
            errors.pop_back();
            return -1;
        }
        const bool ends = (flags & DMA_BUF_SYNC_END) != 0;
        const bool reads = (flags & DMA_BUF_SYNC_READ) != 0;
        const bool writes = (flags & DMA_BUF_SYNC_WRITE) != 0;
        calls += std::string(ends ? "end " : "start ") + (reads ? "r" : "") + (writes ? "w" : "") + ';';
        if (ends && writes)
            onDevice = Read();
        const Floats seen = !ends && reads ? onDevice : Floats(onDevice.size(), Stale);
        return pwrite(descriptor, seen.data(), seen.size() * sizeof(float), 0) < 0 ? -1 : 0;
    }

    static constexpr float Stale = 99;
    static inline std::vector<FakeDmaBuf*> all;
    Floats onDevice;
    std::string calls;
    std::vector<int> errors; ///< For the next calls, from the last.
};

class DmaBufSync : public testing::Test
{
protected:
    Model model = MakeModel({{4}}, [](Net& net, const Values& in) { return Values{net.Neg(in[0])}; });
    const Floats negated = {-1, -2, -3, -4};
    FakeDmaBuf input{{1, 2, 3, 4}};
    FakeDmaBuf output{{0, 0, 0, 0}};
};

TEST_F(DmaBufSync, BracketsARunWhetherItImportsOrCopies)
{
    for (const EngineOptions& options : {OnCpuAcc(), OnCpuRef(), On({{.importFlags = 0}})})
    {
        input.calls = output.calls = "";
        output.onDevice = Floats(4);
        Engine(model, options).Run({input.As({4})}, {output.As({4})});
        EXPECT_EQ(output.onDevice, negated);
        EXPECT_EQ(input.calls, "start r;end r;");
        EXPECT_EQ(output.calls, "start rw;end rw;");
    }
}

TEST_F(DmaBufSync, EndsAfterARunThatFails)
{
    Engine engine(model);
    engine.SetDebugCallback([](const DebugEvent&) { throw CancelledException("stopped"); });
    EXPECT_REFUSAL(CancelledException, "stopped", engine.Run({input.As({4})}, {output.As({4})}));
    EXPECT_EQ(input.calls + output.calls, "start r;end r;start rw;end rw;");
}

TEST_F(DmaBufSync, IsAskedAgainWhenInterruptedAndReportedWhenRefused)
{
    Engine engine(model);
    input.errors = {EINTR, EAGAIN};
    EXPECT_EQ(ToFloats(engine.Run({input.As({4})})[0]), negated);
    output.errors = {EIO};
    EXPECT_REFUSAL(RuntimeException, "DMA-BUF", engine.Run({input.As({4})}, {output.As({4})}));
    EXPECT_EQ(input.calls, "start r;end r;start r;end r;");
    EXPECT_EQ(output.calls, "");
}

TEST_F(DmaBufSync, BracketsEachUseOfAHandle)
{
    const RefTensorHandleFactory factory({});
    const std::unique_ptr<ITensorHandle> handle = factory.CreateTensorHandle(F32({4}), false);
    int duplicate = dup(input.descriptor);
    ASSERT_TRUE(handle->Import(&duplicate, MemorySource::DmaBuf));
    close(duplicate);

    Floats found(4);
    handle->CopyOutTo(found.data());
    EXPECT_EQ(found, input.onDevice);
    handle->CopyInFrom(negated.data());
    EXPECT_EQ(input.onDevice, negated);
    static_cast<float*>(handle->Map())[0] = 7;
    handle->Unmap();
    EXPECT_EQ(input.onDevice, (Floats{7, -2, -3, -4}));
    handle->Map();
    handle->Unimport();
    EXPECT_EQ(input.calls, "start r;end r;start w;end w;start rw;end rw;start rw;end rw;");
}

} // namespace
} // namespace ulna::test

extern "C" __attribute__((visibility("default"))) int ioctl(int descriptor, unsigned long request, ...) noexcept
{
    va_list rest;
    va_start(rest, request);
    void* argument = va_arg(rest, void*);
    va_end(rest);
    if (auto* fake = request == DMA_BUF_IOCTL_SYNC ? ulna::test::FakeDmaBuf::Find(descriptor) : nullptr)
        return fake->Sync(static_cast<const dma_buf_sync*>(argument)->flags);
    return static_cast<int>(syscall(SYS_ioctl, descriptor, request, argument));
}
