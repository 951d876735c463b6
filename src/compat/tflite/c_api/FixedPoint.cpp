#include "compat/tflite/c_api/FixedPoint.hpp"

#include "compat/tflite/c_api/FixedPointWorkload.hpp"
#include "internal/Interface.hpp"

#include <ulna/backends/HostMemory.hpp>
#include <ulna/backends/IBackend.hpp>

namespace ulna::c_api
{
namespace
{

/// The multiply-adds of one run. A streaming wake-word model has about a third of this.
constexpr std::uint64_t MaxMultiplyAdds = 1 << 17;
/// Larger files are ruled out without compiling them.
constexpr std::uint64_t MaxFileBytes = 4 * MaxMultiplyAdds;
/// On Arm, TensorFlow Lite has other kernels, whose rounding this backend has not been held to.
#ifdef __x86_64__
constexpr bool MatchesOnThisCpu = true;
#else
constexpr bool MatchesOnThisCpu = false;
#endif
constexpr const char* FixedPointId = "FixedPoint";

std::uint64_t CountMultiplyAdds(const TensorInfo& weights, const TensorInfo& output)
{
    const unsigned channels = output.GetShape()[output.GetNumDimensions() - 1];
    return channels == 0 ? 0 : output.GetNumElements() / channels * weights.GetNumElements();
}

class FixedPointFactory final : public IWorkloadFactory
{
public:
    const BackendId& GetBackendId() const override { return m_Id; }

protected:
    Selection Select(const Layer& layer) const override
    {
        if (!FixedPointWorkload::Takes(layer))
            return Selection::Refuse("it takes only int8 convolutions and matrix products");
        // A program may resize a tiny model to a large batch.
        if (CountMultiplyAdds(layer.GetInputs()[1].info, layer.GetOutputs()[0].info) > MaxMultiplyAdds)
            return Selection::Refuse("the layer is too large");
        const auto make = [&layer](const QueueDescriptor& handles, const WorkloadInfo& info) {
            return std::make_unique<FixedPointWorkload>(layer, handles, info);
        };
        return {make, {}};
    }

private:
    BackendId m_Id = FixedPointId;
};

/// It uses CpuAcc's tensor handles, so tensors pass between the two with no copy.
class FixedPointBackend final : public IBackend
{
public:
    const BackendId& GetId() const override { return m_Id; }
    std::shared_ptr<IMemoryManager> CreateMemoryManager() const override
    {
        return std::make_shared<HostMemoryManager>();
    }

    std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const override
    {
        return {CpuAccTensorHandleFactory::GetIdStatic()};
    }

    std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& /*context*/) const override
    {
        return std::make_unique<FixedPointFactory>();
    }

private:
    BackendId m_Id = FixedPointId;
};

bool IsCheap(const PlanReport& plan)
{
    std::uint64_t total = 0;
    for (const PlanReport::Layer& layer : plan.layers)
    {
        if (layer.backend == FixedPointId)
            total += CountMultiplyAdds(plan.values[layer.inputs[1]].info, plan.values[layer.outputs[0]].info);
        else if (layer.type.find("Convolution") != std::string::npos || layer.type.find("MatMul") != std::string::npos)
            return false;
    }
    return plan.cut.empty() && total > 0 && total <= MaxMultiplyAdds;
}

} // namespace

void UseFixedPointIfCheap(const Model& model, EngineOptions& options)
{
    if (!MatchesOnThisCpu || internal::GetFileInfo(model).size > MaxFileBytes)
        return;
    EngineOptions trial = options;
    trial.threads = 1;
    trial.customBackends.push_back(std::make_shared<FixedPointBackend>());
    trial.backends.insert(trial.backends.begin(), FixedPointId);
    std::vector<TensorInfo> inputs;
    for (const TensorSpec& input : model.GetInputs())
        inputs.push_back(input.info);
    try
    {
        if (!IsCheap(Engine(model, trial).Inspect(inputs)))
            return;
    }
    catch (const Exception&)
    {
        return; // The model may need a resize first. Any other fault is reported when the program's own call meets it.
    }
    options.customBackends = trial.customBackends;
    options.backends = trial.backends;
}

} // namespace ulna::c_api
