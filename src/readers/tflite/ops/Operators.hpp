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
    OptionalValues inputs;
    /// The outputs as the file declares them. Their types and quantization count; their shapes may be stale.
    std::vector<SymInfo> declared;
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
    /// For axes, steps and the like. The result is lowered again for each content, so read sizes with Sizes().
    std::vector<std::int64_t> Integers(std::size_t index) const { return builder.ReadIntegers(Input(index)); }
    std::vector<Dim> Sizes(std::size_t index) const { return builder.ReadSizes(Input(index)); }
    /// These two read an input of one element.
    std::int64_t Integer(std::size_t index) const;
    Dim Size(std::size_t index) const;
    /// The shape that an input's elements spell.
    SymShape ReadShape(std::size_t index) const { return compose::MakeShape(Sizes(index)); }
    /// What the file says of an input. Throws as Input() does.
    const FileTensor& FileInput(std::size_t index) const;

    /// A primitive whose result is quantized as the operator's first output is.
    ValueId Add(const SymOperation& operation, Span<ValueId> values) const
    {
        return builder.Add(operation, values, declared);
    }
    /// Requantizes a value that will become part of the first output to that output's parameters. An unquantized value
    /// is unchanged.
    ValueId AsResult(ValueId value) const;
    /// Applies the fused activation that the options name in `field`.
    ValueId Activate(ValueId value, int field) const;

    /// Sets the value of an input that is a variable tensor, for later operators and the next run. The value must have
    /// the input's type and quantization. Reading a variable tensor needs no special call.
    void Update(std::size_t index, ValueId value) const { updates.emplace_back(index, value); }
};

using Results = std::vector<ValueId>;

/// Gives a quantized value the quantization parameters of `like`, if both have the same type, without changing its
/// bytes. TFLite's data movement operators never look at those parameters, and not every converter has kept them equal.
ValueId Relabel(GraphBuilder& builder, ValueId value, const SymInfo& like);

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

    /// `takes`, plus float16 if it includes float32. The reader widens float16 tensors for a lowering that does not
    /// handle them.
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
