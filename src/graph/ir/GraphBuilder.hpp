#pragma once

#include "graph/ir/Constants.hpp"
#include "graph/ir/Graph.hpp"

#include <ulna/Exceptions.hpp>

namespace ulna
{

/// Thrown when lowering needs the contents of a value that is not constant. LowerStage() catches it and makes a graph
/// break there.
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

/// Builds a Graph. Every front end goes through this class, which validates each layer, infers its outputs, and folds
/// it into a lazy constant if all its inputs are constant.
class GraphBuilder
{
public:
    explicit GraphBuilder(ConstantFolder folder) : m_Folder(folder) {}

    /// Sets the model's layer that the primitives added next belong to.
    void SetOrigin(OriginPtr origin) { m_Origin = std::move(origin); }

    ValueId AddInput(const TensorInfo& info, std::string name);
    ValueId AddConstant(ConstantPtr constant, std::string name = {});
    ValueId AddConstant(const TensorInfo& info, const void* bytes) { return AddConstant(MakeConstant(info, bytes)); }

    /// Adds a layer and returns its outputs. A quantized output takes its type and quantization parameters from the
    /// matching entry of `like`, if that is quantized too.
    std::vector<ValueId> AddLayer(const Operation& operation, Span<ValueId> inputs, Span<TensorInfo> like = {});
    /// For the primitives that have one output.
    ValueId Add(const Operation& operation, Span<ValueId> inputs, Span<TensorInfo> like = {})
    {
        return AddLayer(operation, inputs, like).front();
    }

    /// Gives a value the name that it has in the model, unless it has one.
    void Name(ValueId value, const std::string& name);

    // These return copies, because adding a layer invalidates references into the graph.
    TensorInfo Info(ValueId value) const { return m_Graph.values[value].info; }
    TensorShape Shape(ValueId value) const { return m_Graph.values[value].info.GetShape(); }
    unsigned Rank(ValueId value) const { return m_Graph.values[value].info.GetNumDimensions(); }
    DataType Type(ValueId value) const { return m_Graph.values[value].info.GetDataType(); }
    ConstantPtr GetConstant(ValueId value) const { return m_Graph.values[value].constant; }

    const std::string& GetName(ValueId value) const { return m_Graph.values[value].name; }

    /// Reads a value on which a shape or the choice of layers depends. If the value is not constant, this causes a
    /// graph break: the model runs up to here, and the rest is compiled again for each distinct content of the value.
    /// So keep such values few and small.
    ConstantPtr ReadConstant(ValueId value) const;
    /// The same, for the elements of an int32 or int64 tensor.
    std::vector<std::int64_t> ReadIntegers(ValueId value) const;
    /// Sets the results of the next reads of non-constant values, in order. A read beyond them throws
    /// UnknownValueException.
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
