#include "runtime/Runner.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "graph/program/SelectOutputs.hpp"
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
    : m_Program(program), m_Options(options), m_Compiler(targets, options), m_State(program.variables)
{}

void Runner::Begin(const Entry& entry)
{
    m_Request.program = {std::shared_ptr<void>(), &m_Program}; // The model owns it.
    m_Request.entry = &entry;
    m_Request.asksForShapes = false;
    m_Request.shapes.resize(entry.inputs.size());
    m_Request.state = &m_State.GetInfos();
    m_Request.strides.inputs.assign(entry.inputs.size(), std::nullopt);
    m_Request.strides.outputs.assign(entry.outputs.size(), std::nullopt);
}

void Runner::End() noexcept
{
    m_State.GetUndoLog().RollBack();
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

void Runner::SetOutput(std::size_t index, const Tensor& buffer)
{
    m_Outputs[index] = WithContext([&] { return Format("output '{}'", m_Request.entry->outputs[index].name); },
                                   [&] { return Buffer(buffer); });
    m_Request.strides.outputs[index] = m_Outputs[index].strides;
}

void Runner::RequireOutput(const PlannedStage& last, std::size_t index, const Tensor& buffer) const
{
    const TensorInfo& made = last.plan->GetOutputInfo(index);
    if (!HaveSameStorage(made, buffer.GetInfo()) || made.GetShape() != buffer.GetShape())
        Throw<InvalidArgumentException>("output '{}' is {}, but its buffer is {}", m_Request.entry->outputs[index].name,
                                        made, buffer.GetInfo());
}

/// The output becomes the caller's, so it is charged only while the run lasts.
OwnedTensor Runner::MakeOutput(const PlannedStage& last, std::size_t index, std::vector<budget::Charge>& charges)
{
    const TensorInfo& info = last.plan->GetOutputInfo(index);
    charges.emplace_back(info.GetNumBytes());
    const budget::Scope uncharged(nullptr);
    OwnedTensor output(info, m_OutputPool.TakeBlock(info.GetNumBytes()).memory);
    m_Outputs[index] = Buffer(output);
    return output;
}

/// Turns the request into one for these of its outputs, which are in rising order.
void Runner::Select(const std::vector<std::size_t>& outputs)
{
    const Entry& entry = *m_Request.entry;
    if (const auto twice = std::ranges::adjacent_find(outputs); twice != outputs.end())
        Throw<InvalidArgumentException>("output {} is selected twice", *twice);
    if (!outputs.empty() && outputs.back() >= entry.outputs.size())
        Throw<InvalidArgumentException>("output {} is selected, but it has only {}", outputs.back(),
                                        entry.outputs.size());
    if (outputs.size() == entry.outputs.size())
        return;
    std::erase_if(m_Selections, [](const auto& selection) { return selection.second.expired(); });
    std::weak_ptr<const Program>& known = m_Selections[{&entry, outputs}];
    m_Request.program = known.lock();
    if (!m_Request.program)
        known = m_Request.program = std::make_shared<const Program>(SelectOutputs(m_Program, entry, outputs));
    m_Request.entry = &m_Request.program->entries.front();
    m_Request.strides.outputs.resize(outputs.size());
}

void Runner::EvaluateNextState(const PlannedStage& last)
{
    m_NextState.clear();
    for (const std::optional<SymInfo>& info : last.GetHandover().state)
        m_NextState.push_back(info ? std::optional(last.GetValues()(*info)) : std::nullopt);
}

/// Returns the stage that reach() gives. If the state's initial sizes are open, it tries guesses until one holds.
/// Should none hold, the fault probably lies with the inputs, and the first guess gives the most natural message.
template <typename Reach>
PlannedStage& Runner::WithInitialSizes(const Reach& reach)
{
    if (!m_State.NeedsGuess())
        return reach();
    const std::vector<HeldBuffer> inputs = m_Ports;
    const auto attempt = [&](unsigned guess) -> PlannedStage& {
        m_Ports = inputs;
        m_Kept.clear();
        m_Dense.clear();
        m_State.Guess(guess, *m_Request.entry, m_Request.shapes);
        return reach();
    };
    for (unsigned guess = 0; !m_ProvenGuess && guess < m_State.GetInitialSizes().CountGuesses(); ++guess)
    {
        try
        {
            PlannedStage& stage = attempt(guess);
            if (stage.GetHandover().graphBreak)
                return stage; // Only a run can tell more.
            EvaluateNextState(stage);
            if (m_State.GetInitialSizes().Holds(m_State.GetInfos(), m_NextState))
            {
                m_ProvenGuess = guess;
                return stage;
            }
        }
        catch (const CancelledException&)
        {
            throw;
        }
        catch (const Exception&)
        {
            continue;
        }
    }
    return attempt(m_ProvenGuess.value_or(0));
}

PlannedStage& Runner::GetFirstStage()
{
    m_Request.growth.reserve(m_Request.shapes.size() + m_Program.variables.size()); // So the second run need not.
    m_Request.growth.assign(m_Request.shapes.size(), std::nullopt);
    for (const HeldBuffer& held : m_State.PeekBuffers())
        m_Request.growth.push_back(held.growth);
    return m_Compiler.GetFirst(m_Request);
}

PlannedStage& Runner::GetFirstStage(Span<TensorInfo> inputs)
{
    RequireCount("input", m_Request.shapes.size(), inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
        SetInfo(k, inputs[k]);
    m_Request.asksForShapes = true;
    return WithInitialSizes([this]() -> PlannedStage& { return GetFirstStage(); });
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

/// Gives each of the stage's outputs its memory: the caller's, the memory of the state that it updates, or a free
/// block.
void Runner::AddOutputPorts(const PlannedStage& stage)
{
    const Plan& plan = *stage.plan;
    const std::vector<InPlaceUpdate>& updates = stage.variant->updates;
    const std::size_t callers = stage.GetHandover().graphBreak ? 0 : m_Outputs.size();
    for (std::size_t k = 0, next = 0; k < plan.GetNumOutputs(); ++k)
    {
        if (next == updates.size() || updates[next].output != k)
        {
            m_Ports.push_back(k < callers ? HeldBuffer{m_Outputs[k]} : m_Pool.Take(plan.GetOutputInfo(k)));
            continue;
        }
        const unsigned capacity = stage.capacities[next];
        const auto& [input, output, axis] = updates[next++];
        const HeldBuffer& old = m_Ports[input];
        const TensorInfo& info = plan.GetInputInfo(input);
        const bool mayStay = plan.UpdatesInPlace(k) && m_State.MayChange(old);
        if (axis)
            m_Ports.push_back(
                Lengthen(m_Pool, old, info, *axis, plan.GetOutputInfo(k).GetShape()[*axis], capacity, mayStay));
        else if (plan.UpdatesInPlace(k))
            m_Ports.push_back(mayStay && !old.growth ? HeldBuffer(old) : CopyDense(m_Pool, old, info));
        else
            m_Ports.push_back(m_Pool.Take(plan.GetOutputInfo(k)));
    }
}

/// Runs one stage, and leaves the tensors that it passes on in m_Ports.
void Runner::RunStage(PlannedStage& stage, std::optional<std::uint64_t> furtherTrips)
{
    const std::optional<GraphBreak>& graphBreak = stage.GetHandover().graphBreak;
    const std::size_t inputs = m_Ports.size();
    AddOutputPorts(stage);
    m_Buffers.clear();
    for (const HeldBuffer& port : m_Ports)
        m_Buffers.push_back(port.buffer);
    // A tensor that has grown in place may have spare rows among its own.
    for (std::size_t k = 0; k < inputs; ++k)
    {
        if (m_Ports[k].growth && (stage.plan->BindsInput(k) || (graphBreak && graphBreak->needed == k)))
            m_Buffers[k] = m_Dense.emplace_back(MakeDense(m_Pool, m_Ports[k], stage.plan->GetInputInfo(k))).buffer;
    }
    m_Compiler.Prepare(stage);
    stage.plan->Run({m_Buffers.data(), inputs}, {m_Buffers.data() + inputs, m_Buffers.size() - inputs},
                    m_Options.strictImport, m_Observers, m_State.GetUndoLog());

    m_GuardValue.clear();
    if (graphBreak && graphBreak->needed)
    {
        const Buffer& needed = m_Buffers[*graphBreak->needed];
        const auto* guardValue = static_cast<const std::byte*>(needed.memory);
        m_GuardValue.assign(guardValue, guardValue + needed.span);
    }
    m_Dense.clear();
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
    return WithInitialSizes([this]() -> PlannedStage& { return RunEarlierStages(); });
}

PlannedStage& Runner::RunEarlierStages()
{
    PlannedStage* stage = &GetFirstStage();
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
        m_Request.growth.clear();
        for (const HeldBuffer& port : m_Ports)
            m_Request.growth.push_back(port.growth);
        stage = &m_Compiler.GetNext(m_Request, *stage, m_GuardValue);
    }
}

void Runner::RunLastStage(PlannedStage& stage)
{
    EvaluateNextState(stage);
    RunStage(stage);
    m_State.Commit(m_NextState, m_Ports);
    m_Pool.EndRun();
    m_OutputPool.EndRun();
}

std::vector<OwnedTensor> Runner::Run(Span<ConstTensor> inputs)
{
    SetInputs(inputs);
    PlannedStage& stage = RunUntilLastStage();
    m_Outputs.resize(m_Request.entry->outputs.size());
    std::vector<OwnedTensor> outputs(m_Outputs.size());
    std::vector<budget::Charge> charges;
    for (std::size_t k = 0; k < outputs.size(); ++k)
        outputs[k] = MakeOutput(stage, k, charges);
    RunLastStage(stage);
    return outputs;
}

void Runner::Run(Span<ConstTensor> inputs, Span<Tensor> outputs)
{
    SetInputs(inputs);
    RequireCount("output", m_Request.entry->outputs.size(), outputs.size());
    m_Outputs.resize(outputs.size());
    for (std::size_t k = 0; k < outputs.size(); ++k)
        SetOutput(k, outputs[k]);
    PlannedStage& stage = RunUntilLastStage();
    for (std::size_t k = 0; k < outputs.size(); ++k)
        RequireOutput(stage, k, outputs[k]);
    RunLastStage(stage);
}

std::vector<OwnedTensor> Runner::RunSelected(Span<ConstTensor> inputs, Span<SelectedOutput> outputs)
{
    // The program has the outputs in the model's order, so that any order of the same ones shares its plans.
    std::vector<std::size_t> sorted(outputs.size());
    std::ranges::transform(outputs, sorted.begin(), &SelectedOutput::index);
    std::ranges::sort(sorted);
    const auto placeOf = [&](const SelectedOutput& output) {
        return static_cast<std::size_t>(std::ranges::lower_bound(sorted, output.index) - sorted.begin());
    };
    Select(sorted);
    SetInputs(inputs);
    m_Outputs.resize(outputs.size());
    for (const SelectedOutput& output : outputs)
    {
        if (output.buffer)
            SetOutput(placeOf(output), *output.buffer);
    }
    PlannedStage& stage = RunUntilLastStage();
    std::vector<OwnedTensor> results(outputs.size());
    std::vector<budget::Charge> charges;
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        if (const std::optional<Tensor>& buffer = outputs[k].buffer)
            RequireOutput(stage, placeOf(outputs[k]), *buffer);
        else
            results[k] = MakeOutput(stage, placeOf(outputs[k]), charges);
    }
    RunLastStage(stage);
    return results;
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
