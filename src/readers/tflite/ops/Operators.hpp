// The table of the TFLite operators that Ulna lowers, and what each lowering works with.
#pragma once

#include "graph/compose/Compose.hpp"
#include "readers/tflite/file/ModelFile.hpp"
#include "readers/tflite/ops/Forms.hpp"

namespace ulna::tflite
{

/// One operator of the file, with its inputs as values of the graph.
struct Call
{
    GraphBuilder& builder;
    const Table& options;
    std::vector<std::optional<ValueId>> inputs;
    /// The outputs as the file declares them. Their types and quantization count; their shapes may be stale.
    std::vector<TensorInfo> declared;
    const FileSubgraph& graph;
    const FileOperator& op;
    /// What Update() was given: an index into `inputs`, and the value.
    mutable std::vector<std::pair<std::size_t, ValueId>> updates = {};
    /// Tensors that hold nothing, and only tell how an integer LSTM quantizes its inner values.
    std::vector<TensorInfo> intermediates = {};

    bool Has(std::size_t index) const { return index < inputs.size() && inputs[index]; }
    /// Throws LayerValidationException if it is left out.
    ValueId Input(std::size_t index) const;
    std::optional<ValueId> Optional(std::size_t index) const { return Has(index) ? inputs[index] : std::nullopt; }
    std::vector<ValueId> AllInputs() const;
    std::vector<std::int64_t> Integers(std::size_t index) const { return builder.ReadIntegers(Input(index)); }
    /// What the file says of an input. Throws as Input() does.
    const FileTensor& FileInput(std::size_t index) const;
    /// An input of one element.
    std::int64_t Integer(std::size_t index) const;

    /// A primitive whose result is quantized as the operator's first output is.
    ValueId Add(const Operation& operation, Span<ValueId> values) const
    {
        return builder.Add(operation, values, declared);
    }
    /// Requantizes a part of the first output to that one's parameters. Any other value stays as it is.
    ValueId AsResult(ValueId value) const;
    /// Applies the fused activation that the options name in `field`.
    ValueId Activate(ValueId value, int field) const;

    /// Gives an input that is a variable tensor its value for later operators and the next run. The value has the
    /// input's type and quantization. A variable tensor is read as any other input.
    void Update(std::size_t index, ValueId value) const { updates.emplace_back(index, value); }
};

using Results = std::vector<ValueId>;

/// Gives a quantized value the parameters of `like`, if that has its type, and keeps its bytes. TFLite's operators
/// that only move elements never look at those parameters, and not every converter has kept them equal.
ValueId Relabel(GraphBuilder& builder, ValueId value, const TensorInfo& like);

/// In place of an `optionsType`, it says that the entry is a custom operator's.
constexpr int CustomOperator = -1;

struct OperatorEntry
{
    const char* name;
    Results (*lower)(const Call& call); ///< Null for the ControlOperators().
    /// The FileOperator::optionsType that it reads. Options of any other are ignored, as in TFLite.
    int optionsType = 0;
    Takes takes = Takes::Float32;
    MainInput main = {};

    /// `takes`, and float16 if that has float32: the reader widens such tensors for a lowering that does not list them.
    Takes GetForms() const { return Includes(takes, Takes::Float32) ? takes | Takes::Float16 : takes; }
};

/// One list for each family's file.
Span<OperatorEntry> ControlOperators();
Span<OperatorEntry> SpatialOperators();
Span<OperatorEntry> MatrixOperators();
Span<OperatorEntry> ConvertOperators();
Span<OperatorEntry> ElementwiseOperators();
Span<OperatorEntry> ReductionOperators();
Span<OperatorEntry> RecurrentOperators();
Span<OperatorEntry> ShapeOperators();
Span<OperatorEntry> RearrangeOperators();
Span<OperatorEntry> IndexingOperators();
Span<OperatorEntry> DetectionOperators();
Span<OperatorEntry> SpectralOperators();

std::vector<Span<OperatorEntry>> ListFamilies();

/// Null if Ulna does not know it.
const OperatorEntry* FindOperator(const FileOperator& op);

/// The operator's options, or all defaults if they are not of the entry's type.
Table GetOptions(const FileOperator& op, const OperatorEntry& entry);

} // namespace ulna::tflite
