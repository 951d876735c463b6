#pragma once

#include "graph/ir/Constants.hpp"
#include "graph/ir/Graph.hpp"
#include "internal/Interface.hpp"

#include <ulna/Exceptions.hpp>

namespace ulna
{

using internal::GraphBuilder;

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

/// The GraphBuilder that records its layers in a Graph.
class GraphRecorder : public GraphBuilder
{
public:
    explicit GraphRecorder(ConstantFolder folder) : m_Folder(folder) {}

    void BeginLayer(std::string name, std::string type) final;
    /// BeginLayer(), for an origin that already exists.
    void SetOrigin(OriginPtr origin) { m_Origin = std::move(origin); }

    ValueId AddInput(const TensorInfo& info, std::string name) final;
    ValueId AddConstant(ConstantPtr constant, std::string name = {}) final;
    ValueId AddConstant(const TensorInfo& info, const void* bytes) final;
    std::vector<ValueId> AddLayer(const Operation& operation, Span<ValueId> inputs, Span<TensorInfo> like = {}) final;

    void Name(ValueId value, const std::string& name) final;
    const std::string& GetName(ValueId value) const final { return m_Graph.values[value].name; }
    ConstantPtr GetConstant(ValueId value) const final { return m_Graph.values[value].constant; }

    ConstantPtr ReadConstant(ValueId value) const final;
    std::vector<std::int64_t> ReadIntegers(ValueId value) const final;
    /// Sets the results of the next reads of non-constant values, in order. A read beyond them throws
    /// UnknownValueException.
    void SetGuardValues(std::vector<ConstantPtr> guardValues);

    Graph Finish(Span<ValueId> outputs) &&;

protected:
    Graph m_Graph;
    ConstantFolder m_Folder;

private:
    const TensorInfo& FindInfo(ValueId value) const final { return m_Graph.values[value].info; }

    std::vector<ConstantPtr> m_GuardValues;
    mutable std::size_t m_NextGuardValue = 0;
    OriginPtr m_Origin = std::make_shared<Origin>(Origin{"unnamed", "primitive"});
};

} // namespace ulna
