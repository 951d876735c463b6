#include "runtime/state/State.hpp"

#include <algorithm>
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
    m_IsInitial = true;
}

void State::Guess(unsigned guess, const Entry& entry, Span<TensorShape> inputs)
{
    Reset();
    m_InitialSizes.Guess(guess, entry, inputs, m_Infos);
}

const std::vector<HeldBuffer>& State::GetBuffers(TensorPool& pool)
{
    if (m_IsFilled)
        return m_Buffers;
    m_Buffers.clear();
    for (std::size_t k = 0; k < m_Variables.size(); ++k)
    {
        const std::optional<TensorInfo>& info = m_Infos[k];
        if (!info)
            continue;
        const HeldBuffer& held = m_Buffers.emplace_back(pool.Take(*info));
        if (held.owner)
            std::memset(held.owner.get(), m_Variables[k].initialByte, held.buffer.span);
    }
    m_IsFilled = true;
    return m_Buffers;
}

bool State::MayChange(const HeldBuffer& held) const
{
    const auto isSame = [&](const HeldBuffer& own) { return own.owner == held.owner; };
    return TensorPool::IsUnshared(held) || (held.owner.use_count() == 3 && std::ranges::any_of(m_Buffers, isSame));
}

void State::Commit(const StateInfos& infos, const std::vector<HeldBuffer>& buffers)
{
    m_Infos = infos;
    m_Buffers = buffers;
    m_IsInitial = false;
    m_UndoLog.Clear();
}

} // namespace ulna
