#pragma once

#include "compiler/Schedule.hpp"
#include "runtime/memory/RowCache.hpp"

#include <ulna/backends/IWorkload.hpp>
#include <ulna/backends/WeightStore.hpp>

#include <unordered_map>

namespace ulna
{

/// Loads embedding tables row by row.
///
/// A lazy table is a large constant in host memory that only Gather layers read. It stays in the model's file, and each
/// row is loaded just before the first run that selects it. So a large embedding takes memory only for the rows in use.
///
/// A table is *tied* if another layer of the plan, such as a decoder's output layer, has packed the same bytes. To keep
/// every row that was ever used would end in a second copy, so such a table keeps only a few, in a RowCache.
class LazyTables
{
public:
    /// `workloads` has one for each node, or null.
    void Find(const Schedule& schedule, const std::vector<std::unique_ptr<IWorkload>>& workloads, WeightStore& store);

    /// The memory for the value's handle to import, or null if it is no such table.
    std::shared_ptr<const void> GetMemory(ValueId value) const;
    bool IsReadBy(const Node& node) const
    {
        return node.Kind() == LayerKind::Gather &&
               (m_Images.contains(node.inputs[0]) || m_Tied.contains(node.inputs[0]));
    }
    /// Loads the rows that `indices` select. Call it before executing a node that reads a lazy table.
    void LoadRows(const Graph& graph, const Node& node, const ITensorHandle& indices) const;
    /// Loads a whole table. Call it before anything but a Gather reads the value's handle. It does nothing for other
    /// values.
    void LoadAll(ValueId value) const;
    /// Lets tied tables drop their rows. Call it after each run, once no backend is working.
    void Trim() const;

private:
    std::unordered_map<ValueId, std::shared_ptr<platform::FileImage>> m_Images;
    std::unordered_map<ValueId, std::shared_ptr<RowCache>> m_Tied;
};

} // namespace ulna
