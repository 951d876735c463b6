#pragma once

#include <armnn/Tensor.hpp>

#include <vector>

namespace armnn
{

/// The weights that every LSTM has, as tensors, their infos or their handles.
template <typename T>
struct LstmGateTensors
{
    const T* m_InputToInputWeights = nullptr;
    const T* m_InputToForgetWeights = nullptr;
    const T* m_InputToCellWeights = nullptr;
    const T* m_InputToOutputWeights = nullptr;
    const T* m_RecurrentToInputWeights = nullptr;
    const T* m_RecurrentToForgetWeights = nullptr;
    const T* m_RecurrentToCellWeights = nullptr;
    const T* m_RecurrentToOutputWeights = nullptr;
    const T* m_InputGateBias = nullptr;
    const T* m_ForgetGateBias = nullptr;
    const T* m_CellBias = nullptr;
    const T* m_OutputGateBias = nullptr;

    const T& GetInputToInputWeights() const { return Deref(m_InputToInputWeights); }
    const T& GetInputToForgetWeights() const { return Deref(m_InputToForgetWeights); }
    const T& GetInputToCellWeights() const { return Deref(m_InputToCellWeights); }
    const T& GetInputToOutputWeights() const { return Deref(m_InputToOutputWeights); }
    const T& GetRecurrentToInputWeights() const { return Deref(m_RecurrentToInputWeights); }
    const T& GetRecurrentToForgetWeights() const { return Deref(m_RecurrentToForgetWeights); }
    const T& GetRecurrentToCellWeights() const { return Deref(m_RecurrentToCellWeights); }
    const T& GetRecurrentToOutputWeights() const { return Deref(m_RecurrentToOutputWeights); }
    const T& GetInputGateBias() const { return Deref(m_InputGateBias); }
    const T& GetForgetGateBias() const { return Deref(m_ForgetGateBias); }
    const T& GetCellBias() const { return Deref(m_CellBias); }
    const T& GetOutputGateBias() const { return Deref(m_OutputGateBias); }

    /// In the order above.
    std::vector<const T*> GetAll() const
    {
        return {m_InputToInputWeights,
                m_InputToForgetWeights,
                m_InputToCellWeights,
                m_InputToOutputWeights,
                m_RecurrentToInputWeights,
                m_RecurrentToForgetWeights,
                m_RecurrentToCellWeights,
                m_RecurrentToOutputWeights,
                m_InputGateBias,
                m_ForgetGateBias,
                m_CellBias,
                m_OutputGateBias};
    }

    static const T& Deref(const T* tensor)
    {
        ConditionalThrow<InvalidArgumentException>(tensor != nullptr, "the LSTM has no such tensor");
        return *tensor;
    }
};

struct QuantizedLstmInputParams : LstmGateTensors<ConstTensor>
{};

struct QuantizedLstmInputParamsInfo : LstmGateTensors<TensorInfo>
{};

} // namespace armnn
