#include "runtime/Runner.hpp"

#include "backends/reference/RefBackend.hpp"
#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "runtime/memory/GrowingBuffer.hpp"
#include "tensor/Storage.hpp"

namespace ulna
{
namespace
{

/// One run may go through many stages, and a cache too small for them all would never hit.
constexpr std::size_t LaterStagesPerPlan = 16;

void RequireCount(const char* side, std::size_t expected, std::size_t given)
{
    if (given != expected)
        Throw<InvalidArgumentException>("it has {} {}{}, but got {}", expected, side, expected == 1 ? "" : "s", given);
}

} // namespace

Runner::Runner(const Program& program, const Targets& targets, const EngineOptions& options)
    : m_Program(program), m_Targets(targets), m_Options(options), m_FirstStages(options.planCacheSize),
      m_LaterStages(options.planCacheSize * LaterStagesPerPlan), m_State(program.variables)
{}

void Runner::Begin(const Entry& entry)
{
    m_Compilations = 0;
    m_Start.entry = &entry;
    m_Start.shapes.resize(entry.inputs.size());
    m_Start.state = m_State.GetInfos();
    m_Start.strides.inputs.assign(entry.inputs.size(), std::nullopt);
    m_Start.strides.outputs.assign(entry.outputs.size(), std::nullopt);
}

void Runner::End() noexcept
{
    m_Ports.clear();
    m_Kept.clear();
    m_Dense.clear();
    m_Outputs.clear();
    m_FirstStages.Trim();
    m_LaterStages.Trim();
}

void Runner::SetVerifyCallback(std::function<void(const VerifyEvent&)> callback)
{
    // Only a plan that is compiled for verification keeps the model as written.
    if (callback && !m_Observers.verify)
    {
        m_FirstStages.Clear();
        m_LaterStages.Clear();
    }
    m_Observers.verify = std::move(callback);
}

void Runner::SetInfo(std::size_t index, const TensorInfo& given)
{
    const TensorSpec& spec = m_Start.entry->inputs[index];
    if (!HaveSameStorage(spec.info, given) ||
        (spec.hasRank && spec.info.GetNumDimensions() != given.GetNumDimensions()))
        Throw<InvalidArgumentException>("input '{}' expects {}, but got {}", spec.name, ToString(spec), given);
    m_Start.shapes[index] = given.GetShape();
}

void Runner::SetInputs(Span<ConstTensor> inputs)
{
    const std::vector<TensorSpec>& specs = m_Start.entry->inputs;
    RequireCount("input", specs.size(), inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        SetInfo(k, inputs[k].GetInfo());
        m_Ports.push_back(
            {WithContext([&] { return Format("input '{}'", specs[k].name); }, [&] { return Buffer(inputs[k]); })});
        m_Start.strides.inputs[k] = m_Ports[k].buffer.strides;
    }
}

PlannedStage& Runner::GetFirstStage(Span<TensorInfo> inputs)
{
    RequireCount("input", m_Start.shapes.size(), inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
        SetInfo(k, inputs[k]);
    return GetFirstStage();
}

PlannedStage& Runner::GetFirstStage()
{
    if (PlannedStage* stage = m_FirstStages.Find(m_Start))
        return *stage;
    return m_FirstStages.Add(
        m_Start, Compile(Cursor::AtStart(m_Program, *m_Start.entry, m_Start.shapes, m_Start.state), nullptr));
}

PlannedStage& Runner::GetNextStage(const GraphBreak& graphBreak)
{
    m_Resume.cursor = graphBreak.identity;
    m_Resume.strides = m_Start.strides;
    if (PlannedStage* stage = m_LaterStages.Find(m_Resume, m_Ports))
        return *stage;
    budget::CheckCompilations(++m_Compilations);
    Cursor cursor = graphBreak.cursor;
    auto port = m_Ports.begin();
    for (Carried& item : cursor.carried)
    {
        if (item.openAxis)
            item.value.info.SetShape(port->growth->shape);
        port += item.IsTensor() ? 1 : 0;
    }
    const ConstantPtr guardValue =
        graphBreak.needed ? MakeConstant(graphBreak.neededInfo, m_Resume.guardValue.data()) : nullptr;
    PlannedStage stage = Compile(std::move(cursor), guardValue);
    stage.folding.Check(stage.plan->CountMissingBytes());
    return m_LaterStages.Add(m_Resume, std::move(stage));
}

PlannedStage Runner::Compile(Cursor cursor, ConstantPtr guardValue) const
{
    std::vector<std::string> resized;
    for (std::size_t k = 0; k < m_Start.shapes.size(); ++k)
    {
        const TensorSpec& spec = m_Start.entry->inputs[k];
        TensorInfo info = spec.info;
        info.SetShape(m_Start.shapes[k]);
        if (!spec.Declares(info.GetShape()))
            resized.push_back(
                Format("input '{}' is declared as {} and cannot take {}", spec.name, ToString(spec), info));
    }
    // After a graph break, an error may just as well be caused by the values, so we do not blame the shapes.
    const bool blameShapes = !resized.empty() && m_Compilations == 0;
    const auto lower = [&] {
        return LowerStage(m_Program, std::move(cursor), std::move(guardValue), reference::Evaluate);
    };
    Stage stage = blameShapes ? WithContext([&] { return Join(resized, "; "); }, lower) : lower();

    BufferStrides strides;
    for (const std::optional<std::size_t>& input : stage.callersInputs)
        strides.inputs.push_back(input ? m_Start.strides.inputs[*input] : std::nullopt);
    if (!stage.handover.graphBreak)
        strides.outputs = m_Start.strides.outputs;
    const RewriteOptions rewriting = {.folder = reference::Evaluate,
                                      .strictMath = m_Options.strictMath,
                                      .firstCarriedOutput =
                                          stage.handover.graphBreak ? 0 : m_Start.entry->outputs.size()};
    Schedule schedule = ulna::Compile(std::move(stage.graph), m_Targets, strides,
                                      {.rewriting = rewriting,
                                       .keepIntermediates = m_Options.keepIntermediates,
                                       .keepWritten = m_Observers.verify != nullptr});
    const FoldingCost folding = EstimateFolding(schedule.graph);
    return {std::make_unique<Plan>(std::move(schedule), m_Targets, strides), std::move(stage.handover), folding};
}

/// Predicts how many more times the next stage will repeat, if its loop is controlled by counters alone.
std::optional<std::uint64_t> Runner::ForecastTrips(const Handover& handover) const
{
    const auto read = [&](const CounterTest::Integer& integer) -> std::optional<std::int64_t> {
        if (!integer.input)
            return integer.constant;
        const Buffer& buffer = m_Ports[*integer.input].buffer;
        if (buffer.source != MemorySource::Malloc)
            return std::nullopt;
        return LoadCounter(static_cast<const std::byte*>(buffer.memory) + buffer.offset, integer.type);
    };
    std::optional<std::uint64_t> least;
    for (const CounterTest& test : handover.counterTests)
    {
        const std::optional<std::int64_t> counter = read(test.counter);
        const std::optional<std::int64_t> bound = read(test.bound);
        if (!counter || !bound)
            return std::nullopt;
        const std::uint64_t trips = CountFurtherTrips(*counter, *bound, test.step);
        least = std::min(least.value_or(trips), trips);
    }
    return least;
}

void Runner::Apply(const Write& write, std::optional<std::uint64_t> furtherTrips)
{
    const auto read = [&](const Write::Operand& operand) {
        return ConstTensor(operand.info, m_Ports[operand.port].buffer.memory);
    };
    HeldBuffer& target = m_Kept[write.target];
    if (const auto* extension = std::get_if<Write::Extension>(&write.place))
        return Extend(m_Pool, target, write.info, extension->axis, extension->atFront, read(write.part), furtherTrips);
    const auto& update = std::get<Write::Update>(write.place);
    Overwrite(m_Pool, target, write.info, update.addressing, read(update.indices), read(write.part));
}

/// Runs one stage, and leaves the tensors that it passes on in m_Ports.
void Runner::RunStage(PlannedStage& stage, std::optional<std::uint64_t> furtherTrips)
{
    const std::optional<GraphBreak>& graphBreak = stage.handover.graphBreak;
    const std::size_t inputs = m_Ports.size();
    const std::size_t callers = graphBreak ? 0 : m_Outputs.size();
    for (std::size_t k = 0; k < stage.plan->GetNumOutputs(); ++k)
        m_Ports.push_back(k < callers ? HeldBuffer{m_Outputs[k]} : m_Pool.Take(stage.plan->GetOutputInfo(k)));
    m_Buffers.clear();
    for (const HeldBuffer& port : m_Ports)
        m_Buffers.push_back(port.buffer);
    for (const Guard& guard : stage.handover.guards)
    {
        if (guard.isRead)
            m_Buffers[guard.port] = m_Dense.emplace_back(MakeDense(m_Pool, m_Ports[guard.port], guard.info)).buffer;
    }
    stage.plan->Run({m_Buffers.data(), inputs}, {m_Buffers.data() + inputs, m_Buffers.size() - inputs},
                    m_Options.strictImport, m_Observers);
    m_Dense.clear();

    m_Resume.guardValue.clear();
    if (graphBreak && graphBreak->needed)
    {
        const Buffer& needed = m_Buffers[*graphBreak->needed];
        const auto* guardValue = static_cast<const std::byte*>(needed.memory);
        m_Resume.guardValue.assign(guardValue, guardValue + needed.span);
    }
    for (const std::size_t port : stage.handover.kept)
        m_Kept.push_back(m_Ports[port]);
    // Release the inputs, because a write has to copy any tensor that something else still holds.
    std::fill_n(m_Ports.begin(), inputs, HeldBuffer{});
    for (const Write& write : stage.handover.writes)
    {
        // Later trips extend this result only if it takes the place of the tensor that it was made from.
        const bool accumulates = stage.handover.kept[write.target] == write.target;
        WithContext([&] { return write.layer; }, [&] { Apply(write, accumulates ? furtherTrips : std::nullopt); });
    }
    m_Ports = m_Kept;
    m_Kept.clear();
}

/// Checks the first stage against the memory limit. The caller's inputs and outputs count too, so that a caller who
/// asks for the output shapes is refused before allocating them.
const PlannedStage& Runner::CheckMemory(const PlannedStage& first) const
{
    std::uint64_t bytes = first.plan->CountMissingBytes();
    const auto add = [&bytes](std::uint64_t more) { bytes += std::min(more, ~bytes); };
    for (std::size_t k = 0; k < m_Start.shapes.size(); ++k)
        add(m_Start.shapes[k].GetNumElements() * GetDataTypeSize(m_Start.entry->inputs[k].info.GetDataType()));
    for (std::size_t k = 0; !first.handover.graphBreak && k < m_Start.entry->outputs.size(); ++k)
        add(first.plan->GetOutputInfo(k).GetNumBytes());
    budget::CheckMemory(bytes);
    first.folding.Check(first.plan->CountMissingBytes());
    return first;
}

PlannedStage& Runner::RunUntilLastStage()
{
    PlannedStage* stage = &GetFirstStage();
    CheckMemory(*stage);
    const std::vector<HeldBuffer>& state = m_State.GetBuffers(m_Pool);
    m_Ports.insert(m_Ports.end(), state.begin(), state.end());
    for (std::uint64_t trips = 0;;)
    {
        budget::CheckCancelled();
        budget::CheckLoopTrips(trips += stage->handover.trips);
        const std::optional<GraphBreak>& graphBreak = stage->handover.graphBreak;
        if (!graphBreak)
            return *stage;
        const std::optional<std::uint64_t> further = ForecastTrips(stage->handover);
        if (further)
            budget::CheckLoopTrips(trips + std::min(*further, ~trips / stage->handover.trips) * stage->handover.trips);
        RunStage(*stage, further);
        // A long loop may compile a stage per iteration, so trim as we go. The stage in use is the newest, and is not
        // evicted.
        m_LaterStages.Trim();
        stage = &GetNextStage(*graphBreak);
    }
}

void Runner::RunLastStage(PlannedStage& stage)
{
    RunStage(stage);
    m_State.Commit(stage.handover.state, m_Ports);
    m_Pool.EndRun();
    m_OutputPool.EndRun();
}

std::vector<OwnedTensor> Runner::Run(Span<ConstTensor> inputs)
{
    SetInputs(inputs);
    PlannedStage& stage = RunUntilLastStage();
    std::vector<OwnedTensor> outputs;
    // The outputs become the caller's, so they are charged only while the run lasts.
    std::vector<budget::Charge> charges;
    for (std::size_t k = 0; k < m_Start.entry->outputs.size(); ++k)
    {
        const TensorInfo& info = stage.plan->GetOutputInfo(k);
        charges.emplace_back(info.GetNumBytes());
        const budget::Scope uncharged(nullptr);
        m_Outputs.emplace_back(outputs.emplace_back(info, m_OutputPool.TakeBlock(info.GetNumBytes()).memory));
    }
    RunLastStage(stage);
    return outputs;
}

void Runner::Run(Span<ConstTensor> inputs, Span<Tensor> outputs)
{
    SetInputs(inputs);
    const std::vector<TensorSpec>& specs = m_Start.entry->outputs;
    RequireCount("output", specs.size(), outputs.size());
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        m_Outputs.push_back(
            WithContext([&] { return Format("output '{}'", specs[k].name); }, [&] { return Buffer(outputs[k]); }));
        m_Start.strides.outputs[k] = m_Outputs[k].strides;
    }
    PlannedStage& stage = RunUntilLastStage();
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        const TensorInfo& made = stage.plan->GetOutputInfo(k);
        if (!HaveSameStorage(made, outputs[k].GetInfo()) || made.GetShape() != outputs[k].GetShape())
            Throw<InvalidArgumentException>("output '{}' is {}, but its buffer is {}", specs[k].name, made,
                                            outputs[k].GetInfo());
    }
    RunLastStage(stage);
}

bool Runner::KnowsOutputInfos(Span<TensorInfo> inputs)
{
    return !CheckMemory(GetFirstStage(inputs)).handover.graphBreak;
}

std::vector<TensorInfo> Runner::GetOutputInfos(Span<TensorInfo> inputs)
{
    const PlannedStage& stage = CheckMemory(GetFirstStage(inputs));
    if (const std::optional<GraphBreak>& graphBreak = stage.handover.graphBreak)
        Throw<InvalidArgumentException>("only a run can tell the shapes of its outputs, since {}", graphBreak->reason);
    std::vector<TensorInfo> infos(m_Start.entry->outputs.size());
    for (std::size_t k = 0; k < infos.size(); ++k)
        infos[k] = stage.plan->GetOutputInfo(k);
    return infos;
}

PlanReport Runner::Inspect(Span<TensorInfo> inputs)
{
    const PlannedStage& stage = GetFirstStage(inputs);
    const std::optional<GraphBreak>& graphBreak = stage.handover.graphBreak;
    PlanReport report = stage.plan->Report();
    report.inputs.resize(inputs.size());
    report.outputs.resize(graphBreak ? 0 : m_Start.entry->outputs.size());
    if (graphBreak)
        report.cut = graphBreak->reason;
    for (const std::optional<TensorInfo>& info : graphBreak ? m_Start.state : stage.handover.state)
        report.stateBytes += info ? info->GetNumBytes() : 0;
    return report;
}

} // namespace ulna
