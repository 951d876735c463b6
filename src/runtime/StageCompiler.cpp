#include "runtime/StageCompiler.hpp"

#include "backends/reference/RefBackend.hpp"
#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "graph/ir/Specialise.hpp"
#include "runtime/memory/GrowingBuffer.hpp"

#include <chrono>

namespace ulna
{
namespace
{

/// One run may go through many stages, and a cache too small for them all would never hit.
constexpr std::size_t LaterStagesPerPlan = 16;
constexpr std::int64_t MaxAxisSize = std::numeric_limits<unsigned>::max();

/// Adds its own lifetime to a total.
class Stopwatch
{
public:
    explicit Stopwatch(std::int64_t& totalNs) : m_TotalNs(totalNs) {}
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch() { m_TotalNs += std::chrono::nanoseconds(std::chrono::steady_clock::now() - m_Start).count(); }

private:
    std::int64_t& m_TotalNs;
    std::chrono::steady_clock::time_point m_Start = std::chrono::steady_clock::now();
};

bool AreSameBuffersStrided(const BufferStrides& a, const BufferStrides& b)
{
    const auto agree = [](const auto& x, const auto& y) { return x.has_value() == y.has_value(); };
    return std::ranges::equal(a.inputs, b.inputs, agree) && std::ranges::equal(a.outputs, b.outputs, agree);
}

/// Only the last stage knows which tensors the state will hold, and can be undone if it fails.
std::vector<InPlaceUpdate> FindStateUpdates(const Stage& stage, const Entry& entry)
{
    if (stage.handover.graphBreak)
        return {};
    std::vector<bool> mayChange;
    for (const std::optional<std::size_t>& callersInput : stage.callersInputs)
        mayChange.push_back(!callersInput);
    for (const std::size_t port : stage.handover.kept)
    {
        if (port < mayChange.size())
            mayChange[port] = false;
    }
    return FindInPlaceUpdates(stage.graph, std::move(mayChange), entry.outputs.size());
}

TensorInfo GetOutputInfo(const Variant& variant, std::size_t output)
{
    const SymGraph& graph = variant.stage.graph;
    return variant.values(graph.values[graph.outputs[output]].info);
}

} // namespace

StageCompiler::StageCompiler(const Targets& targets, const EngineOptions& options)
    : m_Targets(targets), m_Options(options), m_CanResize(targets.SupportResizing()),
      m_FirstStages(options.planCacheSize), m_LaterStages(options.planCacheSize * LaterStagesPerPlan)
{}

void StageCompiler::Trim()
{
    m_FirstStages.Trim();
    m_LaterStages.Trim();
}

void StageCompiler::SetVerifying(bool isVerifying)
{
    if (isVerifying && !m_IsVerifying)
    {
        m_FirstStages.Clear();
        m_LaterStages.Clear();
    }
    m_IsVerifying = isVerifying;
}

PlannedStage& StageCompiler::GetFirst(const Request& request)
{
    m_ChangesInRun = 0;
    m_Start.entry = request.entry;
    m_Start.ranks.clear();
    m_Start.state = *request.state;
    m_Parameters.clear();
    for (const TensorShape& shape : request.shapes)
    {
        m_Start.ranks.push_back(shape.GetNumDimensions());
        m_Parameters.insert(m_Parameters.end(), shape.begin(), shape.end());
    }
    for (std::optional<TensorInfo>& info : m_Start.state)
    {
        if (!info)
            continue;
        m_Parameters.insert(m_Parameters.end(), info->GetShape().begin(), info->GetShape().end());
        info->SetShape(TensorShape(info->GetNumDimensions()));
    }
    return Get(m_FirstStages, m_Start, request,
               [&](std::vector<bool> varying) { return LowerFirst(request, std::move(varying)); });
}

void StageCompiler::SetResumption(const PlannedStage& before, Span<std::byte> guardValue)
{
    const GraphBreak& graphBreak = before.GetHandover().graphBreak.value();
    m_Resume.graphBreak = graphBreak.identity;
    m_Resume.guardValue.assign(guardValue.begin(), graphBreak.needsSizes ? guardValue.begin() : guardValue.end());
    m_Parameters.clear();
    for (const Dim& size : graphBreak.sizes)
        m_Parameters.push_back(before.GetValues()(size));
    const DataType type = graphBreak.neededInfo.GetDataType();
    for (std::size_t offset = 0; graphBreak.needsSizes && offset < guardValue.size(); offset += GetDataTypeSize(type))
        m_Parameters.push_back(LoadCounter(&guardValue[offset], type));
}

PlannedStage& StageCompiler::GetNext(const Request& request, const PlannedStage& before, Span<std::byte> guardValue)
{
    SetResumption(before, guardValue);
    m_Resume.program = request.program.get();
    const std::uint64_t changes = m_Stats.compiles + m_Stats.resizes;
    PlannedStage& stage = Get(m_LaterStages, m_Resume, request, [&](std::vector<bool> varying) {
        return LowerNext(request, before.GetHandover().graphBreak.value(), guardValue, std::move(varying));
    });
    if (m_Stats.compiles + m_Stats.resizes != changes)
    {
        budget::CheckShapeChanges(++m_ChangesInRun);
        stage.plan->RequireRoom([&] { stage.folding.Check(stage.plan->CountMissingBytes()); });
    }
    return stage;
}

PlannedStage StageCompiler::CompileAssuming(const Request& request, const PlannedStage& before,
                                            Span<std::byte> guardValue)
{
    SetResumption(before, guardValue);
    Request assumed = request;
    assumed.asksForShapes = false;
    return MakePlan(LowerNext(assumed, before.GetHandover().graphBreak.value(), guardValue, {}), assumed);
}

/// Binds the variant to this run's parameters, and evaluates its graph's sizes. Returns false if it cannot serve them.
bool StageCompiler::Bind(Variant& variant, const Request& request)
{
    if (request.asksForShapes && variant.stage.hasAvoidableBreak && !variant.stage.pinsToAvoidBreaks)
        return false;
    if ((variant.written && variant.hints != m_Parameters) || !variant.values.Bind(m_Parameters))
        return false;
    m_GraphSizes.clear();
    for (const Dim& size : variant.graphSizes)
    {
        // For a size that is too large for an axis, lowering again either gives the right message or avoids that size.
        const std::optional<std::int64_t> value = variant.values.Evaluate(size);
        if (!value || (size.Hint() <= MaxAxisSize && *value > MaxAxisSize))
            return false;
        m_GraphSizes.push_back(*value);
    }
    ChooseCapacities(variant, request);
    return true;
}

void StageCompiler::ChooseCapacities(const Variant& variant, const Request& request)
{
    // Returns the bytes of the blocks that are new.
    const auto choose = [&](bool savesMemory) {
        std::uint64_t bytes = 0;
        m_Capacities.assign(variant.updates.size(), 0);
        for (std::size_t k = 0; k < variant.updates.size(); ++k)
        {
            const auto& [input, output, axis] = variant.updates[k];
            if (!axis)
                continue;
            const std::optional<Growth> growth = input < request.growth.size() ? request.growth[input] : std::nullopt;
            TensorInfo info = GetOutputInfo(variant, output);
            info.GetShape()[*axis] = m_Capacities[k] = ChooseCapacity(growth, info, *axis, savesMemory);
            if (!growth || growth->capacity != m_Capacities[k])
                bytes += std::min(info.GetNumBytes(), ~bytes);
        }
        return bytes;
    };
    try
    {
        // Rows that may never be needed must not make a run fail, so they leave as much again for the rest of it.
        if (const std::uint64_t bytes = choose(false); bytes > 0)
            budget::CheckMemory(bytes + std::min(bytes, ~bytes));
    }
    catch (const LimitExceededException&)
    {
        choose(true);
    }
}

template <typename Key, typename Lower>
PlannedStage& StageCompiler::Get(StageCache<Key>& cache, const Key& key, const Request& request, const Lower& lower)
{
    const auto isSized = [&](PlannedStage& stage) {
        return stage.isSized && stage.strides == request.strides && Bind(*stage.variant, request) &&
               stage.graphSizes == m_GraphSizes && stage.capacities == m_Capacities;
    };
    if (PlannedStage* stage = cache.Find(key, isSized))
        return *stage;

    std::shared_ptr<Variant> variant;
    const auto resizes = [&](PlannedStage& stage) {
        if (!Bind(*stage.variant, request))
            return false;
        variant = stage.variant;
        return Resize(stage, request);
    };
    if (PlannedStage* stage = cache.Find(key, resizes))
        return *stage;

    const Stopwatch stopwatch(m_Stats.compileNs);
    if (!variant)
    {
        // A size that the model declares as fixed becomes a symbol once it has been seen to change.
        std::vector<bool> varying(m_Parameters.size());
        cache.Find(key, [&](const PlannedStage& stage) {
            const std::vector<ShapeEnv::Parameter>& known = stage.variant->stage.graph.env->GetParameters();
            for (std::size_t k = 0; k < known.size(); ++k)
                varying[k] = varying[k] || known[k].isOpen || known[k].size.Hint() != m_Parameters[k];
            return false;
        });
        variant = lower(std::move(varying));
    }
    PlannedStage& stage = cache.Add(key, MakePlan(std::move(variant), request));
    ++m_Stats.compiles;
    return stage;
}

bool StageCompiler::Resize(PlannedStage& stage, const Request& request)
{
    // Other strides for the same sizes get a plan of their own, which may choose other kernels for them.
    if (!m_CanResize || !stage.variant->canResize || !AreSameBuffersStrided(stage.strides, request.strides) ||
        (stage.isSized && stage.graphSizes == m_GraphSizes && stage.capacities == m_Capacities))
        return false;
    const Stopwatch stopwatch(m_Stats.resizeNs);
    stage.isSized = false;
    if (!stage.plan->Resize(stage.GetValues(), SelectStrides(*stage.variant, request)))
    {
        stage.variant->canResize = stage.firstSizes != m_GraphSizes || stage.firstStrides != request.strides;
        return false;
    }
    stage.graphSizes = m_GraphSizes;
    stage.strides = request.strides;
    stage.capacities = m_Capacities;
    ++m_Stats.resizes;
    return stage.isSized = true;
}

void StageCompiler::Prepare(PlannedStage& stage)
{
    if (!stage.plan->AwaitsReconfiguring())
        return;
    const Stopwatch stopwatch(m_Stats.resizeNs);
    stage.plan->Prepare();
}

/// The strides of the stage's own inputs and outputs.
const BufferStrides& StageCompiler::SelectStrides(const Variant& variant, const Request& request)
{
    const Stage& stage = variant.stage;
    m_Strides.inputs.clear();
    m_Strides.outputs.clear();
    for (const std::optional<std::size_t>& input : stage.callersInputs)
        m_Strides.inputs.push_back(input ? request.strides.inputs[*input] : std::nullopt);
    if (!stage.handover.graphBreak)
        m_Strides.outputs = request.strides.outputs;
    for (std::size_t k = 0; k < variant.updates.size(); ++k)
    {
        const auto& [input, output, axis] = variant.updates[k];
        m_Strides.outputs.resize(stage.graph.outputs.size());
        if (axis)
            m_Strides.outputs[output] = FindStridesInBlock(GetOutputInfo(variant, output), *axis, m_Capacities[k]);
    }
    return m_Strides;
}

std::shared_ptr<Variant> StageCompiler::LowerFirst(const Request& request, std::vector<bool> varying)
{
    const Entry& entry = *request.entry;
    std::vector<std::string> resized;
    for (std::size_t k = 0; k < request.shapes.size(); ++k)
    {
        const TensorSpec& spec = entry.inputs[k];
        TensorInfo info = spec.info;
        info.SetShape(request.shapes[k]);
        if (!spec.Declares(info.GetShape()))
            resized.push_back(
                Format("input '{}' is declared as {} and cannot take {}", spec.name, ToString(spec), info));
    }
    // A graph break is avoided until the sizes are seen to change.
    const auto hadTheChoice = [](const PlannedStage& stage) { return stage.variant->stage.hasAvoidableBreak; };
    const bool pins = request.asksForShapes || !m_FirstStages.Find(m_Start, hadTheChoice);
    const auto lower = [&] {
        Cursor cursor = Cursor::AtStart(*request.program, entry, request.shapes, *request.state);
        return LowerStage(*request.program, {entry, std::move(cursor), m_Parameters, std::move(varying), pins},
                          reference::Evaluate);
    };
    // Only here are the shapes blamed. After a graph break, an error may just as well be caused by the values.
    return Optimise(resized.empty() ? lower() : WithContext([&] { return Join(resized, "; "); }, lower), request);
}

std::shared_ptr<Variant> StageCompiler::LowerNext(const Request& request, const GraphBreak& graphBreak,
                                                  Span<std::byte> guardValue, std::vector<bool> varying) const
{
    StageStart start = {.entry = *request.entry,
                        .cursor = graphBreak.cursor,
                        .parameters = m_Parameters,
                        .varying = std::move(varying),
                        .pinsToAvoidBreaks = false,
                        .guardValue =
                            graphBreak.needed ? MakeConstant(graphBreak.neededInfo, guardValue.begin()) : nullptr,
                        .isGuardValueSizes = graphBreak.needsSizes,
                        .guardValueName = graphBreak.neededName};
    return Optimise(LowerStage(*request.program, std::move(start), reference::Evaluate), request);
}

std::shared_ptr<Variant> StageCompiler::Optimise(Stage stage, const Request& request) const
{
    const RewriteOptions options = {.folder = reference::Evaluate,
                                    .strictMath = m_Options.strictMath,
                                    .firstCarriedOutput = stage.handover.modelsOutputs};
    std::optional<verify::WrittenGraph> written;
    if (m_IsVerifying)
        written = {m_Options.keepIntermediates ? SymGraph() : stage.graph, options};
    if (!m_Options.keepIntermediates)
        Rewrite(stage.graph, options);
    MarkStrictLayers(stage.graph, options);
    stage.graph.Compact();
    stage.graph.env->SetFrozen(true);
    auto variant = std::make_shared<Variant>(request.program, std::move(stage), std::move(written));
    variant->updates = FindStateUpdates(variant->stage, *request.entry);
    return variant;
}

PlannedStage StageCompiler::MakePlan(std::shared_ptr<Variant> variant, const Request& request)
{
    if (!Bind(*variant, request))
        throw RuntimeException("a model's sizes fail the guards that were made for them");
    const BufferStrides& strides = SelectStrides(*variant, request);
    Schedule schedule = Compile(Specialise(variant->stage.graph, variant->values,
                                           m_CanResize ? SizeLayers::Run : SizeLayers::Fold, reference::Evaluate),
                                m_Targets, strides, reference::Evaluate, m_Options.keepIntermediates, variant->updates);
    const FoldingCost folding = EstimateFolding(schedule.graph);
    auto plan = std::make_unique<Plan>(std::move(schedule), m_Targets, strides,
                                       variant->written ? &*variant->written : nullptr);
    plan->FillSizeInputs(variant->values);
    return {std::move(variant), std::move(plan), folding, m_GraphSizes, request.strides, m_Capacities};
}

} // namespace ulna
