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
    for (const Variable& variable : m_Variables)
    {
        if (!variable.initial)
            continue;
        const HeldBuffer& held = m_Buffers.emplace_back(pool.Take(*variable.initial));
        if (held.owner)
            std::memset(held.owner.get(), variable.initialByte, held.buffer.span);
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
