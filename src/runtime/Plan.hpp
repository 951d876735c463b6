#pragma once

#include "runtime/Resizer.hpp"
#include "runtime/memory/ArenaLayout.hpp"
#include "runtime/memory/LazyTables.hpp"
#include "runtime/state/InPlaceScatters.hpp"
#include "runtime/verify/RewriteAudit.hpp"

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
    /// `written` is for verification, and must outlive the plan.
    Plan(Schedule schedule, const Targets& targets, const BufferStrides& buffers,
         const verify::WrittenGraph* written = nullptr);

    /// Sets the graph's size inputs, if it has any. A resize does this by itself.
    void FillSizeInputs(const SizeValues& sizes);

    /// As Resizer::Resize(). It allocates only if a tensor outgrows its place in the arena.
    bool Resize(const SizeValues& sizes, const BufferStrides& buffers);
    /// Whether it has run, and has been resized since.
    bool AwaitsReconfiguring() const { return m_IsResized && !m_Steps.empty(); }
    /// Allocates and binds memory, fills constants and configures workloads, as far as that is not done yet. Each step
    /// can safely be repeated after a failure.
    void Prepare();
    /// Prepares the plan and runs it. The buffers have the shapes and strides that it was last sized for. An output
    /// that it UpdatesInPlace() must already hold its input's elements, and `log` gets those that are overwritten.
    void Run(Span<Buffer> inputs, Span<Buffer> outputs, bool strict, const Observers& observers, UndoLog& log);

    bool UpdatesInPlace(std::size_t output) const { return m_Outputs[output]->IsUpdated(); }
    /// False for an input that no layer reads, or that is read through the output that updates it.
    bool BindsInput(std::size_t index) const { return m_Inputs[index] != nullptr; }
    const TensorInfo& GetInputInfo(std::size_t index) const;
    std::size_t GetNumOutputs() const { return m_Schedule.graph.outputs.size(); }
    const TensorInfo& GetOutputInfo(std::size_t index) const;
    /// By how much the arenas must grow before it can run.
    std::uint64_t CountMissingBytes() const { return m_Arenas->CountMissingBytes(); }
    /// Calls a check of the memory limit. If it fails, the plan gives up its spare capacity, and tries once more.
    template <typename Check>
    void RequireRoom(const Check& check)
    {
        try
        {
            check();
        }
        catch (const LimitExceededException&)
        {
            if (!m_Arenas->Tighten())
                throw;
            check();
        }
    }
    /// It gives up any spare capacity, so that the report shows what the present sizes need.
    PlanReport Report();

private:
    /// What a run needs to know of a node. A model of thousands of small layers would wait for the nodes themselves to
    /// come from memory.
    struct Step
    {
        const IWorkloadFactory* backend; ///< Null for the engine itself.
        bool isImport;
        bool readsLazyTable;
        bool overwritesState;
    };

    void CreateWorkloads();
    void CreateIoBindings(const BufferStrides& buffers);
    void FillConstants();
    void Configure(NodeId id);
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
    void SaveSlices(NodeId id, Span<Buffer> outputs, UndoLog& log);
    OwnedTensor Read(ValueId value);
    std::vector<OwnedTensor> ReadInputs(Span<Buffer> inputs);
    void ReportOutputs(NodeId id, const DebugCallback& callback);

    Schedule m_Schedule;
    const Targets& m_Targets;
    const verify::WrittenGraph* m_Written;
    std::vector<ValueId> m_HandleRoots;
    InPlaceScatters m_Scatters{m_Schedule};

    // Members are destroyed in reverse order, so workloads go before the handles that they point to, and handles before
    // their memory.
    std::vector<std::shared_ptr<const void>> m_ConstantMemory;
    LazyTables m_Tables;
    HandleTable m_Handles;
    std::deque<IoBinding> m_IoBindings;
    std::vector<std::unique_ptr<IWorkload>> m_Workloads; ///< For each node. Null for a view.

    std::vector<IoBinding*> m_Inputs; ///< Null for an input that nothing reads.
    std::vector<IoBinding*> m_Outputs;
    Resizer::IoBindings m_IoBindingOf;
    std::unique_ptr<ArenaLayout> m_Arenas;
    std::unique_ptr<Resizer> m_Resizer;                  ///< From the first resize.
    std::vector<std::vector<std::int64_t>> m_SizeInputs; ///< The memory of Graph::sizeInputs.
    std::vector<ValueId> m_UnfilledConstants;
    std::vector<Step> m_Steps;                   ///< For each node, from the first run.
    std::vector<WorkloadReport> m_Reports;       ///< For each node, from the first run that is profiled.
    bool m_NeedsConfiguring = true;              ///< Every workload does.
    bool m_IsResized = false;                    ///< Those that vary do.
    const IWorkloadFactory* m_Working = nullptr; ///< The backend that may have work in a queue.
};

} // namespace ulna
