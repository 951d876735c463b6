// Backends that are written for Arm NN, in its older and its newer style.
#include "armnn/Networks.hpp"

#include <armnn/BackendHelper.hpp>
#include <armnn/backends/IBackendInternal.hpp>
#include <backendsCommon/LayerSupportBase.hpp>
#include <neon/NeonTensorHandleFactory.hpp>

#include <map>

namespace armnn
{
namespace
{

/// How the toy backend behaves, and what has happened to it.
struct Toy
{
    enum class Optimizes
    {
        Nothing,
        Whole,
        Fails
    };

    Optimizes optimizes = Optimizes::Nothing;
    bool hasHandleFactory = false;
    std::vector<std::string> events;
    std::vector<const void*> addresses; ///< Of each input that a workload has read.
};

/// Adds its inputs, and multiplies by a gain.
template <typename Queue>
class ToySum final : public BaseWorkload<Queue>
{
public:
    ToySum(const Queue& queue, const WorkloadInfo& info, Toy& toy, float gain)
        : BaseWorkload<Queue>(queue, info), m_Toy(toy), m_Gain(gain)
    {}

    void Execute() const override
    {
        m_Toy.events.push_back("run " + this->GetName());
        float sum[2] = {};
        for (const ITensorHandle* input : this->m_Data.m_Inputs)
        {
            const auto* x = static_cast<const float*>(m_Toy.addresses.emplace_back(input->Map()));
            sum[0] += m_Gain * x[0];
            sum[1] += m_Gain * x[1];
        }
        this->m_Data.m_Outputs[0]->CopyInFrom(sum);
    }

private:
    Toy& m_Toy;
    float m_Gain;
};

class ToyFactory final : public IWorkloadFactory
{
public:
    explicit ToyFactory(Toy& toy) : m_Toy(toy) {}

    const BackendId& GetBackendId() const override { return m_Id; }
    bool SupportsSubTensors() const override { return false; }
    std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& /*parent*/, const TensorShape& /*shape*/,
                                                         const unsigned* /*origin*/) const override
    {
        return nullptr;
    }
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, bool /*isManaged*/) const override
    {
        return std::make_unique<ScopedTensorHandle>(info);
    }
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout /*layout*/,
                                                      bool isManaged) const override
    {
        return CreateTensorHandle(info, isManaged);
    }

    std::unique_ptr<IWorkload> CreateAddition(const AdditionQueueDescriptor& queue,
                                              const WorkloadInfo& info) const override
    {
        return std::make_unique<ToySum<AdditionQueueDescriptor>>(queue, info, m_Toy, 1);
    }
    std::unique_ptr<IWorkload> CreatePreCompiled(const PreCompiledQueueDescriptor& queue,
                                                 const WorkloadInfo& info) const override
    {
        const float gain = *static_cast<const float*>(queue.m_PreCompiledObject);
        return std::make_unique<ToySum<PreCompiledQueueDescriptor>>(queue, info, m_Toy, gain);
    }

private:
    BackendId m_Id = "Toy";
    Toy& m_Toy;
};

struct ToySupport final : LayerSupportBase
{
    bool IsAdditionSupported(const TensorInfo& a, const TensorInfo& /*b*/, const TensorInfo& /*sum*/,
                             Optional<std::string&> reason) const override
    {
        if (reason && a.GetNumElements() != 2)
            reason.value() = "it adds only pairs";
        return a.GetNumElements() == 2;
    }
};

class ToyContext final : public IBackendContext
{
public:
    ToyContext(const IRuntime::CreationOptions& options, Toy& toy) : IBackendContext(options), m_Toy(toy) {}

    bool BeforeLoadNetwork(NetworkId /*id*/) override { return Note("before load"); }
    bool AfterLoadNetwork(NetworkId /*id*/) override { return Note("after load"); }
    bool BeforeUnloadNetwork(NetworkId /*id*/) override { return Note("before unload"); }
    bool AfterUnloadNetwork(NetworkId /*id*/) override { return Note("after unload"); }
    bool AfterEnqueueWorkload(NetworkId /*id*/) override { return Note("after run"); }

private:
    bool Note(const char* event) { return !m_Toy.events.emplace_back(event).empty(); }

    Toy& m_Toy;
};

class ToyBackend final : public IBackendInternal
{
public:
    explicit ToyBackend(Toy& toy) : m_Toy(toy) {}

    const BackendId& GetId() const override { return m_Id; }
    ILayerSupportSharedPtr GetLayerSupport() const override { return std::make_shared<ToySupport>(); }
    IBackendContextPtr CreateBackendContext(const IRuntime::CreationOptions& options) const override
    {
        return std::make_unique<ToyContext>(options, m_Toy);
    }
    IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr& /*memory*/) const override
    {
        return std::make_unique<ToyFactory>(m_Toy);
    }
    IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry& registry) const override
    {
        const auto memory = std::make_shared<NeonMemoryManager>();
        registry.RegisterMemoryManager(memory);
        registry.RegisterFactory(std::make_unique<NeonTensorHandleFactory>(memory));
        return std::make_unique<ToyFactory>(m_Toy);
    }
    std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const override
    {
        if (!m_Toy.hasHandleFactory)
            return {};
        return {NeonTensorHandleFactory::GetIdStatic()};
    }

    bool UseCustomMemoryAllocator(std::shared_ptr<ICustomAllocator> /*allocator*/,
                                  Optional<std::string&> /*reason*/) override
    {
        m_Toy.events.emplace_back("allocator");
        return true;
    }

    /// The whole of a subgraph becomes ten times the sum of its inputs, so that the result shows it.
    OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph) const override
    {
        OptimizationViews views;
        if (m_Toy.optimizes == Toy::Optimizes::Nothing)
            views.AddUntouchedSubgraph(SubgraphView(subgraph));
        else if (m_Toy.optimizes == Toy::Optimizes::Fails)
            views.AddFailedSubgraph(SubgraphView(subgraph));
        else
        {
            CompiledBlobPtr gain(new float(10), [](const void* blob) { delete static_cast<const float*>(blob); });
            IConnectableLayer* whole = views.GetINetwork()->AddPrecompiledLayer({subgraph.GetNumInputSlots(), 1},
                                                                                std::move(gain), m_Id, "whole");
            Out(whole).SetTensorInfo(subgraph.GetIOutputSlot(0)->GetTensorInfo());
            views.AddSubstitution({subgraph, SubgraphView(whole)});
        }
        EXPECT_TRUE(views.Validate(subgraph));
        return views;
    }

private:
    BackendId m_Id = "Toy";
    Toy& m_Toy;
};

using Events = std::vector<std::string>;

class ArmnnBackend : public ArmnnNetwork
{
protected:
    ArmnnBackend()
    {
        BackendRegistryInstance().Register("Toy", [this] { return std::make_unique<ToyBackend>(toy); });
        runtime = IRuntime::Create({});
        backends = {"Toy", "CpuAcc"};
    }
    ~ArmnnBackend() override
    {
        runtime.reset();
        BackendRegistryInstance().Deregister("Toy");
    }

    IConnectableLayer* Add(IConnectableLayer* a, LayerBindingId input, const char* name, const TensorInfo& info = Pair)
    {
        IConnectableLayer* sum = Join(Out(a), net->AddElementwiseBinaryLayer(BinaryOperation::Add, name), 0, info);
        return Join(Out(net->AddInputLayer(input)), sum, 1, info);
    }
    /// (input 0 + input 1) + input 2
    void AddThree() { Join(Out(Add(Add(net->AddInputLayer(0), 1, "first"), 2, "second")), net->AddOutputLayer(0)); }

    const std::vector<Floats> three = {{1, 2}, {10, 20}, {100, 200}};
    Toy toy;
};

TEST_F(ArmnnBackend, RunsItsLayersAndHearsOfLoadingAndRunning)
{
    AddThree();
    EXPECT_TRUE(runtime->GetDeviceSpec().GetSupportedBackends().contains("Toy"));
    EXPECT_EQ(Run(three), Floats({111, 222}));
    runtime.reset();
    EXPECT_EQ(toy.events, Events({"before load", "after load", "run first", "run second", "after run", "before unload",
                                  "after unload"}));
}

TEST_F(ArmnnBackend, HasItsAllocatorBeforeAnyNetworkIsLoaded)
{
    struct Allocator final : ICustomAllocator
    {
        void* allocate(std::size_t /*size*/, std::size_t /*alignment*/) override { return nullptr; }
        void free(void* /*memory*/) override {}
        MemorySource GetMemorySourceType() override { return MemorySource::Malloc; }
    };
    IRuntime::CreationOptions creation;
    creation.m_CustomAllocatorMap["Toy"] = std::make_shared<Allocator>();
    runtime = IRuntime::Create(creation);
    AddThree();
    Optimized();
    EXPECT_EQ(toy.events, Events({"allocator"}));
}

TEST_F(ArmnnBackend, SharesANetworkWithCpuAcc)
{
    IConnectableLayer* floor = Join(Out(Add(net->AddInputLayer(0), 1, "first")), net->AddFloorLayer());
    Join(Out(Add(floor, 2, "second")), net->AddOutputLayer(0));
    for (const bool hasHandleFactory : {false, true})
    {
        toy = {.hasHandleFactory = hasHandleFactory, .events = {}, .addresses = {}};
        EXPECT_EQ(Run({{1.5, 2}, {1, -0.5}, {10, 20}}), Floats({12, 21}));
        EXPECT_EQ(toy.addresses.size(), 4);
    }
}

TEST_F(ArmnnBackend, GivesItsReasonWhenNoBackendIsLeft)
{
    const TensorInfo triple({3}, DataType::Float32);
    Join(Out(Add(net->AddInputLayer(0), 1, "sum", triple)), net->AddOutputLayer(0), 0, triple);
    EXPECT_EQ(Run({{1, 2, 3}, {1, 1, 1}}), Floats({2, 3, 4}));
    EXPECT_TRUE(toy.addresses.empty());
    backends = {"Toy"};
    EXPECT_REFUSAL(InvalidArgumentException, "it adds only pairs", Optimized());
}

TEST_F(ArmnnBackend, ReplacesASubgraphByItsOwnCompiledLayer)
{
    AddThree();
    toy.optimizes = Toy::Optimizes::Whole;
    EXPECT_EQ(Run(three), Floats({1110, 2220}));
    EXPECT_EQ(std::ranges::count(toy.events, "run whole"), 1);
}

TEST_F(ArmnnBackend, AFailedSubgraphGoesToTheNextBackend)
{
    AddThree();
    toy.optimizes = Toy::Optimizes::Fails;
    EXPECT_EQ(Run(three), Floats({111, 222}));
    EXPECT_TRUE(toy.addresses.empty());
}

TEST_F(ArmnnBackend, ReadsTheCallersMemoryOnlyIfImportIsEnabled)
{
    AddThree();
    toy.hasHandleFactory = true;
    for (const bool imports : {false, true})
    {
        toy.addresses.clear();
        options.SetImportEnabled(imports);
        EXPECT_EQ(Run(three), Floats({111, 222}));
        EXPECT_EQ(toy.addresses.at(0) == three[0].data(), imports);
    }
}

TEST_F(ArmnnBackend, AnswersTheQueries)
{
    EXPECT_TRUE(GetILayerSupportByBackendId("Toy").IsAdditionSupported(Pair, Pair, Pair));
    EXPECT_FALSE(GetILayerSupportByBackendId("Toy").IsFloorSupported(Pair, Pair));
    IConnectableLayer* sum = Join(Out(net->AddInputLayer(0)), net->AddAdditionLayer());
    Out(Join(Out(net->AddInputLayer(1)), sum, 1)).SetTensorInfo(Pair);
    std::string reason;
    EXPECT_TRUE(IWorkloadFactory::IsLayerSupported("Toy", *sum, EmptyOptional(), reason)) << reason;
    EXPECT_FALSE(IWorkloadFactory::IsLayerSupported("Nowhere", *sum, EmptyOptional(), reason));
    EXPECT_REFUSAL(InvalidArgumentException, "Toy", BackendRegistryInstance().Register("Toy", {}));
}

} // namespace
} // namespace armnn
