#include "runtime/State.hpp"

#include <cstring>

namespace ulna
{

void State::Reset()
{
    m_Infos.clear();
    for (const Variable& variable : m_Variables)
        m_Infos.push_back(variable.initial);
    m_Buffers.clear();
    m_Buffers.reserve(m_Variables.size()); // So that Commit() cannot fail.
    m_IsFilled = false;
}

const std::vector<HeldBuffer>& State::GetBuffers(TensorPool& pool)
{
    if (m_IsFilled)
        return m_Buffers;
    m_Buffers.clear();
    for (const std::optional<TensorInfo>& info : m_Infos)
    {
        if (!info)
            continue;
        const HeldBuffer& held = m_Buffers.emplace_back(pool.Take(*info));
        // Wider quantized types are symmetric.
        const bool hasOffset = info->IsQuantized() && GetDataTypeSize(info->GetDataType()) == 1;
        if (held.owner)
            std::memset(held.owner.get(), hasOffset ? info->GetQuantizationOffset() : 0, held.buffer.span);
    }
    m_IsFilled = true;
    return m_Buffers;
}

void State::Commit(const StateInfos& infos, const std::vector<HeldBuffer>& buffers)
{
    m_Infos = infos;
    m_Buffers = buffers;
}

} // namespace ulna
