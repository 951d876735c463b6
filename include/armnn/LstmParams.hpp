#pragma once

#include <armnn/QuantizedLstmParams.hpp>

namespace armnn
{

/// With the weights of the optional parts. Those of a part that the descriptor does not enable are ignored.
template <typename T>
struct LstmTensors : LstmGateTensors<T>
{
    const T* m_CellToInputWeights = nullptr;
    const T* m_CellToForgetWeights = nullptr;
    const T* m_CellToOutputWeights = nullptr;
    const T* m_ProjectionWeights = nullptr;
    const T* m_ProjectionBias = nullptr;
    const T* m_InputLayerNormWeights = nullptr;
    const T* m_ForgetLayerNormWeights = nullptr;
    const T* m_CellLayerNormWeights = nullptr;
    const T* m_OutputLayerNormWeights = nullptr;

    const T& GetCellToInputWeights() const { return this->Deref(m_CellToInputWeights); }
    const T& GetCellToForgetWeights() const { return this->Deref(m_CellToForgetWeights); }
    const T& GetCellToOutputWeights() const { return this->Deref(m_CellToOutputWeights); }
    const T& GetProjectionWeights() const { return this->Deref(m_ProjectionWeights); }
    const T& GetProjectionBias() const { return this->Deref(m_ProjectionBias); }
    const T& GetInputLayerNormWeights() const { return this->Deref(m_InputLayerNormWeights); }
    const T& GetForgetLayerNormWeights() const { return this->Deref(m_ForgetLayerNormWeights); }
    const T& GetCellLayerNormWeights() const { return this->Deref(m_CellLayerNormWeights); }
    const T& GetOutputLayerNormWeights() const { return this->Deref(m_OutputLayerNormWeights); }

    /// The gates' tensors, and then those above in their order.
    std::vector<const T*> GetAll() const { return this->Gather(*this, ListMembers()); }
    void SetAll(const std::vector<const T*>& all) { this->Scatter(*this, ListMembers(), all); }

private:
    static std::vector<const T * LstmTensors::*> ListMembers()
    {
        using Self = LstmTensors;
        const auto gates = LstmGateTensors<T>::ListMembers();
        std::vector<const T * Self::*> all(gates.begin(), gates.end());
        all.insert(all.end(),
                   {&Self::m_CellToInputWeights, &Self::m_CellToForgetWeights, &Self::m_CellToOutputWeights,
                    &Self::m_ProjectionWeights, &Self::m_ProjectionBias, &Self::m_InputLayerNormWeights,
                    &Self::m_ForgetLayerNormWeights, &Self::m_CellLayerNormWeights, &Self::m_OutputLayerNormWeights});
        return all;
    }
};

struct LstmInputParams : LstmTensors<ConstTensor>
{};

struct LstmInputParamsInfo : LstmTensors<TensorInfo>
{};

} // namespace armnn
