// Workloads, their factories and the weight store, used directly.
#include "backends/cpu/CpuBackend.hpp"
#include "backends/reference/RefBackend.hpp"
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"
#include "support/Models.hpp"

namespace ulna::test
{
namespace
{

using UnaryQueue = QueueDescriptorWithParameters<UnaryDescriptor>;

class PlainWorkload final : public BaseWorkload<UnaryQueue>
{
public:
    using BaseWorkload::BaseWorkload;
    void Execute() const override {}
};

class Workloads : public testing::Test
{
protected:
    std::unique_ptr<ITensorHandle> Allocated(const IWorkloadFactory& from, const Floats& elements) const
    {
        auto handle = from.CreateTensorHandle(F32({static_cast<unsigned>(elements.size())}));
        handle->Allocate();
        handle->CopyInFrom(elements.data());
        return handle;
    }

    std::unique_ptr<IWorkloadFactory> factory = reference::CreateBackend()->CreateWorkloadFactory({});
    std::unique_ptr<ITensorHandle> input = factory->CreateTensorHandle(F32({2}));
    std::unique_ptr<ITensorHandle> output = factory->CreateTensorHandle(F32({2}));
    UnaryQueue queue = {{{input.get()}, {output.get()}}, {UnaryFunction::Neg}};
    WorkloadInfo info = {{F32({2})}, {F32({2})}, "neg"};
    Layer layer = {queue.m_Parameters, "neg", {{0, F32({2})}}, {{1, F32({2})}}};
};

TEST_F(Workloads, KeepACopyOfTheirDescriptorAndHaveUniqueGuids)
{
    PlainWorkload workload(queue, info);
    EXPECT_NE(workload.GetGuid(), PlainWorkload(queue, info).GetGuid());
    queue = {};
    EXPECT_EQ(workload.GetName(), "neg");
    EXPECT_EQ(workload.GetData().m_Inputs.at(0), input.get());
    EXPECT_EQ(workload.GetData().m_Parameters.function, UnaryFunction::Neg);
}

TEST_F(Workloads, ByDefaultNeedNothingAndReplaceNothing)
{
    PlainWorkload workload(queue, info);
    workload.PostAllocationConfigure();
    workload.RegisterDebugCallback(
        [](LayerGuid, unsigned, ITensorHandle*) { ADD_FAILURE() << "it has nothing to show"; });
    workload.Execute();
    EXPECT_FALSE(workload.GetMemoryRequirements());
    EXPECT_TRUE(workload.ReadsInputHandle(0));
    EXPECT_FALSE(workload.SupportsTensorHandleReplacement());
    EXPECT_REFUSAL(UnimplementedException, "'neg' cannot replace", workload.ReplaceInputTensorHandle(output.get(), 0));
    EXPECT_REFUSAL(UnimplementedException, "'neg' cannot replace", workload.ReplaceOutputTensorHandle(input.get(), 0));
}

TEST_F(Workloads, AreValidatedByTheLayersRule)
{
    const auto make = [this](const WorkloadInfo& with) { PlainWorkload(queue, with).Execute(); };
    EXPECT_REFUSAL(LayerValidationException, "workload 'x': expects at least 1", make({{}, {F32({2})}, "x"}));
    EXPECT_REFUSAL(InvalidArgumentException, "output 0 must be float32 [2]", make({{F32({2})}, {F32({3})}, "x"}));
    EXPECT_REFUSAL(InvalidArgumentException, "not int32", make({{F32({2})}, {{{2}, DataType::Signed32}}, "x"}));
    EXPECT_REFUSAL(InvalidArgumentException, "but its handle is [2]", make({{F32({3})}, {F32({3})}, "x"}));
    queue.m_Outputs.clear();
    EXPECT_REFUSAL(InvalidArgumentException, "but 0 handles", make(info));
    queue.m_Inputs[0] = nullptr;
    EXPECT_REFUSAL(InvalidArgumentException, "input 0 is null", make(info));
}

TEST_F(Workloads, OfBuiltInBackendsRunWithNoEngineAndReplaceTheirHandles)
{
    for (const auto& backend : {reference::CreateBackend(), cpu::CreateBackend()})
    {
        factory = backend->CreateWorkloadFactory({});
        EXPECT_EQ(factory->GetBackendId(), backend->GetId());
        EXPECT_EQ(backend->GetUnavailableReason({}), "");
        input = Allocated(*factory, {1, -2});
        output = Allocated(*factory, {0, 0});
        const auto workload = factory->CreateWorkload(layer, {{input.get()}, {output.get()}}, info);
        workload->PostAllocationConfigure();
        workload->Execute();
        EXPECT_EQ(ToFloats({F32({2}), output->Map()}), (Floats{-1, 2}));

        const auto whole = Allocated(*factory, {7, 8, 9});
        const unsigned origin = 1;
        ASSERT_TRUE(factory->SupportsSubTensors() && workload->SupportsTensorHandleReplacement());
        const auto part = factory->CreateSubTensorHandle(*whole, {2}, &origin);
        workload->ReplaceInputTensorHandle(part.get(), 0);
        workload->ReplaceOutputTensorHandle(input.get(), 0);
        workload->Execute();
        EXPECT_EQ(ToFloats({F32({2}), input->Map()}), (Floats{-8, -9}));
        EXPECT_REFUSAL(InvalidArgumentException, "no slot 0", workload->ReplaceInputTensorHandle(whole.get(), 0));
        EXPECT_REFUSAL(InvalidArgumentException, "no slot 0", workload->ReplaceInputTensorHandle(nullptr, 0));
        EXPECT_REFUSAL(InvalidArgumentException, "no slot 1", workload->ReplaceOutputTensorHandle(part.get(), 1));
    }
}

TEST_F(Workloads, SupportAndCreationAgree)
{
    std::string reason;
    EXPECT_TRUE(factory->IsLayerSupported(layer, std::nullopt, reason));
    EXPECT_EQ(reason, "");
    EXPECT_FALSE(factory->IsLayerSupported(layer, DataType::Complex64, reason));
    EXPECT_CONTAINS(reason, "complex64");

    const Layer foreign = {PreCompiledDescriptor{}, "foreign", {}, {}};
    EXPECT_EQ(foreign.As<UnaryDescriptor>(), nullptr);
    EXPECT_FALSE(factory->IsLayerSupported(foreign, std::nullopt, reason));
    EXPECT_REFUSAL(UnimplementedException, "CpuRef cannot run 'foreign': " + reason,
                   factory->CreateWorkload(foreign, {}, {}));
}

TEST_F(Workloads, AFactoryMakesHandlesForImportOnRequest)
{
    EXPECT_EQ(factory->CreateTensorHandle(F32({2}), DataLayout::NHWC)->GetImportFlags(), 0U);
    EXPECT_NE(factory->CreateTensorHandle(F32({2}), false)->GetImportFlags(), 0U);
    const unsigned origin = 0;
    const auto plain = MakeMock({.subTensors = false});
    EXPECT_EQ(plain->CreateWorkloadFactory({})->CreateSubTensorHandle(*input, {1}, &origin), nullptr);
}

TEST_F(Workloads, ScratchIsAlignedAsAskedOrRefused)
{
    const auto run = [](std::uint64_t alignment) {
        const auto build = [](Net& net, const Values& in) { return Values{net.Neg(net.Abs(in[0]))}; };
        return Verify({{2}}, build, On({{.scratch = {10, alignment}}}));
    };
    EXPECT_EQ(run(4096).blocks.size(), 3U);
    EXPECT_REFUSAL(InvalidArgumentException, "alignment", run(8192));
}

TEST(WeightStore, PacksOnceForEachSourceBackendAndPackingWhileItIsHeld)
{
    WeightStore store;
    const auto get = [&](float value, const char* backend, const char* packing) {
        return store.Get({MakeConstant(F32({}), &value), nullptr}, backend, packing,
                         [] { return std::make_shared<int>(); });
    };
    WeightStore::Packed held = get(1, "A", "wide");
    EXPECT_EQ(get(1, "A", "wide"), held);
    EXPECT_EQ(store.GetPackCount(), 1U);
    EXPECT_NE(get(2, "A", "wide"), held);
    EXPECT_NE(get(1, "B", "wide"), held);
    EXPECT_NE(get(1, "A", "narrow"), held);
    const std::weak_ptr<const void> watched = std::exchange(held, nullptr);
    EXPECT_TRUE(watched.expired());
}

TEST(WeightStore, HoldsABlobForEachLayoutVersionAndSize)
{
    WeightStore store;
    const float value = 1;
    const auto get = [&](std::uint32_t version, std::uint64_t size) {
        return store.GetBlob({MakeConstant(F32({}), &value)}, {"A", "wide", version}, size,
                             [&](void* to) { std::fill_n(static_cast<char*>(to), size, 'x'); });
    };
    const WeightStore::Packed held = get(1, 5);
    EXPECT_EQ(get(1, 5), held);
    EXPECT_NE(get(2, 5), held);
    EXPECT_NE(get(1, 6), held);
    const WeightStore::Packed object = store.Get({}, "A", "object", [] { return std::make_shared<int>(); });
    const std::vector<WeightStore::Blob> blobs = store.ListBlobs();
    ASSERT_EQ(blobs.size(), 1U);
    EXPECT_EQ(std::string(static_cast<const char*>(blobs[0].data.get()), blobs[0].size), "xxxxx");
    EXPECT_EQ(store.GetBlobBytes(), 5U);
    const WeightStore::Packed another = get(2, 7);
    EXPECT_EQ(store.GetBlobBytes(), 12U);
}

TEST(WeightStore, SurvivesAPackerThatFailsOrAsksForMore)
{
    WeightStore store;
    const auto fail = []() -> WeightStore::Packed { throw RuntimeException("no room"); };
    EXPECT_REFUSAL(RuntimeException, "no room", store.Get({}, "A", "outer", fail));
    const auto nest = [&] { return store.Get({}, "A", "inner", [] { return std::make_shared<int>(); }); };
    EXPECT_NE(store.Get({}, "A", "outer", nest), nullptr);
    EXPECT_EQ(store.GetPackCount(), 2U);
}

} // namespace
} // namespace ulna::test
