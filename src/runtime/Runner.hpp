#pragma once

#include "runtime/StageCompiler.hpp"
#include "runtime/State.hpp"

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
    bool KnowsOutputInfos(Span<TensorInfo> inputs);
    std::vector<TensorInfo> GetOutputInfos(Span<TensorInfo> inputs);
    PlanReport Inspect(Span<TensorInfo> inputs);
    std::vector<PlanReport> InspectLaterStages(Span<TensorInfo> inputs);
    const CompileStats& GetCompileStats() const { return m_Compiler.GetStats(); }
    void ResetState() { m_State.Reset(); }
    void SetVerifyCallback(std::function<void(const VerifyEvent&)> callback);
    Observers& GetObservers() { return m_Observers; }

private:
    void SetInfo(std::size_t index, const TensorInfo& given);
    void SetInputs(Span<ConstTensor> inputs);

    PlannedStage& GetFirstStage(Span<TensorInfo> inputs);

    const PlannedStage& CheckMemory(const PlannedStage& first) const;
    PlannedStage& RunUntilLastStage();
    std::optional<std::uint64_t> ForecastTrips(const PlannedStage& stage) const;
    void RunStage(PlannedStage& stage, std::optional<std::uint64_t> furtherTrips = {});
    void Apply(const Write& write, const SizeValues& sizes, std::optional<std::uint64_t> furtherTrips);
    void RunLastStage(PlannedStage& stage);

    const EngineOptions& m_Options;
    StageCompiler m_Compiler;
    TensorPool m_Pool;
    TensorPool m_OutputPool{TensorPool::Use::Outputs};
    State m_State;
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
