#pragma once

#include "base/PooledMap.hpp"
#include "compiler/Schedule.hpp"

namespace ulna
{

/// The tensor handles of a schedule's values. Each is created on first use, after its parent.
class HandleTable
{
public:
    /// With `forImport`, a value that has no parent gets a handle that is not memory-managed.
    HandleTable(const Schedule& schedule, bool forImport) : m_Schedule(schedule), m_ForImport(forImport) {}
    HandleTable(const HandleTable&) = delete;
    HandleTable& operator=(const HandleTable&) = delete;
    ~HandleTable();

    ITensorHandle& operator[](ValueId value);

private:
    std::unique_ptr<ITensorHandle> Create(ValueId value) const;

    const Schedule& m_Schedule;
    bool m_ForImport;
    PooledMap<ValueId, ITensorHandle*> m_Index;
    std::vector<std::unique_ptr<ITensorHandle>> m_Handles;
};

/// For each value, finds the ancestor that owns its memory. The search passes through imports only if `throughImports`
/// is set.
std::vector<ValueId> FindRoots(const Schedule& schedule, bool throughImports);

} // namespace ulna
