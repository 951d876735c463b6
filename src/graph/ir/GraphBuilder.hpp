#pragma once

#include "graph/ir/Constants.hpp"
#include "graph/ir/Graph.hpp"

#include <ulna/Exceptions.hpp>

namespace ulna
{

/// Lowering needs the elements of a value that is not constant. LowerStage() answers by cutting the graph there.
class UnknownValueException : public UnimplementedException
{
public:
    UnknownValueException(std::string message, ValueId value)
        : UnimplementedException(std::move(message)), m_Value(value)
    {}
    ValueId GetValue() const { return m_Value; }

private:
    ValueId m_Value;
};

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

    const std::string& GetName(ValueId value) const { return m_Graph.values[value].name; }

    /// A value on which a shape or the choice of layers depends. If it is not constant, the model runs as far as
    /// here, and is lowered on for each content that the value turns out to have: keep such values few and small.
    ConstantPtr ReadConstant(ValueId value) const;
    /// The same, for the elements of an int32 or int64 tensor.
    std::vector<std::int64_t> ReadIntegers(ValueId value) const;
    /// What the next reads of values that are not constant give, in order. One more throws UnknownValueException.
    void SetGuardValues(std::vector<ConstantPtr> guardValues);

    Graph Finish(Span<ValueId> outputs) &&;

protected:
    Graph m_Graph;
    ConstantFolder m_Folder;

private:
    std::vector<ConstantPtr> m_GuardValues;
    mutable std::size_t m_NextGuardValue = 0;
    OriginPtr m_Origin = std::make_shared<Origin>(Origin{"unnamed", "primitive"});
};

} // namespace ulna
