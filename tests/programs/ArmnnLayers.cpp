// Runs single layers through Arm NN's API for test_armnn_layers.py, which computes what they should give.
//
// Each line of the input is a request: how to run, the layer, and then any number of
//     set FIELD COUNT NUMBER...
//     input|constant|output TYPE IS_CONSTANT RANK SIZE... COUNT SCALE... AXIS OFFSET HEX|-
//     absent                                                  (a constant that is left out)
//     save PATH                                               (where "file" leaves its file)
// "How" is a backend, with CpuRef behind it; "infer", which leaves the shapes out; "file", which serializes the network
// and reads it back; or "workload".
// The answer is "ok" and the bytes of each output, or "error" and the message.
#include <armnn/ArmNN.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <neon/NeonWorkloadFactory.hpp>

#include <fstream>
#include <iostream>
#include <list>
#include <map>

using namespace armnn;

namespace
{

using Numbers = std::vector<double>;

struct Request
{
    std::string how;
    std::string path;
    std::map<std::string, Numbers> fields;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    std::vector<std::optional<ConstTensor>> constants;
    std::list<std::vector<std::uint8_t>> memory;
};

template <typename T>
T Read(std::istream& words)
{
    T value{};
    words >> value;
    return value;
}

template <typename T>
std::vector<T> ReadList(std::istream& words)
{
    std::vector<T> list(Read<std::size_t>(words));
    for (T& item : list)
        words >> item;
    return list;
}

Tensor ReadTensor(std::istream& words, Request& request)
{
    const auto type = static_cast<DataType>(Read<int>(words));
    const auto isConstant = Read<bool>(words);
    const auto sizes = ReadList<unsigned>(words);
    const auto scales = ReadList<float>(words);
    const auto axis = Read<unsigned>(words);
    TensorInfo info(static_cast<unsigned>(sizes.size()), sizes.data(), type, scales[0], Read<int>(words));
    info.SetConstant(isConstant);
    if (scales.size() > 1)
    {
        info.SetQuantizationScales(scales);
        info.SetQuantizationDim(axis);
    }
    const auto hex = Read<std::string>(words);
    std::vector<std::uint8_t>& bytes = request.memory.emplace_back(info.GetNumBytes(), 0x55);
    for (std::size_t k = 0; k < hex.size() / 2; ++k)
        bytes.at(k) = static_cast<std::uint8_t>(std::stoi(hex.substr(2 * k, 2), nullptr, 16));
    return {info, bytes.data()};
}

template <typename T>
void Assign(T& field, const Numbers& numbers)
{
    const std::vector<int> signedList(numbers.begin(), numbers.end());
    const std::vector<unsigned> list(signedList.begin(), signedList.end());
    if constexpr (std::is_same_v<T, float>)
        field = static_cast<float>(numbers[0]);
    else if constexpr (std::is_scalar_v<T>)
        field = static_cast<T>(signedList[0]);
    else if constexpr (std::is_same_v<T, TensorShape>)
        field = T(static_cast<unsigned>(list.size()), list.data());
    else if constexpr (std::is_same_v<T, PermutationVector>)
        field = T(list.data(), static_cast<unsigned>(list.size()));
    else if constexpr (std::is_scalar_v<typename T::value_type>)
        field.assign(signedList.begin(), signedList.end());
    else
    {
        field.clear();
        for (std::size_t k = 0; k < list.size(); k += 2)
            field.emplace_back(list[k], list[k + 1]);
    }
}

template <typename Descriptor>
void Set(Descriptor& d, const std::string& name, const Numbers& numbers)
{
    // clang-format off
#define F(Name) if constexpr (requires { d.m_##Name; }) { if (name == #Name) return Assign(d.m_##Name, numbers); }
    F(A) F(AdjointX) F(AdjointY) F(AlignCorners) F(Alpha) F(Axis) F(B) F(Begin) F(BeginMask) F(Beta) F(BiasEnabled)
    F(BlockShape) F(BlockSize) F(BroadcastToShape) F(CellClip) F(CellIntermediateScale) F(CifgEnabled) F(Crops)
    F(ActivationFunc) F(ClippingThresCell) F(ClippingThresProj) F(DataLayout) F(DataLayoutX) F(DataLayoutY)
    F(DetectionsPerClass) F(DilationX) F(DilationY) F(DilationZ) F(DimMappings) F(End) F(EndMask) F(Eps)
    F(ForgetIntermediateScale) F(Function) F(Gamma) F(HalfPixelCenters) F(HiddenStateScale) F(HiddenStateZeroPoint)
    F(InputEnabled) F(InputIntermediateScale) F(InputShape) F(K) F(KeepDims) F(LayerNormEnabled) F(Max)
    F(MaxDetections) F(Method) F(Min) F(Multiples) F(NmsIouThreshold) F(NmsScoreThreshold) F(NormChannelType)
    F(NormSize) F(NumClasses) F(NumGroups) F(NumInputs) F(NumOutputSlots) F(Operation) F(OutputIntermediateScale)
    F(OutputShape) F(OutputShapeEnabled) F(OutputShapeRounding) F(PadBack) F(PadBottom) F(PadFront) F(PadLeft)
    F(PadList) F(PadRight) F(PadTop) F(PadValue) F(PaddingMethod) F(PaddingMode) F(PeepholeEnabled) F(PoolDepth)
    F(PoolHeight) F(PoolType) F(PoolWidth) F(ProjectionEnabled) F(ReduceOperation) F(ScaleH) F(ScaleW) F(ScaleX)
    F(ScaleY) F(ShrinkAxisMask) F(Size) F(Stride) F(StrideX) F(StrideY) F(StrideZ) F(TargetHeight) F(TargetShape)
    F(TargetWidth) F(TimeMajor) F(TransposeWeightMatrix) F(TransposeX) F(TransposeY) F(UseRegularNms) F(Value) F(vAxis)
#undef F
        // clang-format on
        if (name != "origins") throw std::runtime_error("no field " + name);
}

template <typename Descriptor>
void Configure(Descriptor& descriptor, const Request& request)
{
    for (const auto& [name, numbers] : request.fields)
        Set(descriptor, name, numbers);
    if constexpr (requires { descriptor.GetViewOrigin(0); })
    {
        constexpr bool splits = std::is_same_v<Descriptor, ViewsDescriptor>;
        const std::vector<Tensor>& parts = splits ? request.outputs : request.inputs;
        const unsigned rank = parts[0].GetNumDimensions();
        descriptor = Descriptor(static_cast<unsigned>(parts.size()), rank);
        for (unsigned k = 0; k < parts.size() * rank; ++k)
        {
            descriptor.SetViewOriginCoord(k / rank, k % rank, static_cast<unsigned>(request.fields.at("origins")[k]));
            if constexpr (splits)
                descriptor.SetViewSize(k / rank, k % rank, parts[k / rank].GetShape()[k % rank]);
        }
    }
}

/// Gives the tensors to whichever of these members `p` has, in this order.
template <typename Params, typename T>
void Attach(Params& p, const std::vector<const T*>& tensors)
{
    [[maybe_unused]] std::size_t next = 0;
    // clang-format off
#define F(Name) if constexpr (requires { p.m_##Name; }) { p.m_##Name = next < tensors.size() ? tensors[next++] : nullptr; }
    F(Weight) F(Bias) F(Mean) F(Variance) F(Beta) F(Gamma) F(Anchors) F(LayerOutput)
    F(InputToInputWeights) F(InputToForgetWeights) F(InputToCellWeights) F(InputToOutputWeights)
    F(RecurrentToInputWeights) F(RecurrentToForgetWeights) F(RecurrentToCellWeights) F(RecurrentToOutputWeights)
    F(InputGateBias) F(ForgetGateBias) F(CellBias) F(OutputGateBias)
    F(CellToInputWeights) F(CellToForgetWeights) F(CellToOutputWeights) F(ProjectionWeights) F(ProjectionBias)
    F(InputLayerNormWeights) F(ForgetLayerNormWeights) F(CellLayerNormWeights) F(OutputLayerNormWeights)
#undef F
    // clang-format on
}

/// Calls the overload of an Add...Layer that takes what the request has.
template <typename Descriptor, typename Add>
IConnectableLayer* AddLayer(Descriptor d, const Request& request, const Add& add)
{
    Configure(d, request);
    std::vector<const ConstTensor*> c;
    for (const std::optional<ConstTensor>& constant : request.constants)
        c.push_back(constant ? &*constant : nullptr);
    LstmInputParams lstm;
    QuantizedLstmInputParams quantizedLstm;
    Attach(lstm, c);
    Attach(quantizedLstm, c);
    if constexpr (requires { add(d, *c[0], Optional<ConstTensor>()); })
    {
        if (!c.empty())
            return add(d, *c[0], c.size() > 1 ? Optional<ConstTensor>(*c[1]) : EmptyOptional());
    }
    else if constexpr (requires { add(d, *c[0]); })
        return add(d, *c[0]);
    if constexpr (requires { add(d, *c[0], *c[1], *c[2], *c[3]); })
        return add(d, *c[0], *c[1], *c[2], *c[3]);
    else if constexpr (requires { add(d, lstm); })
        return add(d, lstm);
    else if constexpr (requires { add(quantizedLstm); })
        return add(quantizedLstm);
    else if constexpr (requires { add(*c[0]); })
        return add(*c[0]);
    else if constexpr (requires { add(d); })
        return add(d);
    else if constexpr (requires { add(); })
        return add();
    return nullptr;
}

INetworkPtr ThroughFile(const Request& request, const INetwork& network)
{
    const auto serializer = armnnSerializer::ISerializer::Create();
    serializer->Serialize(network);
    std::stringstream file;
    serializer->SaveSerializedToStream(file);
    if (!request.path.empty())
        std::ofstream(request.path, std::ios::binary) << file.str();
    return armnnDeserializer::IDeserializer::Create()->CreateNetworkFromBinary(file);
}

void RunNetwork(const Request& request, INetwork& network, IConnectableLayer& layer)
{
    const bool infers = request.how == "infer";
    InputTensors inputs;
    OutputTensors outputs;
    for (unsigned k = 0; k < request.inputs.size(); ++k)
    {
        const Tensor& tensor = request.inputs[k];
        const auto id = static_cast<LayerBindingId>(k);
        const bool isConstant = tensor.GetInfo().IsConstant();
        IOutputSlot& source =
            (isConstant ? network.AddConstantLayer(tensor) : network.AddInputLayer(id))->GetOutputSlot(0);
        source.SetTensorInfo(tensor.GetInfo());
        source.Connect(layer.GetInputSlot(k));
        if (!isConstant)
            inputs.emplace_back(id, tensor);
    }
    for (unsigned k = 0; k < request.outputs.size(); ++k)
    {
        TensorInfo info = request.outputs[k].GetInfo();
        if (infers)
            info.SetShape(TensorShape(Dimensionality::NotSpecified));
        outputs.emplace_back(k, request.outputs[k]);
        layer.GetOutputSlot(k).SetTensorInfo(info);
        layer.GetOutputSlot(k).Connect(network.AddOutputLayer(outputs.back().first)->GetInputSlot(0));
    }

    static const IRuntimePtr runtime = [] {
        IRuntime::CreationOptions creation;
        creation.m_DynamicBackendsPath = ULNA_MIRROR_FOLDER;
        return IRuntime::Create(creation);
    }();
    OptimizerOptions options;
    options.m_shapeInferenceMethod =
        infers ? ShapeInferenceMethod::InferAndValidate : ShapeInferenceMethod::ValidateOnly;
    const bool namesBackend = !infers && request.how != "file";
    std::vector<BackendId> backends = {Compute::CpuRef};
    if (namesBackend && request.how != "CpuRef")
        backends.emplace(backends.begin(), request.how);
    if (runtime->GetDeviceSpec().GetSupportedBackends().count(backends[0]) == 0)
        throw std::runtime_error("no backend " + request.how);
    const INetworkPtr read = request.how == "file" ? ThroughFile(request, network) : INetworkPtr(nullptr, nullptr);
    NetworkId id = 0;
    std::string why = "it did not run";
    if (runtime->LoadNetwork(id, Optimize(read ? *read : network, backends, runtime->GetDeviceSpec(), options), why) !=
            Status::Success ||
        runtime->EnqueueWorkload(id, inputs, outputs) != Status::Success)
        throw std::runtime_error(why);
    runtime->UnloadNetwork(id);
}

void RunWorkload(const Request& request, QueueDescriptor& queue,
                 const std::function<std::unique_ptr<IWorkload>(const IWorkloadFactory&, const WorkloadInfo&)>& create)
{
    const NeonWorkloadFactory factory(std::make_shared<NeonMemoryManager>());
    std::vector<std::unique_ptr<ITensorHandle>> handles;
    WorkloadInfo info;
    const auto add = [&](const std::vector<Tensor>& tensors, std::vector<ITensorHandle*>& side,
                         std::vector<TensorInfo>& infos) {
        for (const Tensor& tensor : tensors)
        {
            side.push_back(handles.emplace_back(factory.CreateTensorHandle(tensor.GetInfo())).get());
            infos.push_back(tensor.GetInfo());
        }
    };
    add(request.inputs, queue.m_Inputs, info.m_InputTensorInfos);
    add(request.outputs, queue.m_Outputs, info.m_OutputTensorInfos);
    const std::unique_ptr<IWorkload> workload = create(factory, info);
    for (const auto& handle : handles)
        handle->Allocate();
    for (std::size_t k = 0; k < request.inputs.size(); ++k)
        queue.m_Inputs[k]->CopyInFrom(request.inputs[k].GetMemoryArea());
    workload->RegisterDebugCallback([](LayerGuid, unsigned, ITensorHandle*) {});
    workload->PostAllocationConfigure();
    workload->Execute();
    for (std::size_t k = 0; k < request.outputs.size(); ++k)
        queue.m_Outputs[k]->CopyOutTo(request.outputs[k].GetMemoryArea());
}

template <typename Queue, typename Add>
void Run(const Request& request,
         std::unique_ptr<IWorkload> (IWorkloadFactory::*create)(const Queue&, const WorkloadInfo&) const,
         const Add& add)
{
    Queue queue;
    if (request.how != "workload")
    {
        const INetworkPtr network = INetwork::Create();
        const auto addTo = [&](const auto&... args) -> decltype(add(*network, args...)) {
            return add(*network, args...);
        };
        return RunNetwork(request, *network, *AddLayer(queue.m_Parameters, request, addTo));
    }
    Configure(queue.m_Parameters, request);
    std::list<ScopedTensorHandle> weights;
    std::vector<const ConstTensorHandle*> pointers;
    for (const std::optional<ConstTensor>& constant : request.constants)
        pointers.push_back(constant ? &weights.emplace_back(*constant) : nullptr);
    Attach(queue, pointers);
    RunWorkload(request, queue, [&](const IWorkloadFactory& factory, const WorkloadInfo& info) {
        return (factory.*create)(queue, info);
    });
}

void Run(const std::string& layer, const Request& request)
{
    // clang-format off
#define L(Name) if (layer == #Name) return Run(request, &IWorkloadFactory::Create##Name, \
    [](INetwork& n, const auto&... args) -> decltype(n.Add##Name##Layer(args...)) { return n.Add##Name##Layer(args..., "it"); });
    L(Abs) L(Activation) L(Addition) L(ArgMinMax) L(BatchMatMul) L(BatchNormalization) L(BatchToSpaceNd) L(BroadcastTo)
    L(Cast) L(ChannelShuffle) L(Comparison) L(Concat) L(Constant) L(ConvertFp16ToFp32) L(ConvertFp32ToFp16)
    L(Convolution2d) L(Convolution3d) L(Debug) L(DepthToSpace) L(DepthwiseConvolution2d) L(Dequantize)
    L(DetectionPostProcess) L(Division) L(ElementwiseBinary) L(ElementwiseUnary) L(Equal) L(FakeQuantization) L(Fill)
    L(Floor) L(FullyConnected) L(Fused) L(Gather) L(GatherNd) L(Greater) L(InstanceNormalization) L(L2Normalization)
    L(LogSoftmax) L(LogicalBinary) L(Lstm) L(Maximum) L(Mean) L(MemCopy) L(MemImport) L(Merge) L(Merger) L(Minimum)
    L(Multiplication) L(Normalization) L(Pad) L(Permute) L(Pooling2d) L(Pooling3d) L(Prelu) L(QLstm) L(Quantize)
    L(QuantizedLstm) L(Rank) L(Reduce) L(Reshape) L(Resize) L(ResizeBilinear) L(ReverseV2) L(Rsqrt) L(ScatterNd)
    L(Shape) L(Slice) L(Softmax) L(SpaceToBatchNd) L(SpaceToDepth) L(Splitter) L(Stack) L(StridedSlice) L(Subtraction)
    L(Switch) L(Tile) L(Transpose) L(TransposeConvolution2d) L(UnidirectionalSequenceLstm)
#undef L
        // clang-format on
        throw std::runtime_error("no layer " + layer);
}

std::string Answer(std::istream& words)
{
    Request request;
    request.how = Read<std::string>(words);
    const auto layer = Read<std::string>(words);
    for (std::string word; words >> word;)
    {
        if (word == "set")
        {
            Numbers& field = request.fields[Read<std::string>(words)];
            field = ReadList<double>(words);
        }
        else if (word == "save")
            request.path = Read<std::string>(words);
        else if (word == "input" || word == "output")
            (word == "input" ? request.inputs : request.outputs).push_back(ReadTensor(words, request));
        else
            request.constants.push_back(word == "absent" ? std::nullopt
                                                         : std::optional<ConstTensor>(ReadTensor(words, request)));
    }
    Run(layer, request);
    std::string answer = "ok";
    for (const Tensor& output : request.outputs)
    {
        answer += ' ';
        for (std::size_t k = 0; k < output.GetNumBytes(); ++k)
        {
            const unsigned byte = static_cast<const std::uint8_t*>(output.GetMemoryArea())[k];
            answer += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
        }
    }
    return answer;
}

} // namespace

int main()
{
    for (std::string line; std::getline(std::cin, line);)
    {
        try
        {
            std::istringstream words(line);
            line = Answer(words);
        }
        catch (const std::exception& error)
        {
            line = std::string("error ") + error.what();
            std::ranges::replace(line, '\n', ' ');
        }
        std::cout << line << std::endl;
    }
}
