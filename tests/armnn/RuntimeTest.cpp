// Optimize() and IRuntime, as a program that misuses them or shares them between threads finds them.
#include "armnn/Networks.hpp"
#include "support/Allocations.hpp"

#include <armnnTfLiteParser/ITfLiteParser.hpp>

#include <filesystem>
#include <future>
#include <sstream>

namespace armnn
{
namespace
{

const TensorInfo Row({1, 4}, DataType::Float32);

/// From input 0, "x", through these layers to output 1, "y".
class ArmnnRuntime : public testing::Test
{
protected:
    void Chain(const std::vector<IConnectableLayer*>& layers, const TensorInfo& info = Row)
    {
        IConnectableLayer* last = network->AddInputLayer(0, "x");
        for (IConnectableLayer* layer : layers)
        {
            last->GetOutputSlot(0).SetTensorInfo(info);
            last->GetOutputSlot(0).Connect(layer->GetInputSlot(0));
            last = layer;
        }
        last->GetOutputSlot(0).SetTensorInfo(info);
        last->GetOutputSlot(0).Connect(network->AddOutputLayer(1, "y")->GetInputSlot(0));
    }
    IConnectableLayer* Negate(const char* name = nullptr)
    {
        return network->AddElementwiseUnaryLayer(UnaryOperation::Neg, name);
    }
    IOptimizedNetworkPtr Compile(const OptimizerOptionsOpaque& options = {})
    {
        return Optimize(*network, {Compute::CpuAcc}, runtime->GetDeviceSpec(), options);
    }
    NetworkId Load(const OptimizerOptionsOpaque& options = {})
    {
        NetworkId id = -1;
        EXPECT_EQ(runtime->LoadNetwork(id, Compile(options)), Status::Success);
        return id;
    }
    Floats Run(NetworkId id, const Floats& x)
    {
        Floats y(4);
        EXPECT_EQ(runtime->EnqueueWorkload(id, {{0, {Row, x}}}, {{1, {Row, y.data()}}}), Status::Success);
        return y;
    }

    INetworkPtr network = INetwork::Create();
    IRuntimePtr runtime = IRuntime::Create({});
};

TEST_F(ArmnnRuntime, CpuAccIsPreferredToAnOpenClDeviceThatIsACpu)
{
    Chain({Negate()});
    const auto usesGpuAcc = [&](const std::vector<BackendId>& backends, const char* device) {
        OptimizerOptionsOpaque options;
        if (device)
            options.AddModelOption(BackendOptions("GpuAcc", {{"device", device}}));
        std::ostringstream dot;
        Optimize(*network, backends, runtime->GetDeviceSpec(), options)->SerializeToDot(dot);
        return dot.str().find("GpuAcc") != std::string::npos;
    };
    if (!runtime->GetDeviceSpec().GetSupportedBackends().contains(Compute::GpuAcc) ||
        usesGpuAcc({Compute::GpuAcc, Compute::CpuAcc}, "gpu"))
        GTEST_SKIP() << "it needs an OpenCL device, and no GPU";
    EXPECT_FALSE(usesGpuAcc({Compute::GpuAcc, Compute::CpuAcc}, nullptr));
    EXPECT_TRUE(usesGpuAcc({Compute::GpuAcc, Compute::CpuAcc}, "cpu"));
    EXPECT_TRUE(usesGpuAcc({Compute::GpuAcc}, nullptr));
}

TEST_F(ArmnnRuntime, GpuAccTakesTheCacheAndTuningOptions)
{
    if (!runtime->GetDeviceSpec().GetSupportedBackends().contains(Compute::GpuAcc))
        GTEST_SKIP() << "there is no OpenCL device";
    std::string folder = testing::TempDir() + "ulna-XXXXXX";
    ASSERT_TRUE(mkdtemp(folder.data()));
    OptimizerOptionsOpaque options;
    options.AddModelOption(BackendOptions("GpuAcc", {{"SaveCachedNetwork", true},
                                                     {"CachedNetworkFilePath", folder + "/net"},
                                                     {"TuningLevel", 1},
                                                     {"TuningFile", folder + "/tuned"}}));
    Chain({Negate()});
    NetworkId id = -1;
    runtime->LoadNetwork(id, Optimize(*network, {Compute::GpuAcc}, runtime->GetDeviceSpec(), options));
    EXPECT_EQ(Run(id, {1, 2, 3, 4}), (Floats{-1, -2, -3, -4}));
    // The folder, the tuning file, and a folder with one program.
    EXPECT_EQ(std::filesystem::remove_all(folder), 4U);
}

TEST_F(ArmnnRuntime, RefusesWhatDoesNotExist)
{
    Chain({Negate()});
    std::vector<std::string> messages;
    EXPECT_REFUSAL(InvalidArgumentException, "[Npu] is available; there are CpuAcc, CpuRef",
                   Optimize(*network, {"Npu"}, runtime->GetDeviceSpec(), {}, messages));
    EXPECT_EQ(messages.size(), 1U);
    EXPECT_THROW(Optimize(*network, {}, runtime->GetDeviceSpec()), InvalidArgumentException);

    NetworkId id = 0;
    std::string why;
    EXPECT_EQ(runtime->LoadNetwork(id, {nullptr, nullptr}, why), Status::Failure);
    EXPECT_CONTAINS(why, "null");
    id = Load();
    EXPECT_REFUSAL(InvalidArgumentException, "output 1 ('y')", runtime->GetOutputTensorInfo(id, 0));
    EXPECT_EQ(runtime->UnloadNetwork(id), Status::Success);
    EXPECT_EQ(runtime->UnloadNetwork(id), Status::Failure);
    EXPECT_EQ(runtime->EnqueueWorkload(id, {}, {}), Status::Failure);
    EXPECT_EQ(runtime->GetProfiler(id), nullptr);
    EXPECT_EQ(ProfilerManager::GetInstance().GetProfiler(), nullptr);
    EXPECT_THROW(runtime->GetInputTensorInfo(id, 0), InvalidArgumentException);
}

TEST_F(ArmnnRuntime, TakesTensorsOfTheRightSizeAndTypeInAnyShape)
{
    Chain({Negate()});
    const NetworkId id = Load();
    Floats x = {1, 2, 3, 4};
    Floats y(4);
    const auto run = [&](LayerBindingId input, const TensorInfo& info, const void* memory, LayerBindingId output = 1) {
        return runtime->EnqueueWorkload(id, {{input, {info, memory}}}, {{output, {Row, y.data()}}});
    };
    EXPECT_REFUSAL(InvalidArgumentException, "input 0 ('x') is float32 [1,4], but its tensor is float32 [3]",
                   run(0, {{3}, DataType::Float32}, x.data()));
    EXPECT_REFUSAL(InvalidArgumentException, "int32", run(0, {{1, 4}, DataType::Signed32}, x.data()));
    EXPECT_REFUSAL(InvalidArgumentException, "binding id 9", run(9, Row, x.data()));
    EXPECT_REFUSAL(InvalidArgumentException, "no tensor is given for output 1", run(0, Row, x.data(), 9));
    EXPECT_REFUSAL(InvalidArgumentException, "null", run(0, Row, nullptr));
    EXPECT_EQ(run(0, {{2, 2}, DataType::Float32}, x.data()), Status::Success);
    EXPECT_EQ(y, (Floats{-1, -2, -3, -4}));
}

TEST_F(ArmnnRuntime, ARunAllocatesNothing)
{
    Chain({Negate(), network->AddSoftmaxLayer({})});
    const NetworkId id = Load();
    Floats x(4);
    Floats y(4);
    const InputTensors inputs = {{0, {Row, x}}};
    const OutputTensors outputs = {{1, {Row, y.data()}}};
    runtime->EnqueueWorkload(id, inputs, outputs);
    const std::size_t before = ulna::test::CountAllocations();
    runtime->EnqueueWorkload(id, inputs, outputs);
    EXPECT_EQ(ulna::test::CountAllocations(), before);
}

TEST_F(ArmnnRuntime, ImportedTensorsLastUntilTheyAreCleared)
{
    Chain({Negate()});
    const NetworkId id = Load();
    const Floats x = {1, 2, 3, 4, 5};
    Floats y(4);
    const void* misaligned = reinterpret_cast<const char*>(x.data()) + 1;
    EXPECT_THROW(runtime->ImportInputs(id, {{0, {Row, x.data()}}}), MemoryImportException);
    EXPECT_TRUE(runtime->ImportInputs(id, {{0, {Row, misaligned}}}, MemorySource::Malloc).empty());
    const auto ids = runtime->ImportInputs(id, {{0, {Row, x.data()}}}, MemorySource::Malloc);
    runtime->EnqueueWorkload(id, {}, {{1, {Row, y.data()}}}, ids);
    EXPECT_EQ(y, (Floats{-1, -2, -3, -4}));
    runtime->ClearImportedInputs(id, ids);
    EXPECT_THROW(runtime->EnqueueWorkload(id, {}, {{1, {Row, y.data()}}}, ids), InvalidArgumentException);
}

TEST_F(ArmnnRuntime, ThreadsShareOneNetwork)
{
    Chain({Negate(), network->AddActivationLayer(ActivationFunction::Square)});
    const NetworkId id = Load();
    std::vector<std::future<void>> threads;
    for (const float x : {1.0F, 2.0F, 3.0F, 4.0F})
        threads.push_back(std::async(std::launch::async, [&, x] {
            for (int run = 0; run < 500; ++run)
                EXPECT_EQ(Run(id, Floats(4, x)), Floats(4, x * x));
        }));
}

TEST_F(ArmnnRuntime, AnotherThreadMayRunAndUnloadDuringARun)
{
    Chain({network->AddDebugLayer("watch"), Negate()});
    const NetworkId first = Load();
    const NetworkId second = Load();
    int calls = 0;
    runtime->RegisterDebugCallback(second, [&](LayerGuid, unsigned, ITensorHandle*) { ++calls; });
    runtime->RegisterDebugCallback(first, [&](LayerGuid, unsigned, ITensorHandle*) {
        std::async(std::launch::async, [&] {
            Run(second, Floats(4));
            runtime->UnloadNetwork(first);
        }).get();
    });
    EXPECT_EQ(Run(first, Floats(4, 1)), Floats(4, -1));
    EXPECT_EQ(calls, 1);
}

TEST_F(ArmnnRuntime, DebuggingWithoutACallbackPrintsEachTensor)
{
    Chain({Negate("a\"b")});
    testing::internal::CaptureStdout();
    Run(Load(OptimizerOptions(false, true)), {1, 2, 3, 4});
    EXPECT_CONTAINS(
        testing::internal::GetCapturedStdout(),
        R"("a\u0022b", "outputSlot": 0, "shape": [1, 4], "min": -4, "max": -1, "data": [[-1, -2, -3, -4]] })");
}

TEST_F(ArmnnRuntime, CpuRefRunsWhatCpuAccCannot)
{
    // CpuAcc needs constant filters for a quantized convolution.
    Convolution2dDescriptor descriptor;
    descriptor.m_DataLayout = DataLayout::NHWC;
    IConnectableLayer* layer = network->AddConvolution2dLayer(descriptor, "cube|}");
    Chain({layer}, {{2, 1, 1, 2}, DataType::QAsymmU8, 0.5F});
    layer->GetInputSlot(0).GetConnection()->Connect(layer->GetInputSlot(1));
    std::ostringstream dot;
    Compile()->SerializeToDot(dot);
    EXPECT_CONTAINS(dot.str(), R"(LayerName : cube\|\}\lLayerType : Convolution\lBackendID : CpuRef\l)");
    EXPECT_CONTAINS(dot.str(), "1 -> 2 [label=< [2,1,1,2] >]");
    EXPECT_CONTAINS(dot.str(), "Output|LayerName : y");
}

TEST_F(ArmnnRuntime, QuantizedWeightsOfAFloatLayerStayQuantized)
{
    const std::vector<std::int8_t> weights = {1, 0, 0, 0, 0, 2, 0, 0, 0, 0, 3, 0, -1, -1, -1, -1};
    const TensorInfo info({4, 4}, DataType::QSymmS8, Floats{1, 0.5F, 0.25F, 2}, 0, true);
    FullyConnectedDescriptor descriptor;
    descriptor.m_TransposeWeightMatrix = true;
    Chain({network->AddFullyConnectedLayer(descriptor, ConstTensor(info, weights), EmptyOptional())});
    std::ostringstream dot;
    Compile()->SerializeToDot(dot);
    EXPECT_CONTAINS(dot.str(), "LayerType : WeightOnlyMatMul");
    EXPECT_EQ(Run(Load(), {1, 2, 4, 8}), (Floats{1, 2, 3, -30}));
}

struct CountingAllocator final : ICustomAllocator
{
    void* allocate(std::size_t size, std::size_t alignment) override
    {
        blocks += isExhausted ? 0 : 1;
        return isExhausted ? nullptr : std::aligned_alloc(alignment, size);
    }
    void free(void* memory) override
    {
        --blocks;
        std::free(memory);
    }
    MemorySource GetMemorySourceType() override { return MemorySource::Malloc; }

    int blocks = 0;
    bool isExhausted = true;
};

TEST_F(ArmnnRuntime, TheArenaComesFromTheAllocatorOfTheRuntimeThatLoads)
{
    Chain({Negate(), network->AddSoftmaxLayer({})});
    IOptimizedNetworkPtr optimized = Compile();
    const auto allocator = std::make_shared<CountingAllocator>();
    IRuntime::CreationOptions options;
    options.m_CustomAllocatorMap["CpuAcc"] = allocator;
    runtime = IRuntime::Create(options);
    NetworkId id = 0;
    runtime->LoadNetwork(id, std::move(optimized));
    Floats y(4);
    EXPECT_EQ(runtime->EnqueueWorkload(id, {{0, {Row, y}}}, {{1, {Row, y.data()}}}), Status::Failure);
    allocator->isExhausted = false;
    EXPECT_EQ(Run(id, y), Floats(4, 0.25F));
    EXPECT_EQ(allocator->blocks, 1);
    runtime->UnloadNetwork(id);
    EXPECT_EQ(allocator->blocks, 0);
}

TEST_F(ArmnnRuntime, OptionsThatChangeNothingAreLogged)
{
    Chain({Negate()});
    OptimizerOptions options;
    options.m_ModelOptions = {{"CpuAcc", {{"FastMathEnabled", true}, {"NumberOfThreads", -1}}}};
    const auto log = [&](const char* level) {
        ConfigureLogging(true, false, StringToLogLevel(level));
        testing::internal::CaptureStdout();
        Compile(options);
        ConfigureLogging(false, false, LogSeverity::Fatal);
        return testing::internal::GetCapturedStdout();
    };
    EXPECT_CONTAINS(log("INFO"), "Info: the option FastMathEnabled of CpuAcc has no effect");
    EXPECT_EQ(log("3"), "Warning: NumberOfThreads is ignored: -1 is not from 0 to 64\n");
}

TEST_F(ArmnnRuntime, UnknownOptionsAndTheirGroupsArePassedOver)
{
    const ModelOptions unknown = {{"CpuAcc", {{"Unheard", true}}},  {"CpuRef", {{"unheard", 1}}},
                                  {"GpuAcc", {{"unheard", true}}},  {"TosaRef", {{"unheard", true}}},
                                  {"EthosNAcc", {{"Device", "0"}}}, {"Global", {{"ImportEnabled", false}}}};
    IRuntime::CreationOptions creation;
    creation.m_BackendOptions = unknown;
    runtime = IRuntime::Create(creation);
    EXPECT_TRUE(runtime->GetDeviceSpec().GetSupportedBackends().contains(Compute::CpuAcc));
    Chain({Negate()});
    OptimizerOptions options;
    options.m_ModelOptions = unknown;
    options.m_ReduceFp32ToFp16 = true;
    EXPECT_EQ(Run(Load(options), {1, 2, 3, 4}), (Floats{-1, -2, -3, -4}));
}

TEST_F(ArmnnRuntime, APoolMovesByOnePixelByDefault)
{
    Pooling2dDescriptor pooling;
    pooling.m_PoolWidth = pooling.m_PoolHeight = 2;
    const TensorInfo image({1, 1, 3, 3}, DataType::Float32);
    IConnectableLayer* pool = network->AddPooling2dLayer(pooling);
    Chain({pool}, image);
    pool->GetOutputSlot(0).SetTensorInfo({{1, 1, 2, 2}, DataType::Float32});
    const Floats x = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    Floats y(4);
    EXPECT_EQ(runtime->EnqueueWorkload(Load(), {{0, {image, x}}}, {{1, {Row, y.data()}}}), Status::Success);
    EXPECT_EQ(y, (Floats{5, 6, 8, 9}));
}

TEST(ArmnnTfLiteParser, GivesArmNnsIdsAndExceptions)
{
    const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
    EXPECT_THROW(parser->GetSubgraphInputTensorNames(0), ParseException);
    EXPECT_THROW(parser->CreateNetworkFromBinaryFile("missing.tflite"), FileNotFoundException);
    EXPECT_THROW(parser->CreateNetworkFromBinaryFile(nullptr), InvalidArgumentException);
    EXPECT_THROW(parser->CreateNetworkFromBinary({1, 2, 3}), ParseException);
    parser->CreateNetworkFromBinaryFile(ULNA_DEMO_MODEL);
    // As Arm NN 20.08 gives it.
    EXPECT_EQ(parser->GetNetworkOutputBindingInfo(0, "probabilities").first, 7168);
    EXPECT_REFUSAL(ParseException, "it has 'probabilities'", parser->GetNetworkOutputBindingInfo(0, "scores"));
    EXPECT_THROW(parser->GetSubgraphOutputTensorNames(parser->GetSubgraphCount()), ParseException);
}

} // namespace
} // namespace armnn
