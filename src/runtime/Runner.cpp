#include "runtime/Runner.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "runtime/StageReports.hpp"
#include "runtime/memory/GrowingBuffer.hpp"
#include "tensor/Storage.hpp"

namespace ulna
{
namespace
{

void RequireCount(const char* side, std::size_t expected, std::size_t given)
{
    if (given != expected)
        Throw<InvalidArgumentException>("it has {} {}{}, but got {}", expected, side, expected == 1 ? "" : "s", given);
}

} // namespace

Runner::Runner(const Program& program, const Targets& targets, const EngineOptions& options)
    : m_Options(options), m_Compiler(program, targets, options), m_State(program.variables)
{}

void Runner::Begin(const Entry& entry)
{
    m_Request.entry = &entry;
    m_Request.asksForShapes = false;
    m_Request.shapes.resize(entry.inputs.size());
    m_Request.state = &m_State.GetInfos();
    m_Request.strides.inputs.assign(entry.inputs.size(), std::nullopt);
    m_Request.strides.outputs.assign(entry.outputs.size(), std::nullopt);
}

void Runner::End() noexcept
{
    m_Ports.clear();
    m_Kept.clear();
    m_Dense.clear();
    m_Outputs.clear();
    m_Compiler.Trim();
}

void Runner::SetVerifyCallback(std::function<void(const VerifyEvent&)> callback)
{
    m_Compiler.SetVerifying(callback != nullptr);
    m_Observers.verify = std::move(callback);
}

void Runner::SetInfo(std::size_t index, const TensorInfo& given)
{
    const TensorSpec& spec = m_Request.entry->inputs[index];
    if (!HaveSameStorage(spec.info, given) ||
        (spec.hasRank && spec.info.GetNumDimensions() != given.GetNumDimensions()))
        Throw<InvalidArgumentException>("input '{}' expects {}, but got {}", spec.name, ToString(spec), given);
    m_Request.shapes[index] = given.GetShape();
}

void Runner::SetInputs(Span<ConstTensor> inputs)
{
    const std::vector<TensorSpec>& specs = m_Request.entry->inputs;
    RequireCount("input", specs.size(), inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        SetInfo(k, inputs[k].GetInfo());
        m_Ports.push_back(
            {WithContext([&] { return Format("input '{}'", specs[k].name); }, [&] { return Buffer(inputs[k]); })});
        m_Request.strides.inputs[k] = m_Ports[k].buffer.strides;
    }
}

PlannedStage& Runner::GetFirstStage(Span<TensorInfo> inputs)
{
    RequireCount("input", m_Request.shapes.size(), inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
        SetInfo(k, inputs[k]);
    m_Request.asksForShapes = true;
    return m_Compiler.GetFirst(m_Request);
}

/// Predicts how many more times the next stage will repeat, if its loop is controlled by counters alone.
std::optional<std::uint64_t> Runner::ForecastTrips(const PlannedStage& stage) const
{
    const auto read = [&](const CounterTest::Integer& integer) -> std::optional<std::int64_t> {
        if (!integer.input)
            return stage.GetValues()(integer.size);
        const Buffer& buffer = m_Ports[*integer.input].buffer;
        if (buffer.source != MemorySource::Malloc)
            return std::nullopt;
        return LoadCounter(static_cast<const std::byte*>(buffer.memory) + buffer.offset, integer.type);
    };
    std::optional<std::uint64_t> least;
    for (const CounterTest& test : stage.GetHandover().counterTests)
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

void Runner::Apply(const Write& write, const SizeValues& sizes, std::optional<std::uint64_t> furtherTrips)
{
    const auto read = [&](const Write::Operand& operand) {
        return ConstTensor(sizes(operand.info), m_Ports[operand.port].buffer.memory);
    };
    HeldBuffer& target = m_Kept[write.target];
    const TensorInfo info = sizes(write.info);
    if (const auto* extension = std::get_if<Write::Extension>(&write.place))
        return Extend(m_Pool, target, info, extension->axis, extension->atFront, read(write.part), furtherTrips);
    const auto& update = std::get<Write::Update>(write.place);
    Overwrite(m_Pool, target, info, update.addressing, read(update.indices), read(write.part));
}

/// Runs one stage, and leaves the tensors that it passes on in m_Ports.
void Runner::RunStage(PlannedStage& stage, std::optional<std::uint64_t> furtherTrips)
{
    const std::optional<GraphBreak>& graphBreak = stage.GetHandover().graphBreak;
    const std::size_t inputs = m_Ports.size();
    const std::size_t callers = graphBreak ? 0 : m_Outputs.size();
    for (std::size_t k = 0; k < stage.plan->GetNumOutputs(); ++k)
        m_Ports.push_back(k < callers ? HeldBuffer{m_Outputs[k]} : m_Pool.Take(stage.plan->GetOutputInfo(k)));
    m_Buffers.clear();
    for (const HeldBuffer& port : m_Ports)
        m_Buffers.push_back(port.buffer);
    for (const auto& [port, info] : stage.GetHandover().readOpenInputs)
        m_Buffers[port] = m_Dense.emplace_back(MakeDense(m_Pool, m_Ports[port], stage.GetValues()(info))).buffer;
    m_Compiler.Prepare(stage);
    stage.plan->Run({m_Buffers.data(), inputs}, {m_Buffers.data() + inputs, m_Buffers.size() - inputs},
                    m_Options.strictImport, m_Observers);
    m_Dense.clear();

    m_GuardValue.clear();
    if (graphBreak && graphBreak->needed)
    {
        const Buffer& needed = m_Buffers[*graphBreak->needed];
        const auto* guardValue = static_cast<const std::byte*>(needed.memory);
        m_GuardValue.assign(guardValue, guardValue + needed.span);
    }
    for (const std::size_t port : stage.GetHandover().kept)
        m_Kept.push_back(m_Ports[port]);
    // Release the inputs, because a write has to copy any tensor that something else still holds.
    std::fill_n(m_Ports.begin(), inputs, HeldBuffer{});
    for (const Write& write : stage.GetHandover().writes)
    {
        // Later trips extend this result only if it takes the place of the tensor that it was made from.
        const bool accumulates = stage.GetHandover().kept[write.target] == write.target;
        WithContext([&] { return write.layer; },
                    [&] { Apply(write, stage.GetValues(), accumulates ? furtherTrips : std::nullopt); });
    }
    m_Ports = m_Kept;
    m_Kept.clear();
}

/// Checks the first stage against the memory limit. The caller's inputs and outputs count too, so that a caller who
/// asks for the output shapes is refused before allocating them.
const PlannedStage& Runner::CheckMemory(const PlannedStage& first) const
{
    std::uint64_t bytes = 0;
    const auto add = [&bytes](std::uint64_t more) { bytes += std::min(more, ~bytes); };
    for (std::size_t k = 0; k < m_Request.shapes.size(); ++k)
        add(m_Request.shapes[k].GetNumElements() * GetDataTypeSize(m_Request.entry->inputs[k].info.GetDataType()));
    for (std::size_t k = 0; !first.GetHandover().graphBreak && k < m_Request.entry->outputs.size(); ++k)
        add(first.plan->GetOutputInfo(k).GetNumBytes());
    first.plan->RequireRoom([&] {
        const std::uint64_t missing = first.plan->CountMissingBytes();
        budget::CheckMemory(bytes + std::min(missing, ~bytes));
        first.folding.Check(missing);
    });
    return first;
}

PlannedStage& Runner::RunUntilLastStage()
{
    PlannedStage* stage = &m_Compiler.GetFirst(m_Request);
    CheckMemory(*stage);
    const std::vector<HeldBuffer>& state = m_State.GetBuffers(m_Pool);
    m_Ports.insert(m_Ports.end(), state.begin(), state.end());
    for (std::uint64_t trips = 0;;)
    {
        budget::CheckCancelled();
        budget::CheckLoopTrips(trips += stage->GetHandover().trips);
        const std::optional<GraphBreak>& graphBreak = stage->GetHandover().graphBreak;
        if (!graphBreak)
            return *stage;
        const std::optional<std::uint64_t> further = ForecastTrips(*stage);
        if (further)
            budget::CheckLoopTrips(trips + std::min(*further, ~trips / stage->GetHandover().trips) *
                                               stage->GetHandover().trips);
        RunStage(*stage, further);
        // A long loop may compile a stage per iteration, so trim as we go. The stage in use is the newest, and is not
        // evicted.
        m_Compiler.Trim();
        stage = &m_Compiler.GetNext(m_Request, *stage, m_GuardValue);
    }
}

void Runner::RunLastStage(PlannedStage& stage)
{
    m_NextState.clear();
    for (const std::optional<SymInfo>& info : stage.GetHandover().state)
        m_NextState.push_back(info ? std::optional(stage.GetValues()(*info)) : std::nullopt);
    RunStage(stage);
    m_State.Commit(m_NextState, m_Ports);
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
    for (std::size_t k = 0; k < m_Request.entry->outputs.size(); ++k)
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
    const std::vector<TensorSpec>& specs = m_Request.entry->outputs;
    RequireCount("output", specs.size(), outputs.size());
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        m_Outputs.push_back(
            WithContext([&] { return Format("output '{}'", specs[k].name); }, [&] { return Buffer(outputs[k]); }));
        m_Request.strides.outputs[k] = m_Outputs[k].strides;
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
    return !CheckMemory(GetFirstStage(inputs)).GetHandover().graphBreak;
}

std::vector<TensorInfo> Runner::GetOutputInfos(Span<TensorInfo> inputs)
{
    const PlannedStage& stage = CheckMemory(GetFirstStage(inputs));
    if (const std::optional<GraphBreak>& graphBreak = stage.GetHandover().graphBreak)
        Throw<InvalidArgumentException>("only a run can tell the shapes of its outputs, since {}", graphBreak->reason);
    std::vector<TensorInfo> infos(m_Request.entry->outputs.size());
    for (std::size_t k = 0; k < infos.size(); ++k)
        infos[k] = stage.plan->GetOutputInfo(k);
    return infos;
}

PlanReport Runner::Inspect(Span<TensorInfo> inputs)
{
    PlanReport report = ReportStage(GetFirstStage(inputs), m_Request);
    report.inputs.resize(inputs.size());
    return report;
}

std::vector<PlanReport> Runner::InspectLaterStages(Span<TensorInfo> inputs)
{
    return ReportLaterStages(m_Compiler, GetFirstStage(inputs), m_Request);
}

} // namespace ulna
