#pragma once

#include "base/File.hpp"
#include "compiler/Schedule.hpp"

#include <ulna/backends/IWorkload.hpp>
#include <ulna/backends/WeightStore.hpp>

#include <unordered_map>

namespace ulna
{

/// The constants of a plan that only Gather layers read, in host memory. Such a table stays in the model's file, and
/// each row is read just before the first run that picks it, so a large embedding takes memory only for the rows in
/// use.
class LazyTables
{
public:
    /// `workloads` has one for each node, or null.
    void Find(const Schedule& schedule, const std::vector<std::unique_ptr<IWorkload>>& workloads, WeightStore& store);

    /// The memory for the value's handle to import, or null if it is no such table.
    std::shared_ptr<const void> GetMemory(ValueId value) const;
    bool IsReadBy(const Node& node) const
    {
        return node.Kind() == LayerKind::Gather && m_Images.contains(node.inputs[0]);
    }
    /// Before a node that reads one is executed.
    void LoadRows(const Graph& graph, const Node& node, const ITensorHandle& indices) const;
    /// Before anything else reads the value's handle. It does nothing for other values.
    void LoadAll(ValueId value) const;

private:
    std::unordered_map<ValueId, std::shared_ptr<platform::FileImage>> m_Images;
};

} // namespace ulna
