#include "compat/tflite/c_api/Subgraph.hpp"

#include <algorithm>
#include <set>

namespace ulna::c_api
{
namespace
{

bool Contains(const std::vector<int>& indices, int index) { return std::ranges::find(indices, index) != indices.end(); }

/// Throws unless the sizes differ from the input's only where its shape signature has -1.
void RequireOpenSizes(TensorSlot& input, std::span<const int> sizes)
{
    std::span<const int> allowed = input.GetDeclared().shapeSignature;
    if (allowed.empty())
        allowed = tflite_abi::View(input.GetStruct().dims);
    if (!std::ranges::equal(allowed, sizes, [](int declared, int size) { return declared == -1 || declared == size; }))
        Throw<InvalidArgumentException>("input '{}' is declared as [{}], so a signature runner cannot make it [{}]",
                                        input.GetDeclared().name, Join(allowed, ","), Join(sizes, ","));
}

} // namespace

Subgraph::Subgraph(const TfLiteModel& model, std::size_t index, std::string signature, const Reporter& reporter)
    : m_Model(model), m_Declared(model.file->subgraphs.at(index)), m_Signature(std::move(signature)),
      m_Reporter(reporter), m_Slots(m_Declared.tensors.size())
{
    for (std::size_t k = 0; k < m_Declared.tensors.size(); ++k)
    {
        if (m_Declared.tensors[k].isVariable)
            m_Variables.push_back(static_cast<int>(k));
    }
    for (const int input : GetInputs())
        m_InputSlots.push_back(&GetSlot(input));
    std::set<int> taken(GetInputs().begin(), GetInputs().end());
    for (const int output : GetOutputs())
    {
        TensorSlot* slot = &GetSlot(output);
        if (!taken.insert(output).second)
            slot = m_SpareSlots.emplace_back(std::make_unique<TensorSlot>(slot->GetDeclared(), reporter)).get();
        m_OutputSlots.push_back(slot);
    }
}

TensorSlot& Subgraph::GetSlot(int index)
{
    const internal::TfLiteFile::Tensor& declared = ItemAt(m_Declared.tensors, index, "tensor");
    std::unique_ptr<TensorSlot>& slot = m_Slots[static_cast<std::size_t>(index)];
    if (!slot)
        slot = std::make_unique<TensorSlot>(declared, m_Reporter);
    return *slot;
}

void Subgraph::Resize(int index, const int* sizes, int rank, bool isStrict)
{
    TensorSlot& slot = GetSlot(index);
    const std::string& name = slot.GetDeclared().name;
    if (!Contains(GetInputs(), index))
        Throw<InvalidArgumentException>("'{}' is not an input, so it cannot be resized", name);
    if (rank < 0 || std::cmp_greater(rank, MaxNumOfTensorDimensions))
        Throw<InvalidArgumentException>("input '{}' cannot have {} axes: the limit is {}", name, rank,
                                        MaxNumOfTensorDimensions);
    const std::span given(rank > 0 ? Require(sizes, "list of sizes") : sizes, static_cast<std::size_t>(rank));
    if (std::ranges::any_of(given, [](int size) { return size < 0; }))
        Throw<InvalidArgumentException>("input '{}' cannot be [{}]: a size cannot be negative", name, Join(given, ","));
    // An ONNX input may declare no shape at all.
    const bool hasRank = m_Model.isTfLite || m_Model.model.GetInputs().at(static_cast<std::size_t>(index)).hasRank;
    if (isStrict && hasRank)
        RequireOpenSizes(slot, given);

    TensorShape shape;
    for (const int size : given)
        shape.Append(size);
    if (shape == slot.GetInfo().GetShape())
        return;
    TensorInfo info = slot.GetInfo();
    info.SetShape(shape);
    slot.SetInfo(info);
    m_IsAllocated = false;
}

void Subgraph::UseCallersMemory(int index, const TfLiteCustomAllocation& memory)
{
    TensorSlot& slot = GetSlot(index);
    if (!Contains(GetInputs(), index) && !Contains(GetOutputs(), index))
        Throw<InvalidArgumentException>("'{}' is neither an input nor an output, so it cannot have a custom allocation",
                                        slot.GetDeclared().name);
    slot.UseCallersMemory(memory);
    m_IsAllocated &= slot.GetStruct().data.data != nullptr;
}

/// For a model with a graph break, the outputs to show until a run tells the true ones. TensorFlow Lite knows the
/// shapes after a loop or a branch that keeps them, so a program may count on those, and hold on to the outputs'
/// memory.
std::vector<TensorInfo> Subgraph::GuessOutputs(Engine& engine, const std::vector<TensorInfo>& inputs) const
{
    std::vector<TensorInfo> outputs;
    for (const TensorSlot* slot : m_OutputSlots)
        outputs.push_back(slot->GetDeclared().info);
    const auto isResized = [](const TensorSlot* slot) {
        return slot->GetInfo().GetShape() != slot->GetDeclared().info.GetShape();
    };
    if (!m_Model.isTfLite || std::ranges::none_of(m_InputSlots, isResized))
        return outputs;
    for (const PlanReport& stage : engine.InspectLaterStages(inputs, m_Signature))
    {
        if (!stage.cut.empty() || stage.outputs.size() < outputs.size())
            continue;
        for (std::size_t k = 0; k < outputs.size(); ++k)
            outputs[k].SetShape(stage.values[stage.outputs[k]].info.GetShape());
        break;
    }
    return outputs;
}

void Subgraph::Allocate(Engine& engine)
{
    if (m_IsAllocated)
        return;
    std::vector<TensorInfo> inputs;
    for (const TensorSlot* slot : m_InputSlots)
        inputs.push_back(slot->GetInfo());
    // This checks the sizes against the memory limit, so it comes before any allocation.
    const bool knowsOutputs = engine.KnowsOutputInfos(inputs, m_Signature);
    // Until the first run the variable tensors are fresh, and a reset would only harm the state of other signatures.
    if (std::exchange(m_HasRun, false))
        ResetVariableTensors(engine);
    const std::vector<TensorInfo> outputs =
        knowsOutputs ? engine.GetOutputInfos(inputs, m_Signature) : GuessOutputs(engine, inputs);
    for (TensorSlot* slot : m_InputSlots)
        slot->Allocate();
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        m_OutputSlots[k]->SetInfo(outputs[k]);
        m_OutputSlots[k]->Allocate(!knowsOutputs);
    }
    m_Delivery = knowsOutputs ? Delivery::InPlace : Delivery::CopyOnce;
    m_IsAllocated = true;
}

void Subgraph::Invoke(Engine& engine)
{
    if (!m_IsAllocated)
        Throw<RuntimeException>("{}: it is not ready to run: allocate its tensors first, and again after a resize",
                                m_Model.model.GetName());
    m_Inputs.clear();
    for (const TensorSlot* slot : m_InputSlots)
        m_Inputs.emplace_back(slot->GetTensor());
    if (m_Delivery != Delivery::InPlace || !TryInPlace(engine))
        RunAndCopy(engine);
    m_HasRun = true;
}

/// Returns false if an output's shape may have changed. The engine has then written nothing, and has kept its state.
bool Subgraph::TryInPlace(Engine& engine)
{
    m_Outputs.clear();
    for (const TensorSlot* slot : m_OutputSlots)
        m_Outputs.push_back(slot->GetTensor());
    try
    {
        engine.RunSignature(m_Signature, m_Inputs, m_Outputs);
        return true;
    }
    catch (const InvalidArgumentException&)
    {
        return false; // If the cause is another, the second try throws it again.
    }
}

void Subgraph::RunAndCopy(Engine& engine)
{
    const std::vector<OwnedTensor> results = engine.RunSignature(m_Signature, m_Inputs);
    m_Delivery = m_Delivery == Delivery::CopyOnce ? Delivery::InPlace : Delivery::Copy;
    for (std::size_t k = 0; k < results.size(); ++k)
    {
        TensorSlot& slot = *m_OutputSlots[k];
        if (slot.GetInfo() != results[k].GetInfo() || !slot.GetStruct().data.data)
        {
            slot.SetInfo(results[k].GetInfo());
            slot.Allocate(true);
        }
        std::copy_n(static_cast<const char*>(results[k].GetMemoryArea()), results[k].GetNumBytes(),
                    slot.GetStruct().data.raw);
    }
}

void Subgraph::ResetVariableTensors(Engine& engine) const
{
    // TensorFlow Lite never resets resource variables, so a model that has only those keeps its state.
    if (!m_Variables.empty())
        engine.ResetState();
}

} // namespace ulna::c_api
