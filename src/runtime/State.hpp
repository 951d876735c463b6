#pragma once

#include "graph/program/Cursor.hpp"
#include "runtime/memory/TensorPool.hpp"

namespace ulna
{

/// The values of a program's variables between runs. A run only reads them, and commits new values if it succeeds.
class State
{
public:
    explicit State(const std::vector<Variable>& variables) : m_Variables(variables) { Reset(); }

    void Reset();
    const StateInfos& GetInfos() const { return m_Infos; }
    /// Returns one buffer for each variable that has a value. The first call after a reset allocates and initialises
    /// them.
    const std::vector<HeldBuffer>& GetBuffers(TensorPool& pool);
    void Commit(const StateInfos& infos, const std::vector<HeldBuffer>& buffers);

private:
    const std::vector<Variable>& m_Variables;
    StateInfos m_Infos;
    std::vector<HeldBuffer> m_Buffers;
    bool m_IsFilled = false;
};

} // namespace ulna
