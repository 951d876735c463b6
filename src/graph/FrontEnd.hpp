#pragma once

#include "graph/GraphBuilder.hpp"

#include <ulna/Model.hpp>

namespace ulna
{

/// A parsed model of some format. It never changes, and several threads may lower it at once.
class FrontEnd
{
public:
    virtual ~FrontEnd() = default;

    /// Adds the model's layers for inputs of the shapes that `inputs` have, and returns its outputs.
    virtual std::vector<ValueId> Lower(GraphBuilder& builder, Span<ValueId> inputs) const = 0;

    const std::vector<TensorSpec>& GetInputs() const { return m_Inputs; }
    const std::vector<TensorSpec>& GetOutputs() const { return m_Outputs; }
    const std::vector<UnsupportedOperator>& GetUnsupported() const { return m_Unsupported; }

protected:
    void NoteUnsupported(const std::string& name, const std::string& layer)
    {
        for (UnsupportedOperator& known : m_Unsupported)
        {
            if (known.name == name)
                return known.layers.push_back(layer);
        }
        m_Unsupported.push_back({name, {layer}});
    }

    std::vector<TensorSpec> m_Inputs;
    std::vector<TensorSpec> m_Outputs;

private:
    std::vector<UnsupportedOperator> m_Unsupported;
};

} // namespace ulna
