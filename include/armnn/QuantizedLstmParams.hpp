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
    std::vector<const T*> GetAll() const { return Gather(*this, ListMembers()); }
    void SetAll(const std::vector<const T*>& all) { Scatter(*this, ListMembers(), all); }

    static const T& Deref(const T* tensor)
    {
        ConditionalThrow<InvalidArgumentException>(tensor != nullptr, "the LSTM has no such tensor");
        return *tensor;
    }

protected:
    static std::vector<const T * LstmGateTensors::*> ListMembers()
    {
        using Self = LstmGateTensors;
        return {&Self::m_InputToInputWeights,
                &Self::m_InputToForgetWeights,
                &Self::m_InputToCellWeights,
                &Self::m_InputToOutputWeights,
                &Self::m_RecurrentToInputWeights,
                &Self::m_RecurrentToForgetWeights,
                &Self::m_RecurrentToCellWeights,
                &Self::m_RecurrentToOutputWeights,
                &Self::m_InputGateBias,
                &Self::m_ForgetGateBias,
                &Self::m_CellBias,
                &Self::m_OutputGateBias};
    }

    template <typename Self>
    static std::vector<const T*> Gather(const Self& self, const std::vector<const T * Self::*>& members)
    {
        std::vector<const T*> all;
        all.reserve(members.size());
        for (const auto member : members)
            all.push_back(self.*member);
        return all;
    }
    template <typename Self>
    static void Scatter(Self& self, const std::vector<const T * Self::*>& members, const std::vector<const T*>& all)
    {
        for (std::size_t k = 0; k < members.size(); ++k)
            self.*members[k] = all.at(k);
    }
};

struct QuantizedLstmInputParams : LstmGateTensors<ConstTensor>
{};

struct QuantizedLstmInputParamsInfo : LstmGateTensors<TensorInfo>
{};

} // namespace armnn
