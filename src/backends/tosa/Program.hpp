#pragma once

#include "Graph.hpp"

#include <ulna/backends/Layer.hpp>

#include <map>

namespace ulna::tosa
{

/// Some of Ulna's layers as one TOSA graph: the object of a PreCompiled layer.
class Program
{
public:
    /// An input or output of the graph. Its node has the same bytes as Ulna's value.
    struct IoBinding
    {
        ValueId value;
        std::size_t node;
    };

    /// The layers are in running order. Throws UnimplementedException, with the reason, if TOSA cannot express one.
    Program(Span<Layer> layers, Span<ValueId> outputs);

    const Graph& GetGraph() const { return m_Graph; }
    /// The inputs are in order of first use. Constants are not inputs, but are embedded in the graph.
    const std::vector<IoBinding>& GetInputs() const { return m_Inputs; }
    const std::vector<IoBinding>& GetOutputs() const { return m_Outputs; }

private:
    Value FindInput(const Port& port);
    void AddOutput(const Port& port, Value value);

    Graph m_Graph;
    std::map<ValueId, Value> m_Values;
    std::vector<IoBinding> m_Inputs;
    std::vector<IoBinding> m_Outputs;
};

} // namespace ulna::tosa
