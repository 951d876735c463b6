// A backend whose abilities a test chooses. It computes with CpuRef's kernels, and throws std::logic_error when the
// engine asks it for anything that it has not offered.
#pragma once

#include <ulna/Engine.hpp>
#include <ulna/backends/HostMemory.hpp>
#include <ulna/backends/IBackend.hpp>

namespace ulna::test
{

using LayerFilter = std::function<bool(const Layer&)>;

/// Takes the layers whose names begin with `prefix`.
LayerFilter Named(const std::string& prefix);

enum class Merging
{
    None,
    FusePairs, ///< A layer with its only reader.
    PreCompile,
};

struct Abilities
{
    std::string id = "Mock";
    LayerFilter accepts = {}; ///< Empty takes all.
    bool computesInFloat16 = false;

    MemorySourceFlags importFlags = Combine(MemorySource::Malloc);
    MemorySourceFlags exportFlags = Combine(MemorySource::Malloc);
    unsigned importAlignment = 4;
    bool maps = true;
    bool pads = false;
    bool fallbackImportDisabled = false;
    bool subTensors = true;
    bool stridedHandles = true;
    bool inPlace = false;

    bool takesStrides = true;
    bool replacesHandles = true;
    bool runsMemCopy = true;
    MemoryRequirements scratch = {};

    bool legacy = false;              ///< It has no handle factory.
    std::string memorySpace = "host"; ///< Empty for no memory manager.
    std::vector<ITensorHandleFactory::FactoryId> preferences = {};
    Merging merging = Merging::None;
    std::function<std::vector<Substitution>(const Subgraph&, const WorkloadContext&)> optimize = {};
    std::string unavailableReason = {};

    /// If set, the backend supports resizing. This tells whether a workload that was made for `first` takes `next`.
    std::function<bool(const Layer& first, const Layer& next)> resizes = {};

    Precision precision = {};
    /// May change the result of each primitive, in a group or not, before anything reads it.
    std::function<void(const Layer&, Span<ConstTensor> operands, const Tensor& result)> afterPart = {};
    std::function<void(const Layer&, const QueueDescriptor&)> afterWorkload = {};
};

class MockTensorHandleFactory final : public ITensorHandleFactory
{
public:
    /// `abilities` must outlive the factory and its handles.
    MockTensorHandleFactory(const Abilities& abilities, std::weak_ptr<HostMemoryManager> manager);

    /// That of the backend "Mock".
    static const FactoryId& GetIdStatic();
    static FactoryId IdFor(const std::string& backend) { return backend + "/TensorHandleFactory"; }
    const FactoryId& GetId() const override { return m_Id; }

    using Handle = std::unique_ptr<ITensorHandle>;
    Handle CreateTensorHandle(const TensorInfo& info) const override;
    Handle CreateTensorHandle(const TensorInfo& info, DataLayout layout) const override;
    Handle CreateTensorHandle(const TensorInfo& info, bool isMemoryManaged) const override;
    Handle CreateTensorHandle(const TensorInfo& info, DataLayout layout, bool isMemoryManaged) const override;
    Handle CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                 const unsigned* origin) const override;
    Handle CreateStridedHandle(ITensorHandle* parent, const TensorInfo& info,
                               const ByteStrides& strides) const override;

    bool SupportsSubTensors() const override { return m_Abilities.subTensors; }
    bool SupportsStridedHandles() const override { return m_Abilities.stridedHandles; }
    bool SupportsInPlaceComputation() const override { return m_Abilities.inPlace; }
    bool SupportsMapUnmap() const override { return m_Abilities.maps; }
    MemorySourceFlags GetImportFlags() const override { return m_Abilities.importFlags; }
    MemorySourceFlags GetExportFlags() const override { return m_Abilities.exportFlags; }
    std::vector<Capability> GetCapabilities(const Layer* layer, const Layer* connectedLayer,
                                            CapabilityClass capabilityClass) override;

private:
    const Abilities& m_Abilities;
    FactoryId m_Id;
    std::weak_ptr<HostMemoryManager> m_Manager;
};

std::shared_ptr<IBackend> MakeMock(Abilities abilities);
/// A real backend under another id, which takes only some of its layers.
std::shared_ptr<IBackend> Restrict(std::shared_ptr<IBackend> backend, const BackendId& id, LayerFilter accepts);

/// One thread, and these mocks, followed by the built-in backends of `then`.
EngineOptions On(const std::vector<Abilities>& mocks, const std::vector<BackendId>& then = {});
inline EngineOptions OnCpuAcc() { return On({}, {Compute::CpuAcc}); }
inline EngineOptions OnCpuRef() { return On({}, {Compute::CpuRef}); }

} // namespace ulna::test
