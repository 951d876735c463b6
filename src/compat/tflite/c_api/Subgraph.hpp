#pragma once

#include "compat/tflite/c_api/Model.hpp"
#include "compat/tflite/c_api/TensorSlot.hpp"

#include <ulna/Engine.hpp>

#include <span>

namespace ulna::c_api
{

/// The tensors of one graph that a program can run: the main one, or a signature's. It holds TensorFlow Lite's rules
/// for the order of calls: resize, allocate, and then invoke any number of times.
class Subgraph
{
public:
    /// `signature` is the key under which the engine runs it. The model and the reporter must outlive it.
    Subgraph(const TfLiteModel& model, std::size_t index, std::string signature, const Reporter& reporter);

    const std::vector<int>& GetInputs() const { return m_Declared.inputs; }
    const std::vector<int>& GetOutputs() const { return m_Declared.outputs; }
    const std::vector<int>& GetVariables() const { return m_Variables; }
    bool HasTensor(int index) const { return index >= 0 && std::cmp_less(index, m_Slots.size()); }
    /// Throws unless HasTensor(). A slot is made when it is first asked for, since that reads a constant's data.
    TensorSlot& GetSlot(int index);

    /// With `isStrict`, only the sizes that the model leaves open may change.
    void Resize(int index, const int* sizes, int rank, bool isStrict);
    void UseCallersMemory(int index, const TfLiteCustomAllocation& memory);
    void Allocate(Engine& engine);
    void Invoke(Engine& engine);
    void ResetVariableTensors(Engine& engine) const;

private:
    /// How a run delivers the outputs.
    enum class Delivery
    {
        InPlace,  ///< Their shapes are expected to stay, so the engine writes into their memory.
        CopyOnce, ///< Only a run can tell their shapes. The next one does, and later ones expect the same.
        Copy,     ///< Their shapes have changed from one run to the next.
    };

    std::vector<TensorInfo> GuessOutputs(Engine& engine, const std::vector<TensorInfo>& inputs) const;
    bool TryInPlace(Engine& engine);
    void RunAndCopy(Engine& engine);

    const TfLiteModel& m_Model;
    const internal::TfLiteFile::Subgraph& m_Declared;
    const std::string m_Signature;
    const Reporter& m_Reporter;
    std::vector<int> m_Variables;

    std::vector<std::unique_ptr<TensorSlot>> m_Slots;
    std::vector<TensorSlot*> m_InputSlots;
    std::vector<TensorSlot*> m_OutputSlots;
    /// An output that is also an input, or an earlier output, has its value already. The engine writes it to one of
    /// these.
    std::vector<std::unique_ptr<TensorSlot>> m_SpareSlots;

    bool m_IsAllocated = false;
    bool m_HasRun = false;
    Delivery m_Delivery = Delivery::InPlace;
    // The engine's arguments. They are members so that a run allocates nothing.
    std::vector<ConstTensor> m_Inputs;
    std::vector<Tensor> m_Outputs;
};

} // namespace ulna::c_api
