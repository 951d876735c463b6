#pragma once

#include "runtime/memory/TensorPool.hpp"
#include "runtime/state/InitialSizes.hpp"
#include "runtime/state/UndoLog.hpp"

namespace ulna
{

/// The values of a program's variables between runs. A run commits new values if it succeeds. Until then it changes the
/// old ones only through the undo log.
class State
{
public:
    explicit State(const std::vector<Variable>& variables) : m_Variables(variables), m_InitialSizes(variables)
    {
        Reset();
    }

    void Reset();
    /// Copies the values of a state of the same variables, with their spare rows. If it throws, nothing has changed.
    void CopyFrom(const State& other, TensorPool& pool);
    /// Whether the next run has to call Guess(), because it is the first and the model leaves sizes of the state open.
    bool NeedsGuess() const { return m_IsInitial && !m_InitialSizes.AreAllFixed(); }
    const InitialSizes& GetInitialSizes() const { return m_InitialSizes; }
    /// The arguments are those of InitialSizes::Guess().
    void Guess(unsigned guess, const Entry& entry, Span<TensorShape> inputs);

    const StateInfos& GetInfos() const { return m_Infos; }
    /// Returns one buffer for each variable that has a value. The first call after a reset allocates and initialises
    /// them.
    const std::vector<HeldBuffer>& GetBuffers(TensorPool& pool);
    /// The same, but empty if they are not allocated yet.
    const std::vector<HeldBuffer>& PeekBuffers() const { return m_Buffers; }
    /// Whether a run may change this tensor in place: nothing holds it but the pool, the argument and one variable.
    bool MayChange(const HeldBuffer& held) const;

    UndoLog& GetUndoLog() { return m_UndoLog; }
    void Commit(const StateInfos& infos, const std::vector<HeldBuffer>& buffers);

private:
    const std::vector<Variable>& m_Variables;
    const InitialSizes m_InitialSizes;
    StateInfos m_Infos;
    std::vector<HeldBuffer> m_Buffers;
    UndoLog m_UndoLog;
    bool m_IsFilled = false;
    bool m_IsInitial = true;
};

} // namespace ulna
