#include "runtime/memory/HandleTable.hpp"

#include "base/Format.hpp"
#include "tensor/Strides.hpp"

namespace ulna
{
namespace
{

bool IsView(const Storage& storage) { return storage.alias != Alias::None && storage.alias != Alias::Import; }

} // namespace

HandleTable::~HandleTable()
{
    // Views go before their parents.
    while (!m_Handles.empty())
        m_Handles.pop_back();
}

ITensorHandle& HandleTable::operator[](ValueId value)
{
    ValueIds missing;
    for (ValueId next = value; !m_Index.contains(next); next = m_Schedule.storage[next].parent)
    {
        missing.push_back(next);
        if (!IsView(m_Schedule.storage[next]))
            break;
    }
    for (; !missing.empty(); missing.pop_back())
    {
        const ValueId next = missing.back();
        std::unique_ptr<ITensorHandle> handle = Create(next);
        if (!handle)
            Throw<RuntimeException>("the handle factory {} made no handle for '{}'",
                                    m_Schedule.storage[next].source->factory->GetId(),
                                    m_Schedule.graph.values[next].name.Get());
        m_Index[next] = m_Handles.emplace_back(std::move(handle)).get();
    }
    return *m_Index[value];
}

std::unique_ptr<ITensorHandle> HandleTable::Create(ValueId value) const
{
    const Storage& storage = m_Schedule.storage[value];
    const ITensorHandleFactory& factory = *storage.source->factory;
    const TensorInfo& info = m_Schedule.graph.values[value].info;
    if (storage.alias == Alias::SubTensor)
        return factory.CreateSubTensorHandle(*m_Index.at(storage.parent), info.GetShape(), storage.origin.data());
    if (IsView(storage))
        return factory.CreateStridedHandle(m_Index.at(storage.parent), info, storage.strides);
    if (!IsDense(info, storage.strides))
        return factory.CreateStridedHandle(nullptr, info, storage.strides);
    const bool imported = m_ForImport || storage.alias == Alias::Import || m_Schedule.graph.values[value].constant;
    return factory.CreateTensorHandle(info, !imported);
}

std::vector<ValueId> FindRoots(const Schedule& schedule, bool throughImports)
{
    constexpr auto unknown = static_cast<ValueId>(-1);
    std::vector<ValueId> roots(schedule.storage.size(), unknown);
    std::vector<ValueId> path;
    for (ValueId value = 0; value < roots.size(); ++value)
    {
        ValueId top = value;
        while (roots[top] == unknown)
        {
            const Storage& storage = schedule.storage[top];
            if (IsView(storage) || (throughImports && storage.alias == Alias::Import))
                path.push_back(std::exchange(top, storage.parent));
            else
                roots[top] = top;
        }
        for (; !path.empty(); path.pop_back())
            roots[path.back()] = roots[top];
    }
    return roots;
}

} // namespace ulna
