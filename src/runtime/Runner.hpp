#pragma once

#include "base/Budget.hpp"
#include "runtime/StageCompiler.hpp"
#include "runtime/state/State.hpp"

#include <map>

namespace ulna
{

/// Does the work of an Engine. It takes a call from stage to stage, and keeps the model's state. It serves one call at
/// a time, between Begin() and End().
class Runner
{
public:
    Runner(const Program& program, const Targets& targets, const EngineOptions& options);

    void Begin(const Entry& entry);
    /// Call this after every Begin(), even if the call failed.
    void End() noexcept;

    // These are documented at Engine's methods of the same names.
    std::vector<OwnedTensor> Run(Span<ConstTensor> inputs);
    void Run(Span<ConstTensor> inputs, Span<Tensor> outputs);
    std::vector<OwnedTensor> RunSelected(Span<ConstTensor> inputs, Span<SelectedOutput> outputs);
    bool KnowsOutputInfos(Span<TensorInfo> inputs);
    std::vector<TensorInfo> GetOutputInfos(Span<TensorInfo> inputs);
    PlanReport Inspect(Span<TensorInfo> inputs);
    std::vector<PlanReport> InspectLaterStages(Span<TensorInfo> inputs);
    const CompileStats& GetCompileStats() const { return m_Compiler.GetStats(); }
    void ResetState() { m_State.Reset(); }
    void CopyStateFrom(const Runner& other) { m_State.CopyFrom(other.m_State, m_Pool); }
    void SetVerifyCallback(std::function<void(const VerifyEvent&)> callback);
    Observers& GetObservers() { return m_Observers; }

private:
    void SetInfo(std::size_t index, const TensorInfo& given);
    void SetInputs(Span<ConstTensor> inputs);
    void SetOutput(std::size_t index, const Tensor& buffer);
    void RequireOutput(const PlannedStage& last, std::size_t index, const Tensor& buffer) const;
    OwnedTensor MakeOutput(const PlannedStage& last, std::size_t index, std::vector<budget::Charge>& charges);
    void Select(const std::vector<std::size_t>& outputs);

    PlannedStage& GetFirstStage();
    PlannedStage& GetFirstStage(Span<TensorInfo> inputs);
    template <typename Reach>
    PlannedStage& WithInitialSizes(const Reach& reach);
    void EvaluateNextState(const PlannedStage& last);

    const PlannedStage& CheckMemory(const PlannedStage& first) const;
    PlannedStage& RunUntilLastStage();
    PlannedStage& RunEarlierStages();
    std::optional<std::uint64_t> ForecastTrips(const PlannedStage& stage) const;
    void AddOutputPorts(const PlannedStage& stage);
    void RunStage(PlannedStage& stage, std::optional<std::uint64_t> furtherTrips = {});
    void Apply(const Write& write, const SizeValues& sizes, std::optional<std::uint64_t> furtherTrips);
    void RunLastStage(PlannedStage& stage);

    const Program& m_Program;
    const EngineOptions& m_Options;
    /// The programs for some of an entry's outputs. Each lives as long as a cached stage comes from it.
    std::map<std::pair<const Entry*, std::vector<std::size_t>>, std::weak_ptr<const Program>> m_Selections;
    StageCompiler m_Compiler;
    TensorPool m_Pool;
    TensorPool m_OutputPool{TensorPool::Use::Outputs};
    State m_State;
    std::optional<unsigned> m_ProvenGuess; ///< Of the state's initial sizes.
    Observers m_Observers;

    // Working storage for the current call. These are members so that a steady run allocates nothing.
    Request m_Request;
    std::vector<std::byte> m_GuardValue;
    StateInfos m_NextState;
    std::vector<HeldBuffer> m_Ports; ///< The inputs of the stage that comes next and, while it runs, its outputs.
    std::vector<HeldBuffer> m_Kept;
    std::vector<HeldBuffer> m_Dense; ///< The growing tensors that the stage reads.
    std::vector<Buffer> m_Buffers;   ///< The ports, as a plan takes them.
    std::vector<Buffer> m_Outputs;   ///< The caller's.
};

} // namespace ulna
