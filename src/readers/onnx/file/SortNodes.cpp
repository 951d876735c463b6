#include "base/Format.hpp"
#include "base/PooledMap.hpp"
#include "readers/onnx/file/ModelFile.hpp"

#include <utility>

namespace ulna::onnx
{
namespace
{

/// Its inputs, and what its subgraphs read from around it.
std::vector<std::string_view> ListReads(const FileNode& node)
{
    std::vector<std::string_view> names = node.inputs;
    for (const Attribute& attribute : node.attributes)
    {
        if (attribute.graph)
            names.insert(names.end(), attribute.graph->captures.begin(), attribute.graph->captures.end());
    }
    return names;
}

class Sorter
{
public:
    explicit Sorter(FileGraph& graph) : m_Graph(graph), m_States(graph.nodes.size())
    {
        for (const FileValue& input : graph.inputs)
            Define(input.name, Given);
        for (const auto& [name, tensor] : graph.initializers)
            m_Makers.emplace(name, Given);
        for (std::size_t k = 0; k < graph.nodes.size(); ++k)
        {
            for (const std::string_view output : graph.nodes[k].outputs)
                Define(output, k);
        }
    }

    void Sort()
    {
        FindNeeded();
        // Visiting in the file's order keeps that order wherever it is valid.
        for (std::size_t k = 0; k < m_States.size(); ++k)
        {
            if (m_States[k].step == Step::Needed)
                Place(k);
        }
        m_Graph.nodes = std::move(m_Sorted);
    }

private:
    /// Used instead of a node's index for a value that no node produces: an input, initializer or captured name.
    static constexpr std::size_t Given = static_cast<std::size_t>(-1);

    enum class Step
    {
        Unneeded,
        Needed,
        Waiting, ///< For the nodes that it reads to be placed.
        Placed,
    };
    struct State
    {
        Step step = Step::Unneeded;
        // The range of m_Reads that lists the nodes which this one reads and has not yet visited.
        std::size_t firstRead = 0;
        std::size_t endRead = 0;
    };

    void Define(std::string_view name, std::size_t maker)
    {
        if (!name.empty() && !m_Makers.emplace(name, maker).second)
            Throw<ParseException>("two tensors are named '{}'", name);
    }

    void FindNeeded()
    {
        std::vector<std::size_t> pending;
        const auto need = [&](std::string_view name) {
            const auto [entry, isCaptured] = m_Makers.emplace(name, Given);
            if (isCaptured && !name.empty())
                m_Graph.captures.push_back(name);
            if (entry->second != Given && std::exchange(m_States[entry->second].step, Step::Needed) != Step::Needed)
                pending.push_back(entry->second);
            return entry->second;
        };
        for (const FileValue& output : m_Graph.outputs)
            need(output.name);
        while (!pending.empty())
        {
            const std::size_t node = pending.back();
            pending.pop_back();
            m_States[node].firstRead = m_Reads.size();
            for (const std::string_view name : ListReads(m_Graph.nodes[node]))
            {
                if (const std::size_t maker = need(name); maker != Given)
                    m_Reads.push_back(maker);
            }
            m_States[node].endRead = m_Reads.size();
        }
    }

    /// A depth-first search with an explicit stack, because a chain may be as long as the file.
    void Place(std::size_t first)
    {
        for (std::vector<std::size_t> path = {first}; !path.empty();)
        {
            State& state = m_States[path.back()];
            state.step = Step::Waiting;
            if (state.firstRead == state.endRead)
            {
                state.step = Step::Placed;
                m_Sorted.push_back(std::move(m_Graph.nodes[path.back()]));
                path.pop_back();
                continue;
            }
            const std::size_t maker = m_Reads[--state.endRead];
            if (m_States[maker].step == Step::Waiting)
                Throw<ParseException>("layer '{}' depends on its own output", m_Graph.nodes[maker].name);
            if (m_States[maker].step == Step::Needed)
                path.push_back(maker);
        }
    }

    FileGraph& m_Graph;
    PooledMap<std::string_view, std::size_t> m_Makers;
    std::vector<State> m_States;
    std::vector<std::size_t> m_Reads;
    std::vector<FileNode> m_Sorted;
};

} // namespace

void SortNodes(FileGraph& graph) { Sorter(graph).Sort(); }

} // namespace ulna::onnx
