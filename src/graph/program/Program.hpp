// A model with its control flow and state, independent of any file format and of the input shapes.
#pragma once

#include "graph/ir/GraphRecorder.hpp"

#include <ulna/Model.hpp>

#include <functional>
#include <variant>

namespace ulna
{

/// An index into a routine's locals.
using LocalId = std::int32_t;
/// Stands for an optional input that is left out.
constexpr LocalId NoLocal = -1;

/// One of a routine's tensors.
struct Local
{
    std::string name;
    /// The type and quantization that a value takes on when it is passed or read into this local. The shape matters
    /// only if it has no elements: such a local can be read before it is set.
    TensorInfo info;
    ConstantPtr constant = {};
    /// If set, the local is an alias for this variable of the program.
    std::optional<std::size_t> variable = {};
    /// If false, `info` is ignored. The local then accepts any value unchanged, and must be set before it is read.
    bool isDeclared = true;
};

/// A tensor that outlasts a run. An assignment may change its shape.
struct Variable
{
    std::string name;
    /// If set, the variable starts with this info and `initialByte` in every byte. Otherwise it must be assigned before
    /// it is read.
    std::optional<TensorInfo> initial = {};
    int initialByte = 0;
    /// Set if it stands for an input that an output is carried to. The first run then chooses its open sizes.
    std::optional<TensorSpec> carriedTo = {};
};

/// What an instruction can do. Routines and variables are indices into the program's.
namespace action
{

/// Adds layers. `lower` is called again from the start after each graph break that it causes, so it must have no side
/// effects other than on the builder.
struct Compute
{
    struct Results
    {
        std::vector<ValueId> outputs;
        /// New values for some of its inputs, by their position.
        std::vector<std::pair<std::size_t, ValueId>> updates = {};
    };
    std::function<Results(GraphBuilder& builder, OptionalValues inputs)> lower;
};

/// The first input is a single bool, which chooses the routine that is called with the remaining inputs.
struct Branch
{
    std::size_t ifTrue;
    std::size_t ifFalse;
};

/// A while loop. The loop-carried values start as the inputs, and `body` replaces them for as long as `condition`
/// returns true for them.
struct Loop
{
    std::size_t condition;
    std::size_t body;
};

/// Calls a routine that has no inputs or outputs, the first time only. The variable `done` records that it has run.
struct CallOnce
{
    std::size_t routine;
    std::size_t done;
};

/// Outputs the int32 handle by which Read and Assign, in any routine, refer to a variable.
struct Handle
{
    std::size_t variable;
};

/// Takes a handle.
struct Read
{};

/// Takes a handle and the value.
struct Assign
{};

} // namespace action

struct Instruction
{
    using Action = std::variant<action::Compute, action::Branch, action::Loop, action::CallOnce, action::Handle,
                                action::Read, action::Assign>;

    Action action;
    std::vector<LocalId> inputs;
    std::vector<LocalId> outputs;
    OriginPtr origin; ///< Null if the action names its own layers.
};

/// A function of the program. It sees nothing of its caller except its inputs.
struct Routine
{
    std::vector<Local> locals;
    std::vector<Instruction> instructions;
    std::vector<LocalId> inputs;
    std::vector<LocalId> outputs;
};

/// A routine that a caller can run.
struct Entry
{
    std::string signature;
    std::size_t routine = 0;
    std::vector<TensorSpec> inputs;
    std::vector<TensorSpec> outputs;
};

/// The front end must ensure that every index is in range. Counts and types are checked during lowering.
struct Program
{
    std::vector<Routine> routines;
    std::vector<Variable> variables;
    /// The first is the model's main one, and has no signature. All share the variables.
    std::vector<Entry> entries;
};

/// For a model with no control flow and no state: one function adds all its layers, and returns its outputs.
Program MakeSimpleProgram(std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs, internal::LowerModel lower);

} // namespace ulna
