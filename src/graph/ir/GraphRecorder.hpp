#pragma once

#include "graph/ir/SizeFolding.hpp"
#include "graph/ir/SymGraph.hpp"
#include "internal/Interface.hpp"

#include <ulna/Exceptions.hpp>

#include <unordered_map>

namespace ulna
{

using internal::GraphBuilder;

/// Thrown when lowering needs the contents of a value that only a run can tell. LowerStage() catches it and makes a
/// graph break there.
class UnknownValueException : public UnimplementedException
{
public:
    UnknownValueException(std::string message, ValueId value, bool asSizes = false)
        : UnimplementedException(std::move(message)), m_Value(value), m_AsSizes(asSizes)
    {}
    ValueId GetValue() const { return m_Value; }
    /// Whether symbols for its elements would do.
    bool AsSizes() const { return m_AsSizes; }

private:
    ValueId m_Value;
    bool m_AsSizes;
};

/// The GraphBuilder that records its layers in a SymGraph.
class GraphRecorder : public GraphBuilder
{
public:
    explicit GraphRecorder(ConstantFolder folder) : m_Folder(folder) {}

    ShapeEnv& GetEnv() const { return *m_Graph.env; }

    /// Makes room for so many layers and values, to spare moving them as the graph grows.
    void Reserve(std::size_t layers, std::size_t values);

    void BeginLayer(std::string name, std::string type) final;
    /// BeginLayer(), for an origin that already exists.
    void SetOrigin(OriginPtr origin);

    ValueId AddInput(const SymInfo& info, std::string name) final;
    ValueId AddConstant(ConstantPtr constant, std::string name = {}) final;
    ValueId AddConstant(const TensorInfo& info, const void* bytes) final;
    ValueId AddSizes(const SymInfo& info, Span<Dim> elements) final;
    ValueIds AddLayer(const SymOperation& operation, Span<ValueId> inputs, Span<SymInfo> like = {}) final;

    void Name(ValueId value, const std::string& name) final;
    /// As Name(), without copying the text.
    void ShareName(ValueId value, const ValueName& name);
    const std::string& GetName(ValueId value) const final { return m_Graph.values[value].name.Get(); }
    ConstantPtr GetConstant(ValueId value) const final { return m_Graph.values[value].constant; }

    ConstantPtr ReadConstant(ValueId value) const final;
    std::vector<std::int64_t> ReadIntegers(ValueId value) const final;
    std::vector<Dim> ReadSizes(ValueId value) const final;
    /// Sets the results of the next reads of values that only a run can tell, in order. Each is a constant or a size
    /// tensor. A read beyond them throws UnknownValueException.
    void SetGuardValues(std::vector<SymValue> guardValues);
    /// Lets ReadSizes() treat the values added so far as known only at run time, if working them out would pin a size.
    /// Later values, which an instruction makes for itself, are left out: when it is repeated after the graph break
    /// they might be worked out after all, and its reads would no longer line up with the guard values.
    void AllowBreaksForValuesSoFar() { m_BreakableValues = m_Graph.values.size(); }
    /// See StageStart::pinsToAvoidBreaks.
    void SetPinsToAvoidBreaks(bool pins) { m_PinsToAvoidBreaks = pins; }
    /// To be asked where either a pin or a graph break would do.
    bool ChooseBreak() const
    {
        m_HasAvoidableBreak = true;
        return !m_PinsToAvoidBreaks;
    }
    bool HasAvoidableBreak() const { return m_HasAvoidableBreak; }
    /// The value as a constant or a size tensor, if it is one or if a read has worked it out. Otherwise it has neither.
    SymValue DescribeContents(ValueId value) const;

    SymGraph Finish(Span<ValueId> outputs) &&;

protected:
    /// Takes back the guards since a ShapeEnv::Mark(), and forgets all that was worked out with their help.
    void ForgetGuardsSince(std::size_t mark);

    SymGraph m_Graph;
    ConstantFolder m_Folder;

private:
    const SymInfo& FindInfo(ValueId value) const final { return m_Graph.values[value].info; }

    std::optional<ValueId> AddFoldedSizes(const SymOperation& operation, Span<ValueId> inputs, const SymInfo& output);
    KnownTensor Read(ValueId value, bool asSizes) const;
    bool WorkOut(ValueId value, bool mayPin) const;
    bool WorkOut(const SymNode& node, bool mayPin) const;

    std::vector<SymValue> m_GuardValues;
    mutable std::size_t m_NextGuardValue = 0;
    std::size_t m_BreakableValues = 0;
    bool m_PinsToAvoidBreaks = true;
    mutable bool m_HasAvoidableBreak = false;
    /// The values that follow from the sizes, as far as reads have needed them.
    mutable std::unordered_map<ValueId, KnownTensor> m_WorkedOut;
    std::vector<SymInfo> m_InputInfos; ///< Working storage for AddLayer().
    OriginPtr m_Origin = std::make_shared<Origin>(Origin{"unnamed", "primitive"});
};

} // namespace ulna
