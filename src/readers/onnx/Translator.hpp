// Translates the graphs of an ONNX file into the routines of a Program. Functions are inlined, and subgraphs become
// routines.
#pragma once

#include "graph/program/Program.hpp"
#include "readers/onnx/file/ModelFile.hpp"

namespace ulna::onnx
{

/// What one of the file's names stands for within a routine.
struct Symbol
{
    /// A sequence is represented by three tensors. See ops/Sequence.cpp.
    static constexpr std::size_t LocalsOfSequence = 3;

    /// One for a tensor, several for a sequence, and none for an optional input that is left out.
    std::vector<LocalId> locals = {};
    /// Only for an initializer or the output of a Constant node.
    std::optional<FileTensor> constant = {};

    bool IsSequence() const { return locals.size() > 1; }
    /// Throws LayerValidationException if it is not a tensor.
    LocalId Tensor() const;
};
using Symbols = std::vector<Symbol>;

std::vector<LocalId> ListLocals(Span<Symbol> symbols);

/// What all the routines of one model share while they are made.
struct Translation
{
    const ModelFile& file;
    Program& program;
    /// Copies of the attributes that callers pass to functions. The program holds pointers to them.
    std::deque<Attribute>& passedAttributes;
    std::function<void(const std::string& name, const std::string& layer)> noteUnsupported;
    bool hasUnsupported = false;
    std::uint64_t layers = 0;
    std::uint64_t bytes = 0; ///< Roughly what the program takes so far.

    /// Throws LimitExceededException if functions that call each other many times over would fill the memory.
    void Spend(std::uint64_t more);
    void Refuse(const std::string& name, const std::string& layer);
};

class RoutineMaker
{
public:
    explicit RoutineMaker(Translation& translation) : m_Translation(translation) {}

    Translation& GetTranslation() const { return m_Translation; }

    LocalId AddLocal(Local local);
    Symbol AddTensor(std::string_view name = {});
    Symbol AddSequence(std::string_view name = {});
    Symbol AddConstant(std::string_view name, const FileTensor& tensor);
    /// New locals of the same kinds as some that another routine has.
    Symbols AddLike(Span<Symbol> symbols);
    /// The same, as the routine's next inputs.
    Symbols AddInputs(Span<Symbol> symbols);

    void Add(Instruction instruction);
    /// Gives the instruction's one output.
    Symbol Compute(const OriginPtr& origin, std::vector<LocalId> inputs,
                   std::function<ValueId(GraphBuilder& builder, Span<ValueId> inputs)> lower);

    /// Gives its index in the program.
    std::size_t Finish(Span<Symbol> outputs) &&;

private:
    Translation& m_Translation;
    Routine m_Routine;
};

/// The context in which a graph is translated: everything that it inherits, except the names that it captures.
struct Setting
{
    const Opsets& opsets;
    /// Of the function that it is part of: the call's attributes, and then the function's defaults.
    Span<const Attribute*> functionAttributes = {};
    /// Put in front of its layers' names, so that different calls of one function can be told apart.
    std::string prefix = {};
    unsigned depth = 0;
};

/// The values of the names that subgraphs read from around them.
struct Captures
{
    std::vector<std::string_view> names;
    Symbols symbols;
};

/// Adds a graph's nodes to a routine, and gives its outputs.
Symbols TranslateGraph(RoutineMaker& routine, const Setting& setting, const FileGraph& graph, Span<Symbol> inputs,
                       const Captures& captures = {});

/// A node that is being translated into a routine.
struct Site : NodeAttributes
{
    RoutineMaker& routine;
    const Setting& setting;
    const FileNode& node;
    OriginPtr origin;
    Symbols inputs;
    Captures captures;

    /// It is empty if the node leaves it out.
    Symbol Input(std::size_t index) const { return index < inputs.size() ? inputs[index] : Symbol(); }
    std::string_view OutputName(std::size_t index) const { return Wants(index) ? node.outputs[index] : ""; }
};

/// Adds a loop over one axis of the `sequences`, as ONNX's Scan is. `addStep` takes the states and then a slice of each
/// sequence, and gives the next states and then `items` results. The loop gives the last states, and then each item's
/// values stacked along a new first axis.
Symbols AddScanAlong(const Site& site, const Symbols& states, const Symbols& sequences, unsigned axis,
                     std::size_t items,
                     const std::function<Symbols(RoutineMaker& body, const Symbols& inputs)>& addStep);

/// An operator that is not a single instruction over tensors. It has subgraphs, sequences, state or several
/// instructions, or it only names an existing value.
struct StructureEntry
{
    const char* name;
    Symbols (*translate)(const Site& site);
    // As in OperatorEntry.
    const char* limitations = "";
    std::string (*findUnsupportedReason)(const NodeAttributes& attrs) = nullptr;
};

Span<StructureEntry> NamingOperators();
Span<StructureEntry> ControlOperators();
Span<StructureEntry> SequenceOperators();
Span<StructureEntry> RandomOperators();
Span<StructureEntry> DetectionOperators();
Span<StructureEntry> LinearAttentionOperators();

std::vector<Span<StructureEntry>> ListStructureFamilies();

} // namespace ulna::onnx
