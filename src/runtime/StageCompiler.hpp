#pragma once

#include "runtime/StageCache.hpp"
#include "runtime/memory/TensorPool.hpp"

namespace ulna
{

/// What a call asks of a model, apart from the elements of its inputs.
struct Request
{
    std::shared_ptr<const Program> program;
    const Entry* entry = nullptr;    ///< One of the program's.
    std::vector<TensorShape> shapes; ///< Of the inputs.
    const StateInfos* state = nullptr;
    BufferStrides strides;
    std::vector<std::optional<Growth>> growth; ///< Of the inputs of the stage that is asked for. It may be short.
    /// The caller wants the outputs' shapes without a run, so the first stage should reach as far as it can.
    bool asksForShapes = false;
};

/// Gives a run a plan for each of its stages, in the cheapest way that it can:
///
/// 1. a cached plan that has the right sizes already;
/// 2. a cached plan, resized, whose variant's guards the sizes pass;
/// 3. a new plan for such a variant, from placement on, if no plan can be resized;
/// 4. a new variant, lowered and rewritten.
class StageCompiler
{
public:
    StageCompiler(const Targets& targets, const EngineOptions& options);

    /// The result's values are bound to this run's parameters. It stays valid until the next Trim().
    PlannedStage& GetFirst(const Request& request);
    /// `before` has ended in a graph break. `guardValue` has the bytes of the value that it needs, if any.
    PlannedStage& GetNext(const Request& request, const PlannedStage& before, Span<std::byte> guardValue);
    /// Like GetNext(), for a value that is only assumed. It neither uses nor changes the cache.
    PlannedStage CompileAssuming(const Request& request, const PlannedStage& before, Span<std::byte> guardValue);
    /// Readies a plan for its next run. After a resize, that is part of the resize's time.
    void Prepare(PlannedStage& stage);

    /// Evicts what is beyond the caches' capacities, except for the stage that was returned last.
    void Trim();
    /// While this is set, a plan keeps the model as written, and serves only the sizes that it was lowered for.
    void SetVerifying(bool isVerifying);
    const CompileStats& GetStats() const { return m_Stats; }

private:
    void SetResumption(const PlannedStage& before, Span<std::byte> guardValue);
    template <typename Key, typename Lower>
    PlannedStage& Get(StageCache<Key>& cache, const Key& key, const Request& request, const Lower& lower);
    bool Bind(Variant& variant, const Request& request);
    bool Resize(PlannedStage& stage, const Request& request);
    void ChooseCapacities(const Variant& variant, const Request& request);
    const BufferStrides& SelectStrides(const Variant& variant, const Request& request);

    std::shared_ptr<Variant> LowerFirst(const Request& request, std::vector<bool> varying);
    std::shared_ptr<Variant> LowerNext(const Request& request, const GraphBreak& graphBreak, Span<std::byte> guardValue,
                                       std::vector<bool> varying) const;
    std::shared_ptr<Variant> Optimise(Stage stage, const Request& request) const;
    PlannedStage MakePlan(std::shared_ptr<Variant> variant, const Request& request);

    const Targets& m_Targets;
    const EngineOptions& m_Options;
    const bool m_CanResize;
    bool m_IsVerifying = false;
    StageCache<StartKey> m_FirstStages;
    StageCache<ResumeKey> m_LaterStages;
    CompileStats m_Stats;
    std::uint64_t m_ChangesInRun = 0; ///< Compiles and resizes, after its first stage.

    // Working storage. These are members so that a run allocates nothing unless it compiles.
    StartKey m_Start;
    ResumeKey m_Resume;
    std::vector<std::int64_t> m_Parameters;
    std::vector<std::int64_t> m_GraphSizes;
    std::vector<unsigned> m_Capacities;
    BufferStrides m_Strides;
};

} // namespace ulna
