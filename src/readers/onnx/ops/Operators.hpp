// The table of the ONNX operators that Ulna lowers, and what each lowering works with.
#pragma once

#include "graph/compose/Compose.hpp"
#include "readers/onnx/file/NodeAttributes.hpp"

namespace ulna::onnx
{

/// One node of the file, with its inputs as values of the graph.
struct Call : NodeAttributes
{
    GraphBuilder& builder;
    OptionalValues inputs;

    /// Throws LayerValidationException if it is left out.
    ValueId Input(std::size_t index) const;
    std::optional<ValueId> Optional(std::size_t index) const
    {
        return index < inputs.size() ? inputs[index] : std::nullopt;
    }
    /// At least one.
    std::vector<ValueId> AllInputs() const;

    // These read an input's elements, and so cause a graph break if it is not constant.

    /// Of an int32 or int64 input.
    std::vector<std::int64_t> Integers(std::size_t index) const { return builder.ReadIntegers(Input(index)); }
    std::int64_t Integer(std::size_t index) const;
    /// The same, without pinning them. See GraphBuilder::ReadSizes().
    std::vector<Dim> Sizes(std::size_t index) const { return builder.ReadSizes(Input(index)); }
    Dim Size(std::size_t index) const;
    /// Of an input of any real type.
    std::vector<double> Reals(std::size_t index) const;
    double Real(std::size_t index) const;
    /// A list that was the attribute `name` until some opset made it an input. Empty if it is neither.
    std::vector<std::int64_t> List(std::string_view name, std::size_t index) const;
    std::vector<Dim> SizeList(std::string_view name, std::size_t index) const;

    /// The attribute as an axis of `value`, counted from the end if it is negative.
    unsigned Axis(ValueId value, std::optional<std::int64_t> fallback, std::string_view name = "axis") const
    {
        return compose::NormalizeAxis(Int(name, fallback), builder.Rank(value));
    }
};

/// The outputs by position. The list may stop after the last output that the node Wants(), and unwanted entries are
/// ignored.
using Results = std::vector<ValueId>;

struct OperatorEntry
{
    /// With its domain in front, unless that is ONNX's own: "com.microsoft.QLinearAdd".
    const char* name;
    /// Throws UnimplementedException for an unsupported case that can be detected only from types and shapes.
    Results (*lower)(const Call& call);
    /// What it does not support, in a few words for the table in docs/operators.md. Types that Ulna lacks altogether
    /// are not listed.
    const char* limitations = "";
    /// Checks a node while the model loads, so that one error can list every unsupported node. It returns the words
    /// that follow the operator's name in that list, such as "in training mode", or an empty string if the node is
    /// supported.
    std::string (*findUnsupportedReason)(const NodeAttributes& attrs) = nullptr;
};

/// One list for each family's file.
Span<OperatorEntry> ShapeOperators();
Span<OperatorEntry> RearrangeOperators();
Span<OperatorEntry> ElementwiseOperators();
Span<OperatorEntry> ReductionOperators();
Span<OperatorEntry> NormalizationOperators();
Span<OperatorEntry> MatrixOperators();
Span<OperatorEntry> IndexingOperators();
Span<OperatorEntry> ConvolutionOperators();
Span<OperatorEntry> PoolingOperators();
Span<OperatorEntry> ResizeOperators();
Span<OperatorEntry> SamplingOperators();
Span<OperatorEntry> RecurrentOperators();
Span<OperatorEntry> SignalOperators();
Span<OperatorEntry> QuantizedOperators();
Span<OperatorEntry> QuantizedGemmOperators();
Span<OperatorEntry> AttentionOperators();
Span<OperatorEntry> MultiHeadOperators();
Span<OperatorEntry> GroupQueryOperators();
Span<OperatorEntry> RotaryOperators();
Span<OperatorEntry> EmbeddingOperators();
Span<OperatorEntry> GateOperators();
Span<OperatorEntry> ExpertOperators();
Span<OperatorEntry> CodebookOperators();

std::vector<Span<OperatorEntry>> ListFamilies();

/// Null if Ulna does not know it.
const OperatorEntry* FindOperator(std::string_view name);

} // namespace ulna::onnx
