// Building networks, and workloads apart from them. What each layer computes is in test_armnn_layers.py.
#include "armnn/Networks.hpp"

#include <armnn/BackendHelper.hpp>
#include <neon/NeonWorkloadFactory.hpp>

namespace armnn
{
namespace
{

TEST_F(ArmnnNetwork, NamesTheLayerAtFault)
{
    const auto optimize = [&] { Optimized(); };
    IConnectableLayer* x = net->AddInputLayer(0);
    IConnectableLayer* sum = Join(Out(x), net->AddAdditionLayer("sum"));
    Out(sum).Connect(net->AddOutputLayer(0)->GetInputSlot(0));
    EXPECT_REFUSAL(LayerValidationException, "'sum' (Addition): input slot 1 is not connected", optimize());
    Out(sum).Connect(sum->GetInputSlot(1));
    EXPECT_REFUSAL(GraphValidationException, "'sum' (Addition): it is part of a cycle", optimize());
    EXPECT_REFUSAL(InvalidArgumentException, "input slot 1 is connected already", Join(Out(x), sum, 1));
    Out(sum).Disconnect(sum->GetInputSlot(1));
    Join(Out(x), sum, 1);
    EXPECT_REFUSAL(LayerValidationException, "'sum' (Addition): the TensorInfo of output slot 0 is not set",
                   optimize());
    Out(sum).SetTensorInfo({{3}, DataType::Float32});
    EXPECT_REFUSAL(LayerValidationException, "declared as float32 [3], but its inputs give float32 [2]", optimize());
    Out(sum).SetTensorInfo(Pair);
    EXPECT_EQ(Run({{1, 2}}), (Floats{2, 4}));

    EXPECT_REFUSAL(InvalidArgumentException, "'sum' (Addition): it has 2 input slots", sum->GetInputSlot(2));
    EXPECT_REFUSAL(InvalidArgumentException, "'twin' (Input)", net->AddInputLayer(0, "twin"));
    EXPECT_REFUSAL(InvalidArgumentException, "another network", Join(Out(x), INetwork::Create()->AddFloorLayer()));
    EXPECT_REFUSAL(InvalidArgumentException, "'hole'", net->AddConstantLayer({Pair, nullptr}, "hole"));
    FullyConnectedDescriptor biased;
    biased.m_BiasEnabled = true;
    const Floats weights = {1, 2};
    EXPECT_REFUSAL(InvalidArgumentException, "'fc'",
                   net->AddFullyConnectedLayer(biased, ConstTensor(Pair, weights), EmptyOptional(), "fc"));

    IConnectableLayer* unknown = Join(Out(x), net->AddStandInLayer({1, 1}, "unknown"));
    EXPECT_EQ(Run({{1, 2}}), (Floats{2, 4}));
    Join(Out(unknown), net->AddOutputLayer(1));
    EXPECT_REFUSAL(InvalidArgumentException, "'unknown' (StandIn)", optimize());
}

TEST_F(ArmnnNetwork, CopiesWeightsAndInfersShapes)
{
    net = INetwork::Create({BackendOptions("ShapeInferenceMethod", {{"InferAndValidate", true}})});
    Floats weights = {1, 2, 3, 4, 5, 6};
    IConnectableLayer* fc = net->AddFullyConnectedLayer({}, ConstTensor({{2, 3}, DataType::Float32}, weights));
    weights.assign(6, 0);
    EXPECT_EQ(fc->InferOutputShapes({{4, 2}}), (std::vector<TensorShape>{{4, 3}}));
    Join(Out(net->AddInputLayer(0)), fc);
    IConnectableLayer* swap =
        Join(Out(fc), net->AddTransposeLayer({{1, 0}}), 0, {TensorShape({0, 3}, {false, true}), DataType::Float32});
    swap->GetInputSlot(0).SetTensorInfo({{3, 1}, DataType::Float32});
    Out(swap).Connect(net->AddOutputLayer(0)->GetInputSlot(0));
    EXPECT_EQ(Run({{1, 10}}), (Floats{41, 52, 63}));
    EXPECT_FALSE(Out(swap).IsTensorInfoSet());
}

TEST_F(ArmnnNetwork, MergesThePathThatASwitchChose)
{
    IConnectableLayer* fork = Join(Out(net->AddInputLayer(0)), net->AddSwitchLayer());
    Join(Out(net->AddInputLayer(1)), fork, 1, {{1}, DataType::Float32});
    IConnectableLayer* merge = net->AddMergeLayer();
    Join(Out(Join(Out(fork, 0), net->AddActivationLayer({ActivationFunction::Linear, 1, 100}))), merge, 0);
    Join(Out(Join(Out(fork, 1), net->AddActivationLayer({ActivationFunction::Linear, -1, 7}))), merge, 1);
    Join(Out(merge), net->AddOutputLayer(0));
    EXPECT_EQ(Run({{1, 2}, {0}}), (Floats{101, 102}));
    EXPECT_EQ(Run({{1, 2}, {1}}), (Floats{6, 5}));
}

TEST_F(ArmnnNetwork, RefusesViewsThatDoNotTile)
{
    for (const auto& [origin, words] : {std::pair{1U, "overlap"}, {3U, "gap"}})
    {
        net = INetwork::Create();
        OriginsDescriptor origins(2, 1);
        origins.SetViewOriginCoord(1, 0, origin);
        IOutputSlot& x = Out(net->AddInputLayer(0));
        Join(Out(Join(x, Join(x, net->AddConcatLayer(origins)), 1)), net->AddOutputLayer(0));
        EXPECT_REFUSAL(LayerValidationException, words, Optimized());
    }
    const std::vector<TensorShape> shapes = {{1, 2}, {1, 3}};
    EXPECT_EQ(CreateDescriptorForConcatenation(shapes.begin(), shapes.end(), 1).GetViewOrigin(1)[1], 2U);
    EXPECT_THROW(CreateDescriptorForConcatenation(shapes.begin(), shapes.end(), 0), InvalidArgumentException);
}

TEST_F(ArmnnNetwork, TakesAChainLongerThanAStack)
{
    IConnectableLayer* last = net->AddOutputLayer(0);
    for (int k = 0; k < 50000; ++k)
    {
        IConnectableLayer* before = net->AddReshapeLayer(Pair.GetShape());
        Join(Out(before), std::exchange(last, before));
    }
    Join(Out(net->AddInputLayer(0)), last);
    EXPECT_EQ(Run({{1, 2}}), (Floats{1, 2}));
}

class ArmnnWorkload : public ArmnnNetwork
{
protected:
    /// Executes a layer of one input, {-1.5, 2}, and gives its output.
    Floats Execute(LayerType type, QueueDescriptor& queue, const DebugCallbackFunction& callback = {})
    {
        queue.m_Inputs = {&input};
        queue.m_Outputs = {output.get()};
        const auto workload = factory.CreateWorkload(type, queue, {{Pair}, {Pair}, "it"});
        workload->RegisterDebugCallback(callback);
        output->Allocate();
        workload->Execute();
        Floats result(2);
        output->CopyOutTo(result.data());
        return result;
    }

    Floats data = {-1.5, 2};
    PassthroughTensorHandle input{Pair, data.data()};
    NeonWorkloadFactory factory{std::make_shared<NeonMemoryManager>()};
    std::unique_ptr<ITensorHandle> output = factory.CreateTensorHandle(Pair);
};

TEST_F(ArmnnWorkload, CopiesImportsAndShows)
{
    InputQueueDescriptor copy;
    const WorkloadInfo info = {{Pair}, {Pair}, "it"};
    EXPECT_EQ(Execute(LayerType::Input, copy), data);
    EXPECT_TRUE(factory.CreateInput(copy, info) && factory.CreateOutput(copy, info));
    EXPECT_EQ(Execute(LayerType::Output, copy), data);
    EXPECT_NE(output->Map(), data.data());
    EXPECT_REFUSAL(InvalidArgumentException, "queue descriptor of a MemCopy", Execute(LayerType::Floor, copy));

    DebugQueueDescriptor debug;
    debug.m_Guid = 7;
    LayerGuid seen = 0;
    EXPECT_EQ(Execute(LayerType::Debug, debug, [&](LayerGuid guid, unsigned, ITensorHandle*) { seen = guid; }), data);
    EXPECT_EQ(seen, 7U);

    output = factory.CreateTensorHandle(Pair, false);
    MemImportQueueDescriptor import;
    Execute(LayerType::MemImport, import);
    EXPECT_EQ(output->Map(), data.data());
    copy.m_Inputs = import.m_Inputs = {nullptr};
    EXPECT_THROW(factory.CreateMemCopy(copy, info), InvalidArgumentException);
    EXPECT_THROW(factory.CreateMemImport(import, info), InvalidArgumentException);
}

TEST_F(ArmnnWorkload, RefusesAHandleOfNarrowerElements)
{
    output = factory.CreateTensorHandle(TensorInfo(Pair.GetShape(), DataType::Float16));
    FloorQueueDescriptor floor;
    EXPECT_REFUSAL(InvalidArgumentException, "2 bytes apart cannot hold", Execute(LayerType::Floor, floor));
}

TEST_F(ArmnnWorkload, SplitsAtTheQueuesOwnOrigins)
{
    data = {1, 2, 3, 4};
    const TensorInfo whole({4}, DataType::Float32);
    input = {whole, data.data()};
    SplitterQueueDescriptor queue;
    queue.m_ViewOrigins = {{{1}}};
    queue.m_Inputs = {&input};
    queue.m_Outputs = {output.get()};
    output->Allocate();
    factory.CreateSplitter(queue, {{whole}, {Pair}, "it"})->Execute();
    EXPECT_EQ(*static_cast<const float*>(output->Map()), 2);
}

TEST_F(ArmnnWorkload, RunsAPrecompiledNetwork)
{
    Join(Out(Join(Out(net->AddInputLayer(0)), net->AddFloorLayer())), net->AddOutputLayer(0));
    CompiledBlobPtr blob = Precompile(*net);
    net = INetwork::Create();
    PreCompiledQueueDescriptor queue;
    queue.m_PreCompiledObject = &queue;
    EXPECT_REFUSAL(UnimplementedException, "Precompile()", Execute(LayerType::PreCompiled, queue));
    queue.m_PreCompiledObject = blob.get();
    EXPECT_EQ(Execute(LayerType::PreCompiled, queue), (Floats{-2, 2}));
    EXPECT_TRUE(factory.CreatePreCompiled(queue, {{Pair}, {Pair}, "it"}));

    IConnectableLayer* layer = net->AddPrecompiledLayer({1, 1}, std::move(blob), EmptyOptional());
    Join(Out(Join(Out(net->AddInputLayer(0)), layer)), net->AddOutputLayer(0));
    EXPECT_EQ(Run({data}), (Floats{-2, 2}));
}

TEST_F(ArmnnWorkload, AHandleRefusesANullPointer)
{
    const std::unique_ptr<ITensorHandle> handle = NeonWorkloadFactory(nullptr).CreateTensorHandle(Pair, false);
    handle->Allocate();
    EXPECT_REFUSAL(InvalidArgumentException, "from a null pointer", handle->CopyInFrom(nullptr));
    EXPECT_REFUSAL(InvalidArgumentException, "to a null pointer", handle->CopyOutTo(nullptr));
}

TEST_F(ArmnnNetwork, SaysWhatIsSupported)
{
    std::string reason;
    const auto cpu = GetILayerSupportByBackendId("CpuAcc");
    const TensorInfo image({1, 2, 4, 4}, DataType::Float32);
    const TensorInfo weights({2, 2, 1, 1}, DataType::Float32);
    EXPECT_TRUE(cpu.IsConvolution2dSupported(image, image, {}, weights, EmptyOptional(), reason)) << reason;
    EXPECT_FALSE(cpu.IsConvolution2dSupported(image, Pair, {}, weights, EmptyOptional(), reason));
    EXPECT_NE(reason.find("declared as float32 [2]"), std::string::npos) << reason;
    EXPECT_FALSE(cpu.IsStandInSupported({&Pair}, {&Pair}, {1, 1}));
    EXPECT_FALSE(GetILayerSupportByBackendId("Nowhere").IsBackendRegistered());
    EXPECT_FALSE(GetILayerSupportByBackendId("Nowhere").IsFloorSupported(Pair, Pair));
    EXPECT_TRUE(HasMatchingCapability({"ConstantTensorsAsInputs", true}, Compute::CpuRef));
    EXPECT_TRUE(IsCapabilitySupported("CpuRef", BackendCapability::AsyncExecution));
    EXPECT_FALSE(HasMatchingCapability({"ProtectedContentAllocation", true}, Compute::CpuRef));

    IConnectableLayer* floor = Join(Out(net->AddInputLayer(0)), net->AddFloorLayer());
    EXPECT_TRUE(NeonWorkloadFactory::IsLayerSupported(*floor, DataType::Float16, reason)) << reason;
    EXPECT_FALSE(NeonWorkloadFactory::IsLayerSupported(*floor, DataType::Boolean, reason));
}

} // namespace
} // namespace armnn
