#include "kernels/Resizing.hpp"

#include "graph/ir/Constants.hpp"
#include "support/Allocations.hpp"
#include "support/FencedMemory.hpp"
#include "tensor/Strides.hpp"

#include <ulna/backends/HostMemory.hpp>
#include <ulna/backends/Reference.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <sstream>

namespace ulna::test
{
namespace
{

OwnedTensor DrawElements(Random& random, const TensorInfo& info, float range = 1)
{
    OwnedTensor tensor = random.Fill(info);
    const auto draw = [&]<typename T>(T, const auto& next) {
        std::generate_n(static_cast<T*>(tensor.GetMemoryArea()), info.GetNumElements(), next);
    };
    if (info.GetDataType() == DataType::Float32)
        draw(float{}, [&] { return random.Uniform(-range, range); });
    else if (info.GetDataType() == DataType::Signed32)
        draw(unsigned{}, [&] { return random.Between(0, static_cast<unsigned>(range)); });
    else if (info.GetDataType() == DataType::Boolean)
        draw(bool{}, [&] { return random.OneIn(2); });
    return tensor;
}

Layer AsOneLayer(const std::vector<Layer>& parts)
{
    if (parts.size() == 1)
        return parts[0];
    std::vector<Port> inputs;
    for (std::size_t k = 0; k < parts.size(); ++k)
    {
        for (const Port& port : parts[k].GetInputs())
        {
            if (k == 0 || port.value != parts[k - 1].GetOutputs()[0].value)
                inputs.push_back(port);
        }
    }
    const std::vector<Port>& outputs = parts.back().GetOutputs();
    return {FusedDescriptor{{outputs[0].info}}, "fused", inputs, outputs, parts};
}

/// Which sizes are 0 or 1. A resize never changes that.
std::vector<unsigned> SmallSizesOf(const std::vector<Layer>& layers)
{
    std::vector<unsigned> sizes;
    for (const Layer& layer : layers)
    {
        for (const std::vector<Port>* ports : {&layer.GetInputs(), &layer.GetOutputs()})
        {
            for (const Port& port : *ports)
            {
                for (const unsigned size : port.info.GetShape())
                    sizes.push_back(std::min(size, 2U));
            }
        }
    }
    return sizes;
}

/// A workload with its handles, which are its inputs and then its outputs.
class ResizeRig
{
public:
    ResizeRig(const Subject& subject, const Layer& layer, unsigned threads)
        : context{.threads = std::make_shared<ThreadPool>(threads)},
          m_Factory(subject.backend->CreateWorkloadFactory(context))
    {
        QueueDescriptor queue;
        WorkloadInfo info;
        const auto add = [&](const std::vector<Port>& ports, auto& handles, Infos& infos) {
            for (const Port& port : ports)
            {
                handles.push_back(&m_Handles.emplace_back(nullptr, port.info, DenseStrides(port.info),
                                                          static_cast<MemorySourceFlags>(MemorySource::Malloc)));
                infos.push_back(port.info);
            }
        };
        add(layer.GetInputs(), queue.m_Inputs, info.m_InputTensorInfos);
        add(layer.GetOutputs(), queue.m_Outputs, info.m_OutputTensorInfos);
        workload = m_Factory->CreateWorkload(layer, queue, info);
    }

    /// With `random`, some get gaps along one axis. Returns whether the factory supports all the strides.
    bool ResizeHandles(const Layer& layer, Random* random = nullptr)
    {
        bool areSupported = true;
        for (unsigned k = 0; k < m_Handles.size(); ++k)
        {
            const auto inputs = static_cast<unsigned>(layer.GetInputs().size());
            const Port& port = k < inputs ? layer.GetInputs()[k] : layer.GetOutputs()[k - inputs];
            ByteStrides strides = DenseStrides(port.info);
            if (random && !port.constant && port.info.GetNumDimensions() > 0 && random->OneIn(2))
            {
                TensorShape padded = port.info.GetShape();
                padded[random->Between(0, padded.GetNumDimensions() - 1)] += random->Between(1, 5);
                const ByteStrides gaps =
                    DenseStrides(padded, GetDataTypeSize(port.info.GetDataType()) * (random->OneIn(12) ? 2 : 1));
                const bool isSupported =
                    IsDense(port.info, gaps) ||
                    m_Factory->SupportsStrides(layer, k < inputs ? PortSide::Input : PortSide::Output,
                                               k < inputs ? k : k - inputs, gaps);
                if (isSupported || random->OneIn(4))
                {
                    strides = gaps;
                    areSupported &= isSupported;
                }
            }
            m_Handles[k].Unimport();
            m_Handles[k].Resize(port.info.GetShape(), strides, nullptr);
        }
        return areSupported;
    }

    std::uint64_t ScratchBytes() const { return workload->GetMemoryRequirements().value_or(MemoryRequirements{}).size; }

    /// Each tensor, and the scratch, ends at an unmapped page. Without `givesScratch` the workload must find its own.
    void ExpectRightResults(const Layer& layer, const std::vector<Layer>& parts, Random& random, bool givesScratch)
    {
        std::deque<FencedMemory> memory;
        if (givesScratch && ScratchBytes() > 0)
            workload->SetScratch(memory.emplace_back(RoundUp<std::uint64_t>(ScratchBytes(), 64)).Get());
        std::map<ValueId, OwnedTensor> values;
        auto handle = m_Handles.begin();
        const auto import = [&](const Port& port) {
            handle->Import(memory.emplace_back(SpanBytes(port.info, handle->GetByteStrides())).Get(),
                           MemorySource::Malloc);
            return handle++;
        };
        for (const Port& port : layer.GetInputs())
        {
            const OwnedTensor& value = values[port.value] = DrawElements(random, port.info);
            if (port.constant)
                std::memcpy(value.GetMemoryArea(), port.constant->Read().get(), value.GetNumBytes());
            import(port)->CopyInFrom(value.GetMemoryArea());
        }
        std::ranges::for_each(layer.GetOutputs(), import);
        workload->PostAllocationConfigure();
        workload->Execute();

        for (const Layer& part : parts)
        {
            std::vector<ConstTensor> inputs;
            std::vector<Tensor> outputs;
            for (const Port& port : part.GetInputs())
                inputs.emplace_back(values.at(port.value));
            for (const Port& port : part.GetOutputs())
                outputs.push_back(values[port.value] = OwnedTensor(port.info));
            ComputeReference(part.GetOperation(), inputs, outputs);
        }
        handle = m_Handles.begin() + std::ssize(layer.GetInputs());
        for (const Port& port : layer.GetOutputs())
        {
            const OwnedTensor got(port.info);
            handle++->CopyOutTo(got.GetMemoryArea());
            ExpectAlike(got, values.at(port.value));
        }
    }

    const WorkloadContext context;
    std::unique_ptr<IWorkload> workload;

private:
    /// Other tests bound the roundings. A wrong size or stride gives errors as large as the results.
    static void ExpectAlike(const OwnedTensor& got, const OwnedTensor& expected)
    {
        if (got.GetDataType() != DataType::Float32)
        {
            ASSERT_EQ(std::memcmp(got.GetMemoryArea(), expected.GetMemoryArea(), got.GetNumBytes()), 0);
            return;
        }
        const Floats found = ToFloats(got);
        const Floats wanted = ToFloats(expected);
        float largest = 1;
        for (const float x : wanted)
            largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
        for (std::size_t i = 0; i < found.size(); ++i)
        {
            if (found[i] != wanted[i] && !(std::abs(found[i] - wanted[i]) <= 1e-3F * largest))
                FAIL() << "element " << i << " is " << found[i] << ", not " << wanted[i];
        }
    }

    std::unique_ptr<IWorkloadFactory> m_Factory;
    std::deque<HostTensorHandle> m_Handles;
};

/// Empty if the sizes break a primitive's rule.
std::optional<SizedCase> TryToDraw(const std::function<void(SizedCase&)>& draw, unsigned seed, unsigned round)
{
    SizedCase drawn(seed, round);
    try
    {
        draw(drawn);
    }
    catch (const LayerValidationException&)
    {
        return std::nullopt;
    }
    return drawn;
}

/// Whether a cost model chose its kernel, for the sizes that it was made with.
bool DependsOnSizes(const IWorkload& workload)
{
    return workload.GetKernelName().starts_with("planar") || workload.GetKernelName() == "unpacked gemm";
}

void CheckOneResizing(const Subject& subject, unsigned seed, const std::function<void(SizedCase&)>& draw,
                      std::string& accepted)
{
    constexpr unsigned rounds = 6;
    const std::optional<SizedCase> first = TryToDraw(draw, seed, 0);
    if (!first)
        return;
    Random random(seed);
    const unsigned threads = random.OneIn(3) ? 3 : 1;
    const bool givesScratch = !random.OneIn(4);
    ResizeRig rig(subject, AsOneLayer(first->layers), threads);
    IWorkload& workload = *rig.workload;
    std::optional<std::size_t> packs;
    for (unsigned round = random.Between(0, 1); round <= rounds && !testing::Test::HasFailure(); ++round)
    {
        const std::optional<SizedCase> next = TryToDraw(draw, seed, round % rounds);
        if (!next || SmallSizesOf(next->layers) != SmallSizesOf(first->layers))
            continue;
        const Layer layer = AsOneLayer(next->layers);
        SCOPED_TRACE("seed " + std::to_string(seed) + ", round " + std::to_string(round) + ", " +
                     workload.GetKernelName() + " of " + ToString(layer.GetInputs()[0].info));
        const bool takesStrides = rig.ResizeHandles(layer, &random) || workload.GetKernelName() == "reference";
        const bool mayDiffer =
            next->mayDiffer || DependsOnSizes(workload) || DependsOnSizes(*ResizeRig(subject, layer, threads).workload);
        if (!workload.Resize(layer))
        {
            EXPECT_TRUE(!takesStrides || (mayDiffer && round % rounds != 0));
            workload.PostAllocationConfigure();
            EXPECT_THROW(workload.Execute(), RuntimeException);
            continue;
        }
        ASSERT_TRUE(takesStrides);
        if (random.OneIn(6))
            continue;
        rig.ExpectRightResults(layer, next->layers, random, givesScratch);
        const std::string kernel = workload.GetKernelName();
        if (round % rounds != 0)
            accepted += kernel + "\n";

        // Winograd packs the weights of the direct way when its guard first rejects a tile.
        const std::size_t count = rig.context.weights->GetPackCount();
        EXPECT_LE(count, packs.value_or(count) + (kernel.starts_with("winograd") ? 1 : 0));
        packs = packs.value_or(count);

        // Only the scratch of a reshape depends on strides.
        if (!mayDiffer && layer.GetKind() != LayerKind::Reshape)
        {
            const ResizeRig fresh(subject, layer, threads);
            EXPECT_EQ(kernel, fresh.workload->GetKernelName());
            EXPECT_EQ(rig.ScratchBytes(), fresh.ScratchBytes());
        }

        const std::size_t allocations = CountAllocations();
        const bool isAccepted = workload.Resize(layer);
        workload.PostAllocationConfigure();
        EXPECT_TRUE(CountAllocations() == allocations || kernel == "reference");
        EXPECT_TRUE(isAccepted);
    }
}

} // namespace

Port SizedCase::Constant(const TensorInfo& info, float range)
{
    return Constant(info, DrawElements(fixed, info, range).GetMemoryArea());
}

Port SizedCase::Constant(const TensorInfo& info, const void* elements)
{
    return {m_Values++, info, MakeConstant(info, elements)};
}

Port SizedCase::Add(const Operation& operation, std::vector<Port> inputs, const std::optional<TensorInfo>& like)
{
    Infos infos(inputs.size());
    std::ranges::transform(inputs, infos.begin(), &Port::info);
    std::vector<Port> outputs;
    for (const TensorInfo& inferred : operation.InferOutputs(infos))
    {
        Port& output = outputs.emplace_back(Input(like && inferred.IsQuantized() ? *like : inferred));
        output.info.SetShape(inferred.GetShape());
    }
    return layers.emplace_back(operation, "layer", std::move(inputs), std::move(outputs)).GetOutputs()[0];
}

void CheckResizing(const Subject& subject, unsigned cases, const char* kernels,
                   const std::function<void(SizedCase&)>& draw)
{
    if (!subject.backend)
        GTEST_SKIP() << "GpuAcc does not resize";
    std::string accepted;
    const unsigned firstSeed = ReadVariable("ULNA_TEST_SEED", 0);
    for (unsigned seed = firstSeed; seed < firstSeed + cases && !testing::Test::HasFailure(); ++seed)
        CheckOneResizing(subject, seed, draw, accepted);
    std::istringstream names(kernels);
    for (std::string name; !testing::Test::HasFailure() && std::getline(names, name, '|');)
        EXPECT_NE(accepted.find(name), std::string::npos) << "no case resized '" << name << "'";
}

bool AcceptsResize(const Subject& subject, const SizedCase& first, const SizedCase& second)
{
    ResizeRig rig(subject, AsOneLayer(first.layers), 1);
    rig.ResizeHandles(AsOneLayer(second.layers));
    return rig.workload->Resize(AsOneLayer(second.layers));
}

} // namespace ulna::test
