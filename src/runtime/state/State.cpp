#include "runtime/state/State.hpp"

#include "runtime/memory/GrowingBuffer.hpp"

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

void State::CopyFrom(const State& other, TensorPool& pool)
{
    if (other.m_IsInitial)
        return Reset();
    StateInfos infos = other.m_Infos;
    std::vector<HeldBuffer> copies;
    copies.reserve(m_Variables.size());
    for (const std::optional<TensorInfo>& info : infos)
    {
        if (!info)
            continue;
        const HeldBuffer& held = other.m_Buffers[copies.size()];
        const std::optional<Growth>& growth = held.growth;
        copies.push_back(
            growth ? Lengthen(pool, held, *info, growth->axis, growth->shape[growth->axis], growth->capacity, false)
                   : CopyDense(pool, held, *info));
    }
    m_Infos = std::move(infos);
    m_Buffers = std::move(copies);
    m_IsFilled = true;
    m_IsInitial = false;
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
