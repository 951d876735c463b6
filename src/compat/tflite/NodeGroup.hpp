// Some nodes of an interpreter, as a model that Ulna's TFLite reader lowers.
#pragma once

#include "compat/tflite/Abi.hpp"
#include "compat/tflite/Options.hpp"

#include <ulna/Model.hpp>

#include <optional>

namespace armnnDelegate
{

/// A copy of what the interpreter tells about one node. Tensors are indices into the context's.
struct Operator
{
    /// Throws UnimplementedException for a node that only the interpreter can run.
    Operator(abi::Context& context, int index);

    std::int32_t code = 0;
    int version = 1;
    std::string customName;
    std::vector<int> inputs; ///< -1 for one that is left out.
    std::vector<int> outputs;
    std::vector<int> intermediates;
    std::optional<BuiltinOptions> options;
    std::vector<std::uint8_t> customOptions;
};

bool IsConstant(const abi::Tensor& tensor);
ulna::TensorShape GetShape(const abi::Tensor& tensor);

struct NodeGroup
{
    /// The operators are in running order. `results` are the tensors of theirs that something else reads.
    NodeGroup(const abi::Context& context, std::vector<Operator> members, std::span<const int> results);

    /// For the shapes that the inputs have now. It reads the weights where the interpreter has them.
    ulna::Model MakeModel(const abi::Context& context) const;

    std::vector<Operator> operators;
    /// The model's. The interpreter keeps the variable tensors, such as an LSTM's state, so that it can reset them.
    /// Each of those is therefore both an input and an output.
    std::vector<int> inputs;
    std::vector<int> outputs;
};

} // namespace armnnDelegate
