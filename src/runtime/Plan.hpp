#pragma once

#include "compiler/MemoryPlanner.hpp"
#include "runtime/IoBinding.hpp"
#include "runtime/memory/ArenaFences.hpp"
#include "runtime/memory/LazyTables.hpp"

#include <ulna/Engine.hpp>

namespace ulna
{

using DebugCallback = std::function<void(const DebugEvent&)>;
using ProfileCallback = std::function<void(const ProfileEvent&)>;
using VerifyCallback = std::function<void(const VerifyEvent&)>;

/// The callbacks that watch a run. Any of them may be empty.
struct Observers
{
    DebugCallback debug;
    ProfileCallback profile;
    VerifyCallback verify;
};

/// An executable form of a Schedule: its tensor handles, its workloads, and their offsets in the engine's arenas.
/// Creating a plan allocates no tensor and packs no weights. Its first run does both.
class Plan
{
public:
    Plan(Schedule schedule, const Targets& targets, const BufferStrides& buffers);

    /// The buffers have the shapes and strides that the plan was compiled for.
    void Run(Span<Buffer> inputs, Span<Buffer> outputs, bool strict, const Observers& observers);

    std::size_t GetNumOutputs() const { return m_Schedule.graph.outputs.size(); }
    const TensorInfo& GetOutputInfo(std::size_t index) const;
    /// By how much the arenas must grow before it can run.
    std::uint64_t CountMissingBytes() const;
    PlanReport Report() const;

private:
    /// A tensor's memory with all its views, or a workload's scratch.
    struct Block
    {
        ValueId value;
        IWorkload* scratchOf; ///< Null for a tensor.
    };

    struct Arena
    {
        MemorySpace* space;
        std::vector<Block> blocks = {};
        std::vector<Lifetime> lifetimes = {};
        ArenaPlan plan = {};
        std::uint64_t boundGeneration = 0;
        std::optional<ArenaFences> fences = {}; ///< Only in host memory, under AddressSanitizer.
    };

    /// What a run needs to know of a node. A model of thousands of small layers would wait for the nodes themselves to
    /// come from memory.
    struct Step
    {
        const IWorkloadFactory* backend; ///< Null for the engine itself.
        bool isImport;
        bool readsLazyTable;
    };

    void CreateWorkloads();
    void CreateIoBindings(const BufferStrides& buffers);
    void PlanMemory();
    Arena& ArenaOf(MemorySpace* space);
    void FillConstants();
    void Prepare();
    template <typename Visit>
    void ForEachFenced(const Visit& visit);
    /// Synchronizes the backend that was working, unless it is this one. Null stands for the engine itself.
    void TurnTo(const IWorkloadFactory* backend);
    void TurnToBackendOf(NodeId id);
    void EndRun() noexcept;
    void Execute(NodeId id);
    void ExecuteTimed(NodeId id, const ProfileCallback& callback);
    PlanReport::Layer ReportLayer(NodeId id) const;
    WorkloadReport ReportWorkload(NodeId id) const;
    ITensorHandle& GetHandleInUse(ValueId value);
    void LoadRows(const Node& node);
    OwnedTensor Read(ValueId value);
    std::vector<OwnedTensor> ReadInputs(Span<Buffer> inputs);
    void ReportOutputs(NodeId id, const DebugCallback& callback);

    Schedule m_Schedule;
    const Targets& m_Targets;
    std::vector<ValueId> m_HandleRoots;

    // Members are destroyed in reverse order, so workloads go before the handles that they point to, and handles before
    // their memory.
    std::vector<std::shared_ptr<const void>> m_ConstantMemory;
    LazyTables m_Tables;
    HandleTable m_Handles;
    std::deque<IoBinding> m_IoBindings;
    std::vector<std::unique_ptr<IWorkload>> m_Workloads; ///< For each node. Null for a view.

    std::vector<IoBinding*> m_Inputs; ///< Null for an input that nothing reads.
    std::vector<IoBinding*> m_Outputs;
    std::unordered_map<ValueId, IoBinding*> m_IoBindingOf;
    std::vector<Arena> m_Arenas;
    std::vector<ValueId> m_UnfilledConstants;
    /// Values that still need Allocate(), because their factory has no memory manager.
    std::vector<ValueId> m_Unallocated;
    std::vector<Step> m_Steps;             ///< For each node, from the first run.
    std::vector<WorkloadReport> m_Reports; ///< For each node, from the first run that is profiled.
    bool m_Configured = false;
    const IWorkloadFactory* m_Working = nullptr; ///< The backend that may have work in a queue.
};

} // namespace ulna
