#pragma once

#include "runtime/PlanCache.hpp"
#include "runtime/State.hpp"

namespace ulna
{

/// Does the work of an Engine. It takes a call from stage to stage, compiles any stage that is not cached, and keeps
/// the model's state. It serves one call at a time, between Begin() and End().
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
    bool KnowsOutputInfos(Span<TensorInfo> inputs);
    std::vector<TensorInfo> GetOutputInfos(Span<TensorInfo> inputs);
    PlanReport Inspect(Span<TensorInfo> inputs);
    void ResetState() { m_State.Reset(); }
    void SetVerifyCallback(std::function<void(const VerifyEvent&)> callback);
    Observers& GetObservers() { return m_Observers; }

private:
    void SetInfo(std::size_t index, const TensorInfo& given);
    void SetInputs(Span<ConstTensor> inputs);

    PlannedStage& GetFirstStage(Span<TensorInfo> inputs);
    PlannedStage& GetFirstStage();
    PlannedStage& GetNextStage(const GraphBreak& graphBreak);
    PlannedStage Compile(Cursor cursor, ConstantPtr guardValue) const;

    const PlannedStage& CheckMemory(const PlannedStage& first) const;
    PlannedStage& RunUntilLastStage();
    std::optional<std::uint64_t> ForecastTrips(const Handover& handover) const;
    void RunStage(PlannedStage& stage, std::optional<std::uint64_t> furtherTrips = {});
    void Apply(const Write& write, std::optional<std::uint64_t> furtherTrips);
    void RunLastStage(PlannedStage& stage);

    const Program& m_Program;
    const Targets& m_Targets;
    const EngineOptions& m_Options;
    PlanCache<StartKey> m_FirstStages;
    PlanCache<ResumeKey> m_LaterStages;
    TensorPool m_Pool;
    TensorPool m_OutputPool{TensorPool::Use::Outputs};
    State m_State;
    Observers m_Observers;

    // Working storage for the current call. These are members so that a steady run allocates nothing.
    StartKey m_Start;
    ResumeKey m_Resume;
    std::uint64_t m_Compilations = 0;
    std::vector<HeldBuffer> m_Ports; ///< The inputs of the stage that comes next and, while it runs, its outputs.
    std::vector<HeldBuffer> m_Kept;
    std::vector<HeldBuffer> m_Dense; ///< The growing tensors that the stage reads.
    std::vector<Buffer> m_Buffers;   ///< The ports, as a plan takes them.
    std::vector<Buffer> m_Outputs;   ///< The caller's.
};

} // namespace ulna
