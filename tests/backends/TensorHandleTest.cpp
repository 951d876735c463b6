// Host handles, their factories and their memory manager, used directly.
#include "support/Expect.hpp"
#include "support/MemoryFile.hpp"
#include "support/Models.hpp"

#include <ulna/backends/HostMemory.hpp>

namespace ulna::test
{
namespace
{

Floats ContentOf(const ITensorHandle& handle)
{
    Floats elements(handle.GetShape().GetNumElements());
    handle.CopyOutTo(elements.data());
    return elements;
}

compute::ITensorInfo& LayoutOf(ITensorHandle& handle) { return dynamic_cast<HostTensorHandle&>(handle).GetLayout(); }

class HostHandles : public testing::Test
{
protected:
    std::shared_ptr<HostMemoryManager> manager = std::make_shared<HostMemoryManager>();
    CpuAccTensorHandleFactory factory{manager};
    TensorInfo info = F32({2, 3});
    Floats elements = {0, 1, 2, 3, 4, 5};
    std::unique_ptr<ITensorHandle> managed = factory.CreateTensorHandle(info);
    std::unique_ptr<ITensorHandle> unmanaged = factory.CreateTensorHandle(info, false);
};

TEST_F(HostHandles, HaveALayoutAtOnceAndMemoryWhenAllocated)
{
    EXPECT_EQ(managed->GetShape(), info.GetShape());
    EXPECT_EQ(managed->GetStrides(), TensorShape({12, 4}));
    EXPECT_EQ(managed->GetParent(), nullptr);
    EXPECT_REFUSAL(RuntimeException, "has no memory", managed->Map());
    managed->Allocate();
    managed->CopyInFrom(elements.data());
    managed->Allocate();
    EXPECT_EQ(ToFloats({info, managed->Map(false)}), elements);
    managed->Unmap();
    EXPECT_EQ(LayoutOf(*factory.CreateTensorHandle(info, DataLayout::NCHW)).data_layout(), compute::DataLayout::NCHW);
}

TEST_F(HostHandles, TakePaddingOnlyUntilTheyHaveMemory)
{
    LayoutOf(*managed).extend_padding(compute::PaddingSize(1));
    EXPECT_EQ(manager->GetRequirements(*managed).size, 4U * 5 * 4);
    managed->Allocate();
    managed->CopyInFrom(elements.data());
    EXPECT_EQ(managed->GetStrides(), TensorShape({20, 4}));
    EXPECT_EQ(static_cast<const float*>(managed->Map())[5], 3);
    EXPECT_EQ(ContentOf(*managed), elements);
    EXPECT_REFUSAL(InvalidArgumentException, "not resizable",
                   LayoutOf(*managed).extend_padding(compute::PaddingSize(2)));
}

TEST_F(HostHandles, AreBoundWithinTheAcquiredArena)
{
    managed->Manage();
    EXPECT_REFUSAL(InvalidArgumentException, "outside the 0 acquired", manager->Bind(*managed, 0));
    manager->Reserve(128);
    manager->Reserve(64);
    manager->Acquire();
    EXPECT_EQ(manager->GetArenaBytes(), 128U);
    EXPECT_REFUSAL(InvalidArgumentException, "outside the 128 acquired", manager->Bind(*managed, 105));
    manager->Bind(*managed, 64);
    managed->Allocate();
    EXPECT_EQ(managed->Map(), manager->GetArena() + 64);
    manager->Release();
    EXPECT_REFUSAL(RuntimeException, "has no memory", managed->Map());
}

TEST_F(HostHandles, AreManagedOnlyByTheirOwnManager)
{
    EXPECT_REFUSAL(RuntimeException, "not memory-managed", unmanaged->Manage());
    EXPECT_REFUSAL(InvalidArgumentException, "not managed by this", HostMemoryManager().Bind(*managed, 0));
    manager.reset();
    EXPECT_REFUSAL(RuntimeException, "manager is gone", managed->Manage());
}

TEST_F(HostHandles, ImportAlignedMemoryIfNotManaged)
{
    void* misaligned = reinterpret_cast<char*>(elements.data()) + 1;
    EXPECT_EQ(managed->GetImportFlags(), 0U);
    EXPECT_FALSE(managed->CanBeImported(elements.data(), MemorySource::Malloc));
    EXPECT_EQ(unmanaged->GetImportFlags(), Combine(MemorySource::Malloc, MemorySource::DmaBuf));
    EXPECT_FALSE(unmanaged->CanBeImported(misaligned, MemorySource::Malloc));
    EXPECT_REFUSAL(MemoryImportException, "element size", unmanaged->Import(misaligned, MemorySource::Malloc));
    EXPECT_REFUSAL(MemoryImportException, "null", unmanaged->Import(nullptr, MemorySource::Malloc));
    for (const MemorySource source : {MemorySource::Undefined, MemorySource::DmaBufProtected, MemorySource::Gralloc})
        EXPECT_REFUSAL(MemoryImportException, "that source", unmanaged->Import(elements.data(), source));

    unmanaged->Allocate();
    const void* own = unmanaged->Map();
    EXPECT_TRUE(unmanaged->Import(elements.data(), MemorySource::Malloc));
    EXPECT_EQ(unmanaged->Map(), elements.data());
    unmanaged->Unimport();
    EXPECT_EQ(unmanaged->Map(), own);
}

TEST_F(HostHandles, MapADescriptorThatIsLargeEnough)
{
    MemoryFile file(Floats(6));
    MemoryFile small(Floats(5));
    EXPECT_REFUSAL(MemoryImportException, "too small", unmanaged->Import(&small.descriptor, MemorySource::DmaBuf));
    EXPECT_TRUE(unmanaged->Import(&file.descriptor, MemorySource::DmaBuf));
    unmanaged->CopyInFrom(elements.data());
    EXPECT_EQ(file.Read(), elements);
}

TEST_F(HostHandles, SubTensorsNestAndFollowTheirParent)
{
    const unsigned origin[] = {0, 1};
    const auto outer = factory.CreateSubTensorHandle(*unmanaged, {2, 2}, origin);
    const auto inner = factory.CreateSubTensorHandle(*outer, {2, 1}, origin);
    EXPECT_EQ(inner->GetParent(), outer.get());
    EXPECT_EQ(inner->GetStrides(), unmanaged->GetStrides());
    unmanaged->Import(elements.data(), MemorySource::Malloc);
    EXPECT_EQ(ContentOf(*outer), (Floats{1, 2, 4, 5}));
    inner->CopyInFrom(Floats{-1, -2}.data());
    EXPECT_EQ(elements, (Floats{0, 1, -1, 3, 4, -2}));
    EXPECT_FALSE(inner->CanBeImported(elements.data(), MemorySource::Malloc));
    EXPECT_REFUSAL(InvalidArgumentException, "not views", manager->GetRequirements(*inner));
}

TEST_F(HostHandles, ASubTensorThatDoesNotFitIsNull)
{
    const unsigned origin[] = {0, 1};
    const unsigned wrapping[] = {0, ~0U};
    EXPECT_EQ(factory.CreateSubTensorHandle(*managed, {2, 3}, origin), nullptr);
    EXPECT_EQ(factory.CreateSubTensorHandle(*managed, {2, 2}, wrapping), nullptr);
    EXPECT_EQ(factory.CreateSubTensorHandle(*managed, {2}, origin), nullptr);
    EXPECT_EQ(factory.CreateSubTensorHandle(*managed, {1, 1}, nullptr), nullptr);
}

TEST_F(HostHandles, StridedOnesStayWithinTheirParent)
{
    unmanaged->Import(elements.data(), MemorySource::Malloc);
    EXPECT_EQ(ContentOf(*factory.CreateStridedHandle(unmanaged.get(), F32({3}), {8})), (Floats{0, 2, 4}));
    EXPECT_REFUSAL(InvalidArgumentException, "total size", factory.CreateStridedHandle(unmanaged.get(), F32({4}), {8}));

    const auto frame = factory.CreateStridedHandle(nullptr, F32({2, 2}), {16, 4});
    frame->Import(elements.data(), MemorySource::Malloc);
    EXPECT_EQ(ContentOf(*frame), (Floats{0, 1, 4, 5}));
    EXPECT_TRUE(LayoutOf(*frame).lock_paddings());
}

TEST_F(HostHandles, FactoriesStateTheirAbilities)
{
    RefTensorHandleFactory reference(manager);
    EXPECT_EQ(factory.GetId(), CpuAccTensorHandleFactory::GetIdStatic());
    EXPECT_EQ(reference.GetId(), RefTensorHandleFactory::GetIdStatic());
    EXPECT_NE(reference.GetId(), factory.GetId());
    EXPECT_TRUE(factory.SupportsInPlaceComputation() && !reference.SupportsInPlaceComputation());
    EXPECT_TRUE(factory.SupportsSubTensors() && factory.SupportsMapUnmap());
    EXPECT_EQ(reference.GetImportFlags(), Combine(MemorySource::Malloc, MemorySource::DmaBuf));
    EXPECT_EQ(reference.GetExportFlags(), reference.GetImportFlags());
}

/// Overrides only what is pure. Its handles' shapes tell which overload made them.
class BareFactory final : public ITensorHandleFactory
{
public:
    using Handle = std::unique_ptr<ITensorHandle>;
    using ITensorHandleFactory::CreateTensorHandle;

    const FactoryId& GetId() const override { return m_Host.GetId(); }
    Handle CreateTensorHandle(const TensorInfo&) const override { return m_Host.CreateTensorHandle(F32({1})); }
    Handle CreateTensorHandle(const TensorInfo&, DataLayout) const override
    {
        return m_Host.CreateTensorHandle(F32({2}));
    }
    bool SupportsSubTensors() const override { return false; }
    Handle CreateSubTensorHandle(ITensorHandle&, const TensorShape&, const unsigned*) const override { return nullptr; }

private:
    HostTensorHandleFactory m_Host{"bare", {}};
};

TEST_F(HostHandles, TheInterfacesDefaultsPromiseLittle)
{
    BareFactory bare;
    EXPECT_EQ(bare.CreateTensorHandle(info, false)->GetShape(), TensorShape{1});
    EXPECT_EQ(bare.CreateTensorHandle(info, DataLayout::NHWC, false)->GetShape(), TensorShape{2});
    EXPECT_FALSE(bare.SupportsInPlaceComputation() || bare.SupportsStridedHandles());
    EXPECT_EQ(bare.CreateStridedHandle(nullptr, info, {12, 4}), nullptr);
    EXPECT_TRUE(bare.SupportsMapUnmap());
    EXPECT_EQ(bare.GetImportFlags() | bare.GetExportFlags(), 0U);
    EXPECT_TRUE(bare.GetCapabilities(nullptr, nullptr, CapabilityClass::PaddingRequired).empty());

    EXPECT_EQ(unmanaged->ITensorHandle::GetImportFlags(), 0U);
    EXPECT_FALSE(unmanaged->ITensorHandle::CanBeImported(elements.data(), MemorySource::Malloc));
    EXPECT_FALSE(unmanaged->ITensorHandle::Import(elements.data(), MemorySource::Malloc));
}

} // namespace
} // namespace ulna::test
