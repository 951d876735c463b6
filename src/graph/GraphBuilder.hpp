#pragma once

#include "graph/Constants.hpp"
#include "graph/Graph.hpp"

namespace ulna
{

/// The one way from a front end to a Graph. It validates each layer, infers its outputs, and folds it if its inputs
/// are constant.
class GraphBuilder
{
public:
    explicit GraphBuilder(ConstantFolder folder) : m_Folder(folder) {}

    /// The model's layer that the next primitives stand for.
    void SetOrigin(OriginPtr origin) { m_Origin = std::move(origin); }

    ValueId AddInput(const TensorInfo& info, std::string name);
    ValueId AddConstant(ConstantPtr constant, std::string name = {});
    ValueId AddConstant(const TensorInfo& info, const void* bytes) { return AddConstant(MakeConstant(info, bytes)); }

    /// Each output has the type and quantization of the matching entry of `like`, if both are quantized.
    std::vector<ValueId> AddLayer(const Operation& operation, Span<ValueId> inputs, Span<TensorInfo> like = {});
    /// For the primitives that have one output.
    ValueId Add(const Operation& operation, Span<ValueId> inputs, Span<TensorInfo> like = {})
    {
        return AddLayer(operation, inputs, like).front();
    }

    /// Gives a value the name that it has in the model, unless it has one.
    void Name(ValueId value, const std::string& name);

    // By value, since adding a layer moves the graph's own.
    TensorInfo Info(ValueId value) const { return m_Graph.values[value].info; }
    TensorShape Shape(ValueId value) const { return m_Graph.values[value].info.GetShape(); }
    unsigned Rank(ValueId value) const { return m_Graph.values[value].info.GetNumDimensions(); }
    DataType Type(ValueId value) const { return m_Graph.values[value].info.GetDataType(); }
    ConstantPtr GetConstant(ValueId value) const { return m_Graph.values[value].constant; }

    /// The elements of an int32 or int64 tensor on which a shape depends.
    std::vector<std::int64_t> ReadIntegers(ValueId value) const;

    Graph Finish(Span<ValueId> outputs) &&;

private:
    Graph m_Graph;
    ConstantFolder m_Folder;
    OriginPtr m_Origin = std::make_shared<Origin>(Origin{"unnamed", "primitive"});
};

} // namespace ulna
