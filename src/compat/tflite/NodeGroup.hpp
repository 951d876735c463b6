// Some nodes of an interpreter, as a model that Ulna's TFLite reader lowers.
#pragma once

#include "compat/tflite/Abi.hpp"
#include "compat/tflite/Options.hpp"

#include <ulna/Model.hpp>

#include <map>
#include <optional>

namespace armnnDelegate
{

using ulna::tflite_abi::View;

/// A copy of what the interpreter tells about one node. Tensors are indices into the context's.
struct Operator
{
    /// Throws UnimplementedException for a node that only the interpreter can run.
    Operator(TfLiteContext& context, int index);

    std::int32_t code = 0;
    int version = 1;
    std::string customName;
    std::vector<int> inputs; ///< -1 for one that is left out.
    std::vector<int> outputs;
    std::vector<int> intermediates;
    std::optional<BuiltinOptions> options;
    std::vector<std::uint8_t> customOptions;
};

bool IsConstant(const TfLiteTensor& tensor);
ulna::TensorShape GetShape(const TfLiteTensor& tensor);

/// By the context's index of a tensor.
using Shapes = std::map<int, ulna::TensorShape>;

/// What the reader's messages call the model of a NodeGroup.
constexpr std::string_view GroupName = "the delegated nodes";

struct NodeGroup
{
    /// The operators are in running order. `results` are the tensors of theirs that something else reads.
    NodeGroup(const TfLiteContext& context, std::vector<Operator> members, std::span<const int> results);

    /// For the shapes that the inputs have now, but for those in `assumed`. It reads the weights where the interpreter
    /// has them.
    ulna::Model MakeModel(const TfLiteContext& context, const Shapes& assumed = {}) const;

    std::vector<Operator> operators;
    /// The model's. The interpreter keeps the variable tensors, such as an LSTM's state, so that it can reset them.
    /// Each of those is therefore both an input and an output.
    std::vector<int> inputs;
    std::vector<int> outputs;
};

} // namespace armnnDelegate
